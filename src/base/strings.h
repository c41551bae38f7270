/*
 * The string pool. Equal strings get the same small id, counted from 0, which is always "". Strings may hold any
 * bytes, are followed by a NUL, and stay in place until the pool is freed. All zeros is an empty pool.
 */
#pragma once

#include "base/map.h"
#include "base/vec.h"

struct strings {
    VEC(struct bytes) entries; /* Entry N has id N + 1. */
    MAP(u64, u32) by_hash;
    VEC(u8 *) blocks;
    u8 *room;
    size_t room_size;
};

u32 strings_add_bytes(struct strings *pool, const void *data, size_t size);
void strings_free(struct strings *pool);

/* NULL counts as "". */
static inline u32 strings_add(struct strings *pool, const char *text)
{
    return text ? strings_add_bytes(pool, text, strlen(text)) : 0;
}

/* One more than the highest id. */
static inline u32 strings_count(const struct strings *pool)
{
    return (u32)pool->entries.count + 1;
}

static inline struct bytes strings_bytes(const struct strings *pool, u32 id)
{
    return id ? pool->entries.items[id - 1] : (struct bytes){(const u8 *)"", 0};
}

static inline const char *strings_text(const struct strings *pool, u32 id)
{
    return (const char *)strings_bytes(pool, id).data;
}

static inline void cleanup_strings_free(struct strings *pool)
{
    strings_free(pool);
}
