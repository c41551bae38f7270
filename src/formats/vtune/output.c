/* Tables and the summary, laid out as VTune does, since scripts parse both. */
#include <inttypes.h>

#include "base/text.h"
#include "formats/style.h"
#include "formats/table_output.h"
#include "formats/vtune/reports.h"
#include "query/summary.h"

enum {
    TOP_HOTSPOTS = 5,
    SUMMARY_INDENT = 4,
    WIDEST_PADDING = 120, /* One very long name does not widen every line. */
};

static struct figure number_text(enum column_type type, const struct cell *cell, bool csv)
{
    struct figure figure = {""};
    if (cell->unavailable)
        return figure;
    if (type != COLUMN_SECONDS && type != COLUMN_SHARE) {
        snprintf(figure.text, sizeof figure.text, "%" PRId64, cell->integer);
        return csv ? figure : figure_count(cell->integer);
    }
    double value = type == COLUMN_SHARE ? 100 * cell->real : (double)cell->integer / (double)NS_PER_S;
    if (csv)
        snprintf(figure.text, sizeof figure.text, value ? "%.6f" : "%.1f", value);
    else
        snprintf(figure.text, sizeof figure.text, type == COLUMN_SHARE ? "%.1f%%" : value ? "%.3fs" : "%.0fs", value);
    return figure;
}

struct page {
    FILE *out;
    const struct table *table;
    const struct vtune_layout *layout;
    u32_vec columns; /* Those that are shown. */
    size_t *widths;  /* By column. */
};

/* Row -1 is the heading. `number` is room for the text. */
static const char *cell_text(const struct page *page, long row, u32 column, struct figure *number)
{
    const struct column *about = &page->table->columns.items[column];
    if (row < 0)
        return about->name;
    const struct cell *cell = &table_row(page->table, (size_t)row)[column];
    if (about->type == COLUMN_TEXT)
        return cell->text;
    *number = number_text(about->type, cell, page->layout->delimiter);
    return number->text;
}

static int indent_of(const struct page *page, long row, u32 column)
{
    return row >= 0 && page->table->tree && column == 1 ? (int)table_row(page->table, (size_t)row)->integer : 0;
}

static void write_csv_row(const struct page *page, long row)
{
    vec_each (column, &page->columns) {
        struct figure number;
        const char *text = cell_text(page, row, *column, &number);
        fprintf(page->out, "%s%*s", column == page->columns.items ? "" : page->layout->delimiter,
                indent_of(page, row, *column), "");
        if (text == number.text)
            fputs(text, page->out);
        else
            csv_write_text(page->out, text, page->layout->delimiter);
    }
    putc('\n', page->out);
}

static void write_text_row(const struct page *page, long row)
{
    int padding = 0;
    vec_each (column, &page->columns) {
        struct figure number;
        AUTO(free) char *text = text_clean(cell_text(page, row, *column, &number));
        int indent = indent_of(page, row, *column);
        int room = (int)excess(page->widths[*column], text_width(text) + (size_t)indent);
        bool to_the_right = row >= 0 && page->table->columns.items[*column].type != COLUMN_TEXT;
        fprintf(page->out, "%*s%s", padding + indent + (to_the_right ? room : 0), "", text);
        padding = 2 + (to_the_right ? 0 : room);
    }
    putc('\n', page->out);
}

static void write_text_heading(const struct page *page, long rows)
{
    vec_each (column, &page->columns) {
        for (long row = -1; row < rows; row++) {
            struct figure number;
            size_t width = text_width(cell_text(page, row, *column, &number)) + (size_t)indent_of(page, row, *column);
            page->widths[*column] = max_u64(page->widths[*column], min_u64(width, WIDEST_PADDING));
        }
    }
    write_text_row(page, -1);
    vec_each (column, &page->columns) {
        fputs(column == page->columns.items ? "" : "  ", page->out);
        for (size_t i = 0; i < page->widths[*column]; i++)
            putc('-', page->out);
    }
    putc('\n', page->out);
}

void vtune_write_table(FILE *out, const struct table *table, const struct vtune_layout *layout)
{
    AUTO(free) size_t *widths = NEW_ARRAY(size_t, table->columns.count);
    struct page page = {out, table, layout, .widths = widths};
    for (u32 column = table->tree; column < table->columns.count; column++)
        if (!layout->hidden || !layout->hidden[column])
            vec_push(&page.columns, column);
    long rows = (long)min_u64(table_row_count(table), layout->limit ?: SIZE_MAX);
    if (layout->delimiter)
        write_csv_row(&page, -1);
    else
        write_text_heading(&page, rows);
    for (long row = 0; row < rows; row++)
        (layout->delimiter ? write_csv_row : write_text_row)(&page, row);
    vec_free(&page.columns);
}

struct outline {
    FILE *out;
    const char *delimiter;
};

