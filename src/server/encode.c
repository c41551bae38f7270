#include "server/encode.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "query/kinds.h"
#include "query/stacks.h"

/* The columns that a function's name may take in a table, and in a box of the flame graph. */
#define LABEL_WIDTH 72
#define BRIEF_WIDTH 40
#define STACK_FRAMES 200
#define DEFAULT_ROWS 200

static json_t *take_text(char *clean)
{
    json_t *text = json_string(clean);
    free(clean);
    return text;
}

json_t *encode_text(const char *text)
{
    return take_text(text_clean(text ? text : ""));
}

json_t *encode_texts(const text_vec *texts)
{
    json_t *list = json_array();
    vec_each (text, texts)
        json_array_append_new(list, encode_text(*text));
    return list;
}

json_t *encode_real(double real)
{
    return isfinite(real) ? json_real(real) : json_null();
}

static json_t *encode_shortened(const char *name, size_t width)
{
    return strlen(name) <= width ? encode_text(name) : take_text(text_shorten_function(name, width));
}

static const char *function_origin(const struct analysis *analysis, u32 function)
{
    if (analysis->profile->functions.items[function].flags & FUNCTION_BRACKETED)
        return "bracketed";
    if (analysis->function_kinds[function] & KIND_KERNEL)
        return "kernel";
    return analysis->function_kinds[function] & KIND_SYSTEM ? "system" : "program";
}

json_t *encode_function(const struct analysis *analysis, u32 function)
{
    if (!function)
        return json_null();
    const char *name = function_name(analysis->profile, function);
    const char *module = function_module_name(analysis->profile, function);
    return json_pack("{sI so so so so ss}", "id", WHOLE(function), "name", encode_text(name), "label",
                     encode_shortened(name, LABEL_WIDTH), "brief", encode_shortened(name, BRIEF_WIDTH), "module",
                     encode_text(strcmp(module, name) == 0 ? "" : module), "origin",
                     function_origin(analysis, function));
}

json_t *encode_stack(const struct analysis *analysis, u32 stack)
{
    const struct profile *profile = analysis->profile;
    AUTO(vec_free) u32_vec locations = {0};
    stack_locations(profile, stack, false, &locations);
    json_t *frames = json_array();
    while (locations.count && json_array_size(frames) < STACK_FRAMES) {
        const struct location *location = &profile->locations.items[locations.items[--locations.count]];
        json_array_append_new(frames,
                              json_pack("{so so sI}", "function", encode_function(analysis, location->function), "file",
                                        encode_string(profile, location->file), "line", WHOLE(location->line)));
    }
    return json_pack("{so sI}", "frames", frames, "more", WHOLE(locations.count));
}

static json_t *encode_cell(const struct cell *cell, enum column_type type)
{
    if (cell->unavailable)
        return json_null();
    switch (type) {
    case COLUMN_TEXT:
    case COLUMN_FUNCTION:
        return encode_text(cell->text);
    case COLUMN_ADDRESS:
        return json_sprintf("%" PRIx64, (u64)cell->integer);
    case COLUMN_SHARE:
    case COLUMN_REAL:
        return encode_real(cell->real);
    default:
        return json_integer(cell->integer);
    }
}

static json_t *encode_columns(const struct table *table)
{
    static const char *const types[] = {
        [COLUMN_TEXT] = "text",    [COLUMN_FUNCTION] = "function", [COLUMN_ID] = "id",       [COLUMN_COUNT] = "count",
        [COLUMN_SECONDS] = "time", [COLUMN_ADDRESS] = "address",   [COLUMN_SHARE] = "share", [COLUMN_REAL] = "real",
    };
    json_t *columns = json_array();
    vec_each (column, &table->columns)
        json_array_append_new(columns,
                              json_pack("{so ss so sb}", "name", encode_text(column->name), "type", types[column->type],
                                        "title", encode_text(column->title), "bar", column->bar));
    return columns;
}

static bool row_matches(const struct table *table, size_t row, const char *search)
{
    for (size_t column = 0; *search && column < table->columns.count; column++) {
        const struct cell *cell = &table_row(table, row)[column];
        enum column_type type = table->columns.items[column].type;
        if ((type == COLUMN_TEXT || type == COLUMN_FUNCTION) && !cell->unavailable && strcasestr(cell->text, search))
            return true;
    }
    return !*search;
}

static json_t *encode_row(const struct analysis *analysis, const struct table *table, size_t row)
{
    json_t *cells = json_object();
    for (size_t column = 0; column < table->columns.count; column++) {
        AUTO(free) char *name = text_clean(table->columns.items[column].name);
        json_object_set_new(cells, name,
                            encode_cell(&table_row(table, row)[column], table->columns.items[column].type));
    }
    u32 function = row < table->functions.count ? table->functions.items[row] : 0;
    return json_pack("{so so}", "cells", cells, "function", encode_function(analysis, function));
}

json_t *encode_table(const struct analysis *analysis, const struct table *table, const char *search, size_t limit)
{
    json_t *rows = json_array();
    size_t count = 0;
    for (size_t row = 0; row < table_row_count(table); row++)
        if (row_matches(table, row, search) && count++ < limit)
            json_array_append_new(rows, encode_row(analysis, table, row));
    return json_pack("{so so sI sI so}", "columns", encode_columns(table), "rows", rows, "count", WHOLE(count), "whole",
                     WHOLE(table->whole), "notes", encode_texts(&table->notes));
}

struct error *answer_table(const struct request *request, struct table *table, json_t **answer)
{
    u64 limit = DEFAULT_ROWS;
    TRY(request_number(request, "limit", UINT32_MAX, &limit));
    const char *sort = request_text(request, "sort");
    bool reversed = *sort == '-';
    /* A column can come and go with the filter, as those of utilisation do with the weight. */
    if (table_find_column(table, sort + reversed) >= 0)
        TRY(table_sort(table, sort + reversed, reversed));
    *answer = encode_table(request->analysis, table, request_text(request, "search"), limit);
    return NULL;
}
