#include "profile/decode.h"

#include <stdatomic.h>
#include <sys/mman.h>

#include "base/parallel.h"
#include "profile/columns.h"

enum {
    /* Real recordings grow 3 to 30 times as they load. */
    MAX_GROWTH = 500,
    SIZE_ALWAYS_ALLOWED = 256 << 20,
    STRING_OVERHEAD = 64,
    SIZE_FOR_A_WORKER = 1 << 20,
    HUGE_PAGE_SIZE = 2 << 20,
};

/* A chunk, and where its rows go. `rows.table` is NULL for strings. */
struct piece {
    struct chunk chunk;
    struct row_set rows;
};

struct scratch {
    ZSTD_DCtx *decompressor;
    u8_vec payload;
    u64 *values;
};

struct decoder {
    struct profile *profile;
    VEC(struct piece) pieces;
    u64 loaded_size;
    struct scratch scratch[PARALLEL_MAX_WORKERS];
    atomic_bool malformed;
};

static void cleanup_decoder(struct decoder *decoder)
{
    vec_free(&decoder->pieces);
    for (struct scratch *scratch = decoder->scratch; scratch < decoder->scratch + PARALLEL_MAX_WORKERS; scratch++) {
        ZSTD_freeDCtx(scratch->decompressor);
        vec_free(&scratch->payload);
        free(scratch->values);
    }
}

/* Lists the chunks of the whole batches, but not those of tables that only a later release knows. */
static struct whole_part find_pieces(struct decoder *decoder, struct cursor cursor, const u8 *file)
{
    struct whole_part whole = {(size_t)(cursor.at - file), CHUNK_WHOLE};
    size_t committed = 0;
    while (cursor_left(&cursor)) {
        struct chunk chunk;
        whole.rest = chunk_take(&cursor, &chunk);
        if (whole.rest != CHUNK_WHOLE)
            break;
        const struct schema_table *table = table_named(chunk.table);
        if (table || strcmp(chunk.table, CHUNK_STRINGS) == 0)
            vec_push(&decoder->pieces, {chunk, {.table = table, .count = chunk.rows}});
        if (chunk.flags & CHUNK_COMMITS) {
            committed = decoder->pieces.count;
            whole.size = (size_t)(cursor.at - file);
        } else {
            whole.rest = CHUNK_CUT;
        }
    }
    decoder->pieces.count = committed;
    return whole;
}

static struct error *check_size(struct decoder *decoder, size_t file_size)
{
    vec_each (piece, &decoder->pieces) {
        size_t row_size = piece->rows.table ? piece->rows.table->row_size : STRING_OVERHEAD;
        decoder->loaded_size += piece->chunk.payload_size + piece->rows.count * row_size;
    }
    if (decoder->loaded_size > SIZE_ALWAYS_ALLOWED + (u64)MAX_GROWTH * file_size)
        return error_new("the recording would grow to %llu MB, over the limit of %d times its size",
                         (unsigned long long)(decoder->loaded_size >> 20), MAX_GROWTH);
    return NULL;
}

/* Taking page faults is most of the cost of filling a large table. */
static void *allocate_rows(size_t count, size_t row_size)
{
    u8 *rows = allocate(count, row_size);
    size_t skipped = -(uintptr_t)rows % HUGE_PAGE_SIZE;
    size_t size = excess(count * row_size, skipped) / HUGE_PAGE_SIZE * HUGE_PAGE_SIZE;
    if (size)
        (void)madvise(rows + skipped, size, MADV_HUGEPAGE);
    return rows;
}

/* Gives the table its final size, and each of its chunks a place. */
static struct error *lay_out(struct decoder *decoder, const struct schema_table *table)
{
    struct any_vec *rows = schema_rows(table, decoder->profile);
    size_t count = rows->count;
    vec_each (piece, &decoder->pieces) {
        if (piece->rows.table == table && !(piece->chunk.flags & CHUNK_REWRITES)) {
            piece->rows.first = count;
            count += piece->rows.count;
        }
    }
    if (count > INT32_MAX)
        return error_new("the recording has more than %d %s, which is the limit", INT32_MAX, table->name);
    if (count > rows->count) {
        free(rows->items);
        *rows = (struct any_vec){allocate_rows(count, table->row_size), count, count};
    }
    return NULL;
}

