/*
 * The one way to read bytes that come from outside. A read past the end returns zeros and sets `failed` for good, so
 * a parser may read a whole record and check once. Numbers are little-endian.
 */
#pragma once

#include <string.h>

#include "base/types.h"

struct cursor {
    const u8 *at, *end;
    bool failed;
};

static inline struct cursor cursor_over(struct bytes bytes)
{
    return (struct cursor){bytes.data, bytes.data ? bytes.data + bytes.size : NULL, false};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline void cursor_fail(struct cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->failed = true;
}

/* The next `size` bytes, or none. */
static inline struct bytes cursor_bytes(struct cursor *cursor, u64 size)
{
    if (size > cursor_left(cursor)) {
        cursor_fail(cursor);
        return (struct bytes){cursor->at, 0};
    }
    struct bytes bytes = {cursor->at, size};
    if (size)
        cursor->at += size;
    return bytes;
}

/* A cursor over `bytes` from `offset` on. */
static inline struct cursor cursor_from(struct bytes bytes, u64 offset)
{
    struct cursor cursor = cursor_over(bytes);
    cursor_bytes(&cursor, offset);
    return cursor;
}

static inline void cursor_copy(struct cursor *cursor, void *out, size_t size)
{
    struct bytes bytes = cursor_bytes(cursor, size);
    if (bytes.size)
        memcpy(out, bytes.data, size);
    else
        memset(out, 0, size);
}

#define CURSOR_READER(type)                                 \
    static inline type cursor_##type(struct cursor *cursor) \
    {                                                       \
        type value;                                         \
        cursor_copy(cursor, &value, sizeof value);          \
        return value;                                       \
    }
CURSOR_READER(u8)
CURSOR_READER(u16)
CURSOR_READER(u32)
CURSOR_READER(u64)

static inline u64 cursor_leb(struct cursor *cursor, bool is_signed)
{
    u64 value = 0;
    for (unsigned shift = 0; shift < 70 && cursor->at != cursor->end; shift += 7) {
        u8 byte = *cursor->at++;
        value |= (u64)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return is_signed && (byte & 0x40) && shift < 57 ? value | UINT64_MAX << (shift + 7) : value;
    }
    cursor_fail(cursor);
    return 0;
}

static inline u64 cursor_uleb(struct cursor *cursor)
{
    return cursor_leb(cursor, false);
}

static inline i64 cursor_sleb(struct cursor *cursor)
{
    return (i64)cursor_leb(cursor, true);
}

/* A NUL-terminated string, or "". */
static inline const char *cursor_text(struct cursor *cursor)
{
    const u8 *nul = cursor_left(cursor) ? memchr(cursor->at, 0, cursor_left(cursor)) : NULL;
    if (!nul) {
        cursor_fail(cursor);
        return "";
    }
    return (const char *)cursor_bytes(cursor, (size_t)(nul - cursor->at) + 1).data;
}
