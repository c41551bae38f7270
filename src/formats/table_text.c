#include "formats/table_text.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"

enum {
    GAP = 2,
    SHARE_WIDTH = 7, /* " 100.0%" */
    BAR_WIDTH = 16,
    NARROW_BAR_WIDTH = 8,
    COMFORTABLE_NAME = 40, /* Bars give way until names have this much room. */
    NARROWEST_NAME = 6,
    LONGEST_WORD = 10,   /* A column of words such as "page fault" stays whole for as long as names have this much. */
    WIDEST_PADDING = 64, /* With no limit on a line, a longer name pushes only its own row out of line. */
};

/* A column that is shown. */
struct field {
    const struct column *column;
    size_t index;
    size_t wanted, width;
    bool indented;
};

struct layout {
    FILE *out;
    const struct table *table;
    const struct style *style;
    size_t rows;
    VEC(struct field) fields;
    size_t bar_width;
    int depth_column; /* Or -1. */
    size_t deepest, indent_step, max_indent;
    size_t owed; /* Spaces not yet written, so that no line ends in any. */
};

static bool is_text(const struct column *column)
{
    return column->type == COLUMN_TEXT || column->type == COLUMN_FUNCTION;
}

static bool is_measure(const struct column *column)
{
    return !is_text(column) && column->type != COLUMN_ID && column->type != COLUMN_ADDRESS;
}

static bool has_bar(const struct layout *layout, const struct column *column)
{
    return column->bar && is_measure(column) && (column->type == COLUMN_SHARE || layout->table->whole > 0);
}

static const char *text_of(const struct cell *cell)
{
    return cell->unavailable || !cell->text ? "" : cell->text;
}

static struct figure figure_of(enum column_type type, const struct cell *cell)
{
    struct figure figure = {"-"};
    if (cell->unavailable)
        return figure;
    if (type == COLUMN_COUNT)
        return figure_count(cell->integer);
    if (type == COLUMN_SECONDS)
        return figure_duration(cell->integer);
    if (type == COLUMN_ID)
        snprintf(figure.text, sizeof figure.text, "%" PRId64, cell->integer);
    else if (type == COLUMN_ADDRESS)
        snprintf(figure.text, sizeof figure.text, "0x%" PRIx64, (u64)cell->integer);
    else if (isfinite(cell->real) && type == COLUMN_SHARE)
        return figure_share(cell->real);
    else if (isfinite(cell->real))
        snprintf(figure.text, sizeof figure.text, "%.2f", cell->real);
    return figure;
}

static double share_of(const struct layout *layout, enum column_type type, const struct cell *cell)
{
    if (type == COLUMN_SHARE)
        return cell->real;
    return (type == COLUMN_REAL ? cell->real : (double)cell->integer) / (double)layout->table->whole;
}

static size_t depth_of(const struct layout *layout, size_t row)
{
    return layout->depth_column < 0 ? 0 : (size_t)table_row(layout->table, row)[layout->depth_column].integer;
}

static void measure(struct layout *layout, struct field *field)
{
    field->wanted = text_width(field->column->title);
    for (size_t row = 0; row < layout->rows; row++) {
        const struct cell *cell = &table_row(layout->table, row)[field->index];
        size_t width =
            is_text(field->column) ? text_width(text_of(cell)) : strlen(figure_of(field->column->type, cell).text);
        if (field->indented) {
            layout->deepest = max_u64(layout->deepest, depth_of(layout, row));
            width += 2 * depth_of(layout, row);
        }
        field->wanted = max_u64(field->wanted, width);
    }
    field->width = field->wanted;
}

static void choose_fields(struct layout *layout)
{
    const struct table *table = layout->table;
    bool needs_indent = layout->depth_column >= 0;
    for (int measures = 1; measures >= 0; measures--)
        for (size_t i = 0; i < table->columns.count; i++) {
            const struct column *column = &table->columns.items[i];
            if (!column->title || is_measure(column) != measures || (int)i == layout->depth_column)
                continue;
            struct field field = {column, i, .indented = needs_indent && is_text(column)};
            needs_indent &= !field.indented;
            measure(layout, &field);
            vec_push(&layout->fields, field);
        }
}

/* What a bar adds to its field. */
static size_t bar_room(const struct layout *layout, const struct column *column)
{
    if (!has_bar(layout, column))
        return 0;
    return (column->type == COLUMN_SHARE ? 0 : SHARE_WIDTH) + (layout->bar_width ? 1 + layout->bar_width : 0);
}

/* Caps each name at `cap`, and the others at half of it if one is a function. Returns the width of a line. */
static size_t cap_names(struct layout *layout, size_t cap)
{
    bool has_function = false;
    vec_each (field, &layout->fields)
        has_function |= field->column->type == COLUMN_FUNCTION;
    size_t total = 0;
    vec_each (field, &layout->fields) {
        size_t own = has_function && field->column->type == COLUMN_TEXT ? cap / 2 : cap;
        if (field->wanted <= LONGEST_WORD)
            own = cap;
        if (is_text(field->column))
            field->width = min_u64(field->wanted, max_u64(own, NARROWEST_NAME));
        total += field->width + bar_room(layout, field->column) + GAP;
    }
    return excess(total, GAP);
}

