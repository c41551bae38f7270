/* The framing of a recording: a header, then compressed chunks that check themselves. docs/format.md specifies it. */
#pragma once

#include <zstd.h>

#include "base/cursor.h"
#include "base/error.h"
#include "base/vec.h"

enum {
    FORMAT_VERSION = 1,
    CHUNK_MAX_ROWS = 1 << 14, /* So that a chunk's rows stay in the cache while it is decoded column by column. */
};

#define CHUNK_STRINGS "strings"

enum chunk_flags {
    CHUNK_REWRITES = 1 << 0, /* Its rows replace earlier ones. */
    CHUNK_COMMITS = 1 << 1,  /* It is the last of a batch. A batch counts only once it is all there. */
};

/* Some rows of one table. */
struct chunk {
    const char *table;
    u32 rows, flags;
    u32 payload_size;
    struct bytes stored; /* The payload, compressed. */
};

enum chunk_status {
    CHUNK_WHOLE,
    CHUNK_CUT,
    CHUNK_DAMAGED,
};

void chunk_put_file_header(u8_vec *file);
MUST_USE struct error *chunk_take_file_header(struct cursor *file);

/* Appends a chunk that holds `payload`. */
void chunk_put(u8_vec *file, ZSTD_CCtx *compressor, const char *table, u32 rows, u32 flags, struct bytes payload);

/* Reads and checks the next chunk, which borrows from the file. */
enum chunk_status chunk_take(struct cursor *file, struct chunk *chunk);

/* Replaces `payload` with the chunk's. */
MUST_USE bool chunk_inflate(const struct chunk *chunk, ZSTD_DCtx *decompressor, u8_vec *payload);
