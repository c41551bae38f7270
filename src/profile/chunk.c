#include "profile/chunk.h"

#include <xxhash.h>

/* The high bit and the line ending show up a transfer that took the file for text. */
static const u8 magic[8] = {0x89, 'S', 'P', 'E', 'N', 'T', '\r', '\n'};

enum {
    COMPRESSION_LEVEL = 1
};

struct chunk_header {
    u64 checksum; /* Of the rest of the header, and the body. */
    u32 body_size, payload_size, rows, flags;
};

void chunk_put_file_header(u8_vec *file)
{
    u32 version = FORMAT_VERSION;
    vec_append(file, magic, sizeof magic);
    vec_append(file, &version, sizeof version);
}

struct error *chunk_take_file_header(struct cursor *file)
{
    if (!cursor_left(file))
        return error_new("the file is empty");
    u8 start[sizeof magic];
    cursor_copy(file, start, sizeof start);
    u32 version = cursor_u32(file);
    if (memcmp(start, "PERFILE2", sizeof start) == 0)
        return error_new("this is a recording by perf; convert it with `spent import`");
    if (memcmp(start, magic, sizeof magic) != 0 || !version)
        return error_new("not a recording by spent; make one with `spent PROGRAM`");
    if (version > FORMAT_VERSION)
        return error_new("the recording has format version %u, and this spent reads up to %d; use a newer spent",
                         version, FORMAT_VERSION);
    return NULL;
}

static u64 checksum_of(const u8 *chunk, size_t body_size)
{
    return XXH3_64bits(chunk + sizeof(u64), sizeof(struct chunk_header) - sizeof(u64) + body_size);
}

void chunk_put(u8_vec *file, ZSTD_CCtx *compressor, const char *table, u32 rows, u32 flags, struct bytes payload)
{
    size_t name_size = strlen(table) + 1, room = ZSTD_compressBound(payload.size);
    u8 *chunk = vec_extend(file, sizeof(struct chunk_header) + name_size + room);
    u8 *stored = mempcpy(chunk + sizeof(struct chunk_header), table, name_size);
    size_t stored_size = ZSTD_compressCCtx(compressor, stored, room, payload.data, payload.size, COMPRESSION_LEVEL);
    if (ZSTD_isError(stored_size))
        abort(); /* With that much room, it has run out of memory. */
    file->count -= room - stored_size;

    struct chunk_header header = {0, (u32)(name_size + stored_size), (u32)payload.size, rows, flags};
    memcpy(chunk, &header, sizeof header);
    header.checksum = checksum_of(chunk, header.body_size);
    memcpy(chunk, &header, sizeof header);
}

enum chunk_status chunk_take(struct cursor *file, struct chunk *chunk)
{
    const u8 *start = file->at;
    struct chunk_header header;
    cursor_copy(file, &header, sizeof header);
    struct cursor body = cursor_over(cursor_bytes(file, header.body_size));
    if (file->failed)
        return CHUNK_CUT;
    if (header.checksum != checksum_of(start, header.body_size) || header.rows > CHUNK_MAX_ROWS)
        return CHUNK_DAMAGED;
    *chunk = (struct chunk){cursor_text(&body), header.rows, header.flags, header.payload_size, {0}};
    chunk->stored = cursor_bytes(&body, cursor_left(&body));
    return body.failed ? CHUNK_DAMAGED : CHUNK_WHOLE;
}

bool chunk_inflate(const struct chunk *chunk, ZSTD_DCtx *decompressor, u8_vec *payload)
{
    payload->count = 0;
    u8 *room = vec_extend(payload, chunk->payload_size);
    return ZSTD_decompressDCtx(decompressor, room, chunk->payload_size, chunk->stored.data, chunk->stored.size) ==
           chunk->payload_size;
}
