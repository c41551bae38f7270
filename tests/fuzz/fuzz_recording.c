/*
 * Checksums and compression would stop nearly every mutation at the door, so besides being read as a file, the input
 * is taken as a list of payloads, which are wrapped in good chunks. What loads is then merged, summarised and exported.
 */
#include "../unit/promises.h"
#include "formats/export.h"
#include "profile/chunk.h"
#include "profile/merge.h"
#include "profile/reader.h"
#include "query/summary.h"

static struct profile *load(struct bytes file)
{
    struct profile *profile = NULL;
    error_free(profile_parse(file, &profile));
    if (profile && broken_promise(profile))
        abort();
    return profile;
}

/* A column is a byte that picks its name, one for its encoding and width, and its planes. */
static void put_columns(u8_vec *payload, const struct schema_table *table, u32 rows, struct cursor input)
{
    while (cursor_left(&input)) {
        size_t pick = cursor_u8(&input) % (table->column_count + 1);
        const char *name = pick < table->column_count ? table->columns[pick].name : "@row";
        u8 shape = cursor_u8(&input), width = 1 + shape / 2 % 8;
        struct bytes planes = cursor_bytes(&input, (u64)width * rows);
        if (input.failed && shape < 0xf0)
            return;
        vec_append(payload, name, strlen(name) + 1);
        vec_push(payload, shape % 2);
        vec_push(payload, width);
        vec_append(payload, planes.data, planes.size);
    }
}

static void wrap(u8_vec *file, struct cursor input)
{
    static ZSTD_CCtx *compressor;
    compressor = compressor ? compressor : ZSTD_createCCtx();
    size_t tables = (size_t)(__stop_registry_schema_table - __start_registry_schema_table);
    chunk_put_file_header(file);
    while (cursor_left(&input)) {
        size_t pick = cursor_u8(&input) % (tables + 1);
        u8 shape = cursor_u8(&input);
        u32 rows = shape % 8, flags = CHUNK_COMMITS | (shape >= 0xf0 ? CHUNK_REWRITES : 0);
        struct bytes body = cursor_bytes(&input, cursor_u8(&input));
        AUTO(vec_free) u8_vec payload = {0};
        const struct schema_table *table = pick < tables ? __start_registry_schema_table[pick] : NULL;
        if (table)
            put_columns(&payload, table, rows, cursor_over(body));
        chunk_put(file, compressor, table ? table->name : CHUNK_STRINGS, rows, flags,
                  table ? (struct bytes){payload.items, payload.count} : body);
    }
}

static void export_all(struct profile *profile, enum weight_kind weight)
{
    static exporter *const exporters[] = {export_folded,  export_svg,      export_pprof,
                                          export_firefox, export_perfetto, export_callgrind};
    AUTO(analysis_free) struct analysis *analysis = analysis_new(profile);
    AUTO(selection_free) struct selection *selection = NULL;
    AUTO(fclose) FILE *out = fopen("/dev/null", "we");
    if (selection_new(analysis, &(struct filter){.weight = weight}, &selection))
        abort();
    summary_free(query_summary(selection));
    for (size_t i = 0; i < COUNT_OF(exporters); i++)
        error_free(exporters[i](out, selection, 0));
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    AUTO(profile_free) UNUSED struct profile *as_it_is = load((struct bytes){data, size});
    AUTO(vec_free) u8_vec file = {0};
    wrap(&file, cursor_over((struct bytes){data, size}));

    AUTO(profile_free) struct profile *whole = profile_new();
    AUTO(merger_free) struct merger *merger = merger_new(whole);
    for (int copy = 0; copy < 2; copy++) {
        AUTO(profile_free) struct profile *part = load((struct bytes){file.items, file.count});
        if (!part)
            return 0;
        merger_add(merger, part);
    }
    if (broken_promise(whole))
        abort();
    export_all(TAKE(whole), size % (WEIGHT_WALL + 1));
    return 0;
}