static bool decode_strings(struct strings *strings, size_t count, struct bytes payload)
{
    struct cursor cursor = cursor_over(payload);
    for (size_t i = 0; i < count; i++) {
        struct bytes text = cursor_bytes(&cursor, cursor_uleb(&cursor));
        u32 expected = strings_count(strings);
        if (strings_add_bytes(strings, text.data, text.size) != expected)
            return false;
    }
    return true;
}

static bool decode_piece(struct profile *profile, const struct piece *piece, struct scratch *scratch)
{
    if (!scratch->values) {
        scratch->decompressor = ZSTD_createDCtx();
        scratch->values = reallocate(NULL, CHUNK_MAX_ROWS, sizeof(u64));
    }
    if (!chunk_inflate(&piece->chunk, scratch->decompressor, &scratch->payload))
        return false;
    struct bytes payload = {scratch->payload.items, scratch->payload.count};
    if (!piece->rows.table)
        return decode_strings(&profile->strings, piece->rows.count, payload);
    if (!piece->rows.count)
        return true;
    if (piece->chunk.flags & CHUNK_REWRITES)
        return columns_rewrite(profile, &piece->rows, scratch->values, payload);
    return columns_decode(profile, &piece->rows, scratch->values, payload);
}

/* Strings come first, to have their count, and rewrites last. Only new rows can be decoded in any order. */
enum phase {
    PHASE_STRINGS,
    PHASE_NEW_ROWS,
    PHASE_REWRITES,
};

static void decode_in_phase(struct decoder *decoder, size_t index, unsigned worker, enum phase phase)
{
    const struct piece *piece = &decoder->pieces.items[index];
    enum phase its_phase = piece->chunk.flags & CHUNK_REWRITES ? PHASE_REWRITES : PHASE_NEW_ROWS;
    if (!piece->rows.table)
        its_phase = PHASE_STRINGS;
    if (its_phase == phase && !decoder->malformed && !decode_piece(decoder->profile, piece, &decoder->scratch[worker]))
        decoder->malformed = true;
}

static void decode_new_rows(void *decoder, size_t index, unsigned worker)
{
    decode_in_phase(decoder, index, worker, PHASE_NEW_ROWS);
}

static void break_cycles(struct profile *profile, const struct schema_table *table)
{
    for (const struct schema_column *column = table->columns; column < table->columns + table->column_count; column++) {
        if (!column->refers_to || strcmp(column->refers_to, table->name) != 0)
            continue;
        for (size_t id = 0; id < schema_rows(table, profile)->count; id++)
            if (column_get(column, table_row_at(table, profile, id)) >= id)
                column_set(column, table_row_at(table, profile, id), 0);
    }
}

struct error *profile_decode(struct bytes file, size_t workers, struct profile *profile, struct whole_part *whole)
{
    struct cursor cursor = cursor_over(file);
    TRY(chunk_take_file_header(&cursor));
    AUTO(decoder) struct decoder decoder = {.profile = profile};
    *whole = find_pieces(&decoder, cursor, file.data);
    TRY(check_size(&decoder, file.size));
    registry_each (table, schema_table)
        TRY(lay_out(&decoder, *table));

    size_t count = decoder.pieces.count;
    for (size_t index = 0; index < count; index++)
        decode_in_phase(&decoder, index, 0, PHASE_STRINGS);
    parallel_for(count, min_u64(workers, 1 + decoder.loaded_size / SIZE_FOR_A_WORKER), decode_new_rows, &decoder);
    for (size_t index = 0; index < count; index++)
        decode_in_phase(&decoder, index, 0, PHASE_REWRITES);
    if (decoder.malformed)
        return error_new("the recording is malformed: a chunk has a good checksum but makes no sense");

    registry_each (table, schema_table)
        break_cycles(profile, *table);
    return NULL;
}