static void fit(struct layout *layout)
{
    size_t width = layout->style->width;
    layout->bar_width = BAR_WIDTH;
    layout->indent_step = 2;
    layout->max_indent = 2 * (size_t)WIDEST_PADDING;
    if (!width) {
        vec_each (field, &layout->fields)
            field->width =
                min_u64(field->wanted,
                        WIDEST_PADDING + (field->indented ? min_u64(2 * layout->deepest, layout->max_indent) : 0));
        return;
    }
    if (cap_names(layout, 2 * (size_t)COMFORTABLE_NAME) > width)
        layout->bar_width = NARROW_BAR_WIDTH;
    if (cap_names(layout, COMFORTABLE_NAME / 2) > width)
        layout->bar_width = 0;
    size_t cap = 2 * width;
    while (cap_names(layout, cap) > width && cap > 0)
        cap--;
    vec_each (field, &layout->fields)
        if (field->indented && field->width < field->wanted) {
            layout->max_indent = field->width / 2;
            layout->indent_step = 2 * layout->deepest > layout->max_indent ? 1 : 2;
        }
}

static void pay_spaces(struct layout *layout)
{
    fprintf(layout->out, "%*s", (int)layout->owed, "");
    layout->owed = 0;
}

/* `text` is clean. */
static void put(struct layout *layout, enum ink ink, const char *text, size_t width, bool right)
{
    size_t padding = excess(width, text_width(text));
    layout->owed += right ? padding : 0;
    if (*text) {
        pay_spaces(layout);
        if (ink == INK_PLAIN)
            fputs(text, layout->out);
        else
            fprintf(layout->out, "%s%s%s", style_ink(layout->style, ink), text, style_ink(layout->style, INK_PLAIN));
    }
    layout->owed += right ? 0 : padding;
}

/* Past the deepest indent, a row says its depth instead. Returns the columns used. */
static size_t put_indent(struct layout *layout, size_t depth)
{
    size_t indent = depth * layout->indent_step;
    if (indent <= layout->max_indent) {
        layout->owed += indent;
        return indent;
    }
    char label[32];
    size_t size = (size_t)snprintf(label, sizeof label, "[%zu] ", depth);
    put(layout, INK_DIM, label, layout->max_indent, true);
    return max_u64(size, layout->max_indent);
}

static void put_name(struct layout *layout, const struct field *field, size_t row)
{
    const char *text = text_of(&table_row(layout->table, row)[field->index]);
    size_t width = excess(field->width, field->indented ? put_indent(layout, depth_of(layout, row)) : 0);
    AUTO(free) char *shown = NULL;
    if (!layout->style->width)
        shown = text_clean(text);
    else if (field->column->type == COLUMN_FUNCTION)
        shown = text_shorten_function(text, width);
    else if (strchr(text, '/') && !strchr(text, ' '))
        shown = text_shorten_path(text, width);
    else
        shown = text_shorten(text, width);
    put(layout, INK_PLAIN, shown, width, false);
}

static void put_figure(struct layout *layout, const struct field *field, const struct cell *cell)
{
    enum column_type type = field->column->type;
    bool nothing = cell->unavailable || (is_measure(field->column) && cell->integer == 0);
    put(layout, nothing ? INK_DIM : INK_PLAIN, figure_of(type, cell).text, field->width, true);
    if (nothing || !has_bar(layout, field->column)) {
        layout->owed += bar_room(layout, field->column);
        return;
    }
    double share = share_of(layout, type, cell);
    if (type != COLUMN_SHARE)
        put(layout, INK_BOLD, figure_share(share).text, SHARE_WIDTH, true);
    if (layout->bar_width) {
        layout->owed++;
        pay_spaces(layout);
        style_write_bar(layout->out, layout->style, fabs(share), (u32)layout->bar_width);
    }
}

static void end_line(struct layout *layout)
{
    layout->owed = 0;
    putc('\n', layout->out);
}

static void put_header(struct layout *layout)
{
    vec_each (field, &layout->fields) {
        AUTO(free) char *title = text_shorten(field->column->title, field->width);
        put(layout, INK_BOLD, title, field->width, !is_text(field->column));
        layout->owed += bar_room(layout, field->column) + GAP;
    }
    end_line(layout);
}

static void put_row(struct layout *layout, size_t row)
{
    vec_each (field, &layout->fields) {
        if (is_text(field->column))
            put_name(layout, field, row);
        else
            put_figure(layout, field, &table_row(layout->table, row)[field->index]);
        layout->owed += GAP;
    }
    end_line(layout);
}

static int find_depth_column(const struct table *table)
{
    return table->tree ? table_find_column(table, "depth") : -1;
}

void table_write_text(FILE *out, const struct table *table, size_t rows, const struct style *style)
{
    struct layout layout = {out, table, style, rows, .depth_column = find_depth_column(table)};
    choose_fields(&layout);
    fit(&layout);
    if (rows)
        put_header(&layout);
    for (size_t row = 0; row < rows; row++)
        put_row(&layout, row);
    vec_free(&layout.fields);

    size_t left_out = table_row_count(table) - rows;
    if (left_out)
        fprintf(out, "%s... and %s more; --limit 0 shows all%s\n", style_ink(style, INK_DIM),
                figure_count((i64)left_out).text, style_ink(style, INK_PLAIN));
    if (!rows && !table->notes.count)
        fputs("Nothing to show.\n", out);
    if (rows && table->notes.count)
        putc('\n', out);
    vec_each (note, &table->notes)
        style_write_wrapped(out, style, *note, 0);
}