/* A heading has the value "". */
static void write_metric(const struct outline *outline, int level, const char *name, const char *value)
{
    if (outline->delimiter) {
        fprintf(outline->out, "%d%s", level, outline->delimiter);
        csv_write_text(outline->out, name, outline->delimiter);
        fputs(outline->delimiter, outline->out);
        csv_write_text(outline->out, value, outline->delimiter);
        putc('\n', outline->out);
        return;
    }
    AUTO(free) char *clean = text_clean(value);
    fprintf(outline->out, "%*s%s%s%s\n", level * SUMMARY_INDENT, "", name, *value ? ": " : "", clean);
}

static void write_number(const struct outline *outline, int level, const char *name, enum column_type type, u64 value)
{
    write_metric(outline, level, name,
                 number_text(type, &(struct cell){.integer = (i64)value}, outline->delimiter).text);
}

static void add_top_hotspot(struct table *top, const char *function, const char *module, i64 time, i64 whole)
{
    table_add_text(top, function);
    table_add_text(top, module);
    table_add_integer(top, time);
    table_add_real(top, whole ? (double)time / (double)whole : 0);
}

static void write_top_hotspots(const struct outline *outline, const struct table *hotspots, i64 whole)
{
    AUTO(table_free) struct table *top = table_new();
    table_add_column(top, (struct column){.name = "Function", .type = COLUMN_TEXT});
    table_add_column(top, (struct column){.name = "Module", .type = COLUMN_TEXT});
    table_add_column(top, (struct column){.name = "CPU Time", .type = COLUMN_SECONDS});
    table_add_column(top, (struct column){.name = "% of CPU Time(%)", .type = COLUMN_SHARE});
    int module = table_find_column(hotspots, "Module");
    i64 others = whole;
    for (size_t row = 0; row < min_u64(table_row_count(hotspots), TOP_HOTSPOTS); row++) {
        const struct cell *cells = table_row(hotspots, row);
        add_top_hotspot(top, cells[0].text, cells[module].text, cells[1].integer, whole);
        others -= cells[1].integer;
    }
    if (table_row_count(hotspots) > TOP_HOTSPOTS)
        add_top_hotspot(top, "[Others]", "N/A", others, whole);

    fputs(outline->delimiter ? "" : "\n", outline->out);
    write_metric(outline, 0, "Top Hotspots", "");
    if (!outline->delimiter)
        vtune_write_table(outline->out, top, &(struct vtune_layout){0});
    for (size_t row = 0; outline->delimiter && row < table_row_count(top); row++)
        write_number(outline, 1, table_row(top, row)[0].text, COLUMN_SECONDS, (u64)table_row(top, row)[2].integer);
}

static u64 column_sum(const struct table *table, const char *name)
{
    int column = table_find_column(table, name);
    u64 sum = 0;
    for (size_t row = 0; row < table_row_count(table); row++)
        sum += (u64)table_row(table, row)[column].integer;
    return sum;
}

void vtune_write_summary(FILE *out, struct vtune_result *result, const char *delimiter)
{
    const struct profile *profile = result->selection->profile;
    const struct run *run = &profile->runs.items[1];
    AUTO(summary_free) struct summary *summary = query_summary(result->selection);
    AUTO(table_free) struct table *hotspots = vtune_hotspots(result, 1, &(u32_vec){0}, false);
    struct outline outline = {out, delimiter};
    if (delimiter)
        fprintf(out, "Hierarchy Level%sMetric Name%sMetric Value\n", delimiter, delimiter);
    write_number(&outline, 0, "Elapsed Time", COLUMN_SECONDS, summary->elapsed);
    u64 cpu = column_sum(hotspots, "CPU Time");
    write_number(&outline, 1, "CPU Time", COLUMN_SECONDS, cpu);
    write_number(&outline, 2, "Effective Time", COLUMN_SECONDS, column_sum(hotspots, "CPU Time:Effective Time"));
    write_number(&outline, 2, "Spin Time", COLUMN_SECONDS, column_sum(hotspots, "CPU Time:Spin Time"));
    write_number(&outline, 2, "Overhead Time", COLUMN_SECONDS, column_sum(hotspots, "CPU Time:Overhead Time"));
    write_number(&outline, 1, "Total Thread Count", COLUMN_COUNT, summary->threads);
    write_number(&outline, 1, "Paused Time", COLUMN_SECONDS, run->paused_ns);
    write_top_hotspots(&outline, hotspots, (i64)cpu);

    write_metric(&outline, 0, "Collection and Platform Info", "");
    write_metric(&outline, 1, "Application Command Line", summary->command);
    write_metric(&outline, 1, "Operating System", profile_text(profile, run->kernel));
    write_metric(&outline, 1, "Computer Name", profile_text(profile, run->host));
    write_metric(&outline, 1, "Collector Type", summary->source);
    write_metric(&outline, 1, "CPU", "");
    write_metric(&outline, 2, "Name", profile_text(profile, run->cpu_model));
    write_number(&outline, 2, "Logical CPU Count", COLUMN_COUNT, summary->cpus);
    vec_each (finding, &summary->findings)
        if (finding->kind != FINDING_HOTSPOT && finding->kind != FINDING_HINT)
            write_metric(&outline, 0, finding->kind == FINDING_WARNING ? "Warning" : "Finding", finding->text);
}
