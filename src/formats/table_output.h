/* Tables as aligned text, CSV and JSON. Whatever the cells hold stays text. The caller checks `out` for errors. */
#pragma once

#include "formats/style.h"
#include "query/table.h"

enum table_format {
    TABLE_TEXT,
    TABLE_CSV,
    TABLE_JSON
};

/* "text", "csv", "json", NULL: the choices of --format. */
extern const char *const table_format_names[];

/*
 * Writes the first `limit` rows, or all for 0. Text also says how many were left out, and ends with the table's
 * notes; for the other formats, notes are the caller's to show.
 */
void table_write(FILE *out, const struct table *table, enum table_format format, size_t limit,
                 const struct style *style);

/* One field of a CSV row, quoted if it holds `delimiter`, and guarded if a spreadsheet would run it. */
void csv_write_text(FILE *out, const char *text, const char *delimiter);

/* A JSON string with its quotes. It is also safe inside an HTML script element. */
void json_write_text(FILE *out, const char *text);
