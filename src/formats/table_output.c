#include "formats/table_output.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "formats/table_text.h"

const char *const table_format_names[] = {[TABLE_TEXT] = "text", [TABLE_CSV] = "csv", [TABLE_JSON] = "json", NULL};

void csv_write_text(FILE *out, const char *text, const char *delimiter)
{
    AUTO(free) char *clean = text_clean(text);
    bool quoted = strchr(clean, '"') || strstr(clean, delimiter);
    if (quoted)
        putc('"', out);
    if (*clean && strchr("=+-@", *clean))
        putc('\'', out);
    for (const char *at = clean; *at;) {
        size_t plain = strcspn(at, "\"");
        fwrite(at, 1, plain, out);
        at += plain;
        if (*at) {
            fputs("\"\"", out);
            at++;
        }
    }
    if (quoted)
        putc('"', out);
}

void json_write_text(FILE *out, const char *text)
{
    putc('"', out);
    const char *plain = text;
    while (*text) {
        const char *start = text;
        u32 character = text_next(&text);
        bool ends_script = character == '<' && (*text == '/' || *text == '!');
        bool quoted = character == '"' || character == '\\';
        if (!quoted && !ends_script && character != REPLACEMENT_CHARACTER && !text_is_control(character))
            continue;
        fwrite(plain, 1, (size_t)(start - plain), out);
        fprintf(out, quoted ? "\\%c" : "\\u%04x", character);
        plain = text;
    }
    fputs(plain, out);
    putc('"', out);
}

/* Exact, so that a column's values add up to the nanosecond. */
static void write_seconds(FILE *out, i64 ns)
{
    u64 size = ns < 0 ? -(u64)ns : (u64)ns;
    fprintf(out, "%s%" PRIu64 ".%09" PRIu64, ns < 0 ? "-" : "", size / NS_PER_S, size % NS_PER_S);
}

static void write_text(FILE *out, const char *text, bool json)
{
    if (json)
        json_write_text(out, text);
    else
        csv_write_text(out, text, ",");
}

static void write_cell(FILE *out, enum column_type type, const struct cell *cell, bool json)
{
    if (cell->unavailable || ((type == COLUMN_SHARE || type == COLUMN_REAL) && !isfinite(cell->real))) {
        fputs(json ? "null" : "", out);
        return;
    }
    switch (type) {
    case COLUMN_TEXT:
    case COLUMN_FUNCTION:
        write_text(out, cell->text ? cell->text : "", json);
        break;
    case COLUMN_ID:
    case COLUMN_COUNT:
        fprintf(out, "%" PRId64, cell->integer);
        break;
    case COLUMN_SECONDS:
        write_seconds(out, cell->integer);
        break;
    case COLUMN_ADDRESS: /* A string in JSON, whose readers round numbers above 2^53. */
        fprintf(out, json ? "\"0x%" PRIx64 "\"" : "0x%" PRIx64, (u64)cell->integer);
        break;
    case COLUMN_SHARE:
    case COLUMN_REAL:
        fprintf(out, "%.9g", cell->real);
        break;
    }
}

static void write_csv(FILE *out, const struct table *table, size_t rows)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        fputs(i ? "," : "", out);
        csv_write_text(out, table->columns.items[i].name, ",");
    }
    fputs("\r\n", out);
    for (size_t row = 0; row < rows; row++) {
        for (size_t i = 0; i < table->columns.count; i++) {
            fputs(i ? "," : "", out);
            write_cell(out, table->columns.items[i].type, &table_row(table, row)[i], false);
        }
        fputs("\r\n", out);
    }
}

static void write_json(FILE *out, const struct table *table, size_t rows)
{
    putc('[', out);
    for (size_t row = 0; row < rows; row++) {
        fputs(row ? ",\n  {" : "\n  {", out);
        for (size_t i = 0; i < table->columns.count; i++) {
            fputs(i ? ", " : "", out);
            json_write_text(out, table->columns.items[i].name);
            fputs(": ", out);
            write_cell(out, table->columns.items[i].type, &table_row(table, row)[i], true);
        }
        putc('}', out);
    }
    fputs(rows ? "\n]\n" : "]\n", out);
}

void table_write(FILE *out, const struct table *table, enum table_format format, size_t limit,
                 const struct style *style)
{
    size_t rows = limit ? min_u64(limit, table_row_count(table)) : table_row_count(table);
    switch (format) {
    case TABLE_TEXT:
        table_write_text(out, table, rows, style);
        break;
    case TABLE_CSV:
        write_csv(out, table, rows);
        break;
    case TABLE_JSON:
        write_json(out, table, rows);
        break;
    }
}
