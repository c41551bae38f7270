#include "profile/writer.h"

#include <errno.h>
#include <sys/file.h>

#include "base/file.h"
#include "profile/chunk.h"
#include "profile/columns.h"
#include "profile/decode.h"

enum {
    BUFFER_SIZE = 1 << 20, /* Both for the text in one chunk and for what waits to be written. */
};

struct table_state {
    const struct schema_table *table;
    size_t written;  /* Rows from here on are new. */
    u64_vec touched; /* A bit for each written row that has changed. */
};

struct writer {
    int fd;
    int failure; /* The errno of the first write that failed. */
    struct profile *profile;
    VEC(struct table_state) tables;
    u32 strings_written;
    ZSTD_CCtx *compressor;
    u64 *values;
    u8_vec output;
    /* The latest chunk is held back until it is known whether it ends the batch. */
    struct chunk held;
    u8_vec payload;
};

static struct writer *writer_new(int fd, struct profile *profile, bool rows_are_written)
{
    struct writer *writer = NEW(struct writer);
    *writer = (struct writer){
        .fd = fd,
        .profile = profile,
        .strings_written = rows_are_written ? strings_count(&profile->strings) : 1,
        .compressor = ZSTD_createCCtx(),
        .values = NEW_ARRAY(u64, CHUNK_MAX_ROWS),
    };
    registry_each (table, schema_table) {
        size_t written = rows_are_written ? schema_rows(*table, profile)->count : (*table)->kind == TABLE_REFERENCED;
        vec_push(&writer->tables, {.table = *table, .written = written});
    }
    return writer;
}

void writer_free(struct writer *writer)
{
    vec_each (state, &writer->tables)
        vec_free(&state->touched);
    vec_free(&writer->tables);
    vec_free(&writer->output);
    vec_free(&writer->payload);
    ZSTD_freeCCtx(writer->compressor);
    free(writer->values);
    free(writer);
}

/* Nothing follows a failed write, since a reader would never get past the gap. */
static void write_output(struct writer *writer)
{
    if (!writer->failure && !file_write_all(writer->fd, writer->output.items, writer->output.count))
        writer->failure = errno;
    writer->output.count = 0;
}

static struct error *finish_writing(struct writer *writer)
{
    write_output(writer);
    errno = writer->failure;
    return writer->failure ? error_errno("cannot write the recording") : NULL;
}

struct error *writer_open(int fd, struct profile *profile, struct writer **writer)
{
    (void)flock(fd, LOCK_EX | LOCK_NB); /* For writer_resume() to see. Not every file system has locks. */
    AUTO(writer_free) struct writer *opened = writer_new(fd, profile, false);
    chunk_put_file_header(&opened->output);
    TRY(finish_writing(opened));
    *writer = TAKE(opened);
    return NULL;
}

struct error *writer_resume(int fd, struct profile **profile, struct writer **writer)
{
    if (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return error_new("the recording is still being written; wait for it to end");
    AUTO(file_unmap) struct bytes file = {0};
    if (!file_map(fd, &file))
        return error_errno("cannot read the recording");
    AUTO(profile_free) struct profile *stored = profile_new();
    struct whole_part whole;
    TRY(profile_decode(file, 1, stored, &whole));
    if (whole.rest == CHUNK_DAMAGED)
        return error_new("the recording is damaged, so nothing can be added to it");
    if (ftruncate(fd, (off_t)whole.size) < 0 || lseek(fd, 0, SEEK_END) < 0)
        return error_errno("cannot add to the recording");
    *writer = writer_new(fd, stored, true);
    *profile = TAKE(stored);
    return NULL;
}

void writer_touch(struct writer *writer, const void *table, u32 row)
{
    vec_each (state, &writer->tables) {
        if (table != schema_rows(state->table, writer->profile))
            continue;
        if (row >= state->written || (!row && state->table->kind == TABLE_REFERENCED))
            return;
        if (row / 64 >= state->touched.count)
            vec_resize(&state->touched, row / 64 + 1);
        state->touched.items[row / 64] |= UINT64_C(1) << row % 64;
        return;
    }
}

static void put_held_chunk(struct writer *writer, u32 flags)
{
    const struct chunk *held = &writer->held;
    if (held->table)
        chunk_put(&writer->output, writer->compressor, held->table, held->rows, held->flags | flags,
                  (struct bytes){writer->payload.items, writer->payload.count});
    writer->held = (struct chunk){0};
    writer->payload.count = 0;
    if (writer->output.count >= BUFFER_SIZE)
        write_output(writer);
}

static void put_uleb(u8_vec *bytes, u64 value)
{
    for (; value >= 0x80; value >>= 7)
        vec_push(bytes, (u8)(value | 0x80));
    vec_push(bytes, (u8)value);
}

static void put_new_strings(struct writer *writer)
{
    const struct strings *strings = &writer->profile->strings;
    while (writer->strings_written < strings_count(strings)) {
        if (!writer->held.table || writer->held.rows == CHUNK_MAX_ROWS || writer->payload.count >= BUFFER_SIZE) {
            put_held_chunk(writer, 0);
            writer->held.table = CHUNK_STRINGS;
        }
        struct bytes text = strings_bytes(strings, writer->strings_written++);
        put_uleb(&writer->payload, text.size);
        vec_append(&writer->payload, text.data, text.size);
        writer->held.rows++;
    }
}

/* Any number of rows. */
static void put_rows(struct writer *writer, struct row_set all)
{
    for (size_t done = 0; done < all.count; done += CHUNK_MAX_ROWS) {
        struct row_set rows = {all.table, all.first + done, min_u64(all.count - done, CHUNK_MAX_ROWS),
                               all.ids ? all.ids + done : NULL};
        put_held_chunk(writer, 0);
        writer->held.table = rows.table->name;
        writer->held.rows = (u32)rows.count;
        writer->held.flags = rows.ids ? CHUNK_REWRITES : 0;
        columns_encode(writer->profile, &rows, writer->values, &writer->payload);
    }
}

static void put_table(struct writer *writer, struct table_state *state)
{
    AUTO(vec_free) u32_vec changed = {0};
    for (size_t word = 0; word < state->touched.count; word++)
        for (u64 bits = state->touched.items[word]; bits; bits &= bits - 1)
            vec_push(&changed, (u32)(word * 64 + (unsigned)__builtin_ctzll(bits)));
    state->touched.count = 0;
    put_rows(writer, (struct row_set){state->table, 0, changed.count, changed.items});

    struct any_vec *rows = schema_rows(state->table, writer->profile);
    put_rows(writer, (struct row_set){state->table, state->written, excess(rows->count, state->written), NULL});
    if (state->table->kind == TABLE_STREAMED)
        rows->count = 0;
    state->written = rows->count;
}

struct error *writer_flush(struct writer *writer)
{
    put_new_strings(writer);
    vec_each (state, &writer->tables)
        put_table(writer, state);
    put_held_chunk(writer, CHUNK_COMMITS);
    return finish_writing(writer);
}
