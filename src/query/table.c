#include "query/table.h"

#include "base/text.h"

struct table *table_new(void)
{
    return NEW(struct table);
}

void table_free(struct table *table)
{
    vec_free(&table->columns);
    vec_free(&table->cells);
    vec_free(&table->functions);
    vec_free(&table->notes);
    strings_free(&table->strings);
    free(table);
}

const char *table_keep(struct table *table, const char *format, ...)
{
    AUTO(free) char *text = FORMATTED(format);
    return strings_text(&table->strings, strings_add(&table->strings, text));
}

int table_find_column(const struct table *table, const char *name)
{
    vec_each (column, &table->columns)
        if (strcmp(column->name, name) == 0)
            return (int)(column - table->columns.items);
    return -1;
}

struct ordering {
    const struct table *table;
    int column;
    bool reversed;
};

static int compare_cells(enum column_type type, const struct cell *a, const struct cell *b)
{
    switch (type) {
    case COLUMN_TEXT:
    case COLUMN_FUNCTION:
        return strcmp(a->text ? a->text : "", b->text ? b->text : "");
    case COLUMN_SHARE:
    case COLUMN_REAL:
        return COMPARE(b->real, a->real);
    case COLUMN_ADDRESS:
        return COMPARE((u64)b->integer, (u64)a->integer);
    default:
        return COMPARE(b->integer, a->integer);
    }
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct ordering *ordering = context;
    u32 row_a = *(const u32 *)left, row_b = *(const u32 *)right;
    const struct cell *a = &table_row(ordering->table, row_a)[ordering->column];
    const struct cell *b = &table_row(ordering->table, row_b)[ordering->column];
    int order = a->unavailable - b->unavailable;
    if (!a->unavailable && !b->unavailable) {
        order = compare_cells(ordering->table->columns.items[ordering->column].type, a, b);
        order = ordering->reversed ? -order : order;
    }
    return order ? order : COMPARE(row_a, row_b);
}

/* Rearranges sorted rows so that each subtree stays together. Siblings keep their sorted order. */
static void regroup_tree(const struct table *table, u32 *order)
{
    u32 rows = (u32)table_row_count(table), root = rows, none = UINT32_MAX;
    int depth = table_find_column(table, "depth");
    AUTO(free) struct link {
        u32 parent, first_child, next_sibling;
    } *links = NEW_ARRAY(struct link, rows + 1);
    links[root] = (struct link){none, none, none};
    for (u32 row = 0; row < rows; row++) {
        u32 parent = row ? row - 1 : root;
        while (parent != root && table_row(table, parent)[depth].integer >= table_row(table, row)[depth].integer)
            parent = links[parent].parent;
        links[row] = (struct link){parent, none, none};
    }
    for (u32 at = rows; at--;) {
        struct link *parent = &links[links[order[at]].parent];
        links[order[at]].next_sibling = parent->first_child;
        parent->first_child = order[at];
    }
    for (u32 at = 0, row = root; at < rows; at++) {
        u32 next = links[row].first_child;
        for (; next == none; row = links[row].parent)
            next = links[row].next_sibling;
        order[at] = row = next;
    }
}

static void permute_rows(struct table *table, const u32 *order)
{
    __typeof__(table->cells) cells = {0};
    u32_vec functions = {0};
    for (size_t at = 0; at < table_row_count(table); at++) {
        vec_append(&cells, table_row(table, order[at]), table->columns.count);
        if (table->functions.count)
            vec_push(&functions, table->functions.items[order[at]]);
    }
    vec_free(&table->cells);
    vec_free(&table->functions);
    table->cells = cells;
    table->functions = functions;
}

static struct error *unknown_column(const struct table *table, const char *name)
{
    AUTO(vec_free) VEC(char) names = {0};
    vec_each (column, &table->columns) {
        vec_append(&names, ", ", names.count ? 2 : 0);
        vec_append(&names, column->name, strlen(column->name));
    }
    vec_push(&names, '\0');
    return error_usage("there is no column '%s' to sort by; choose from %s", name, names.items);
}

void table_sort_by(struct table *table, int column, bool reversed)
{
    struct ordering ordering = {table, column, reversed};
    size_t rows = table_row_count(table);
    AUTO(free) u32 *order = NEW_ARRAY(u32, rows);
    for (u32 row = 0; row < rows; row++)
        order[row] = row;
    qsort_r(order, rows, sizeof *order, compare_rows, &ordering);
    if (table->tree)
        regroup_tree(table, order);
    permute_rows(table, order);
}

struct error *table_sort(struct table *table, const char *column, bool reversed)
{
    AUTO(free) char *in_seconds = text_format("%s_s", column);
    int index = table_find_column(table, column);
    index = index < 0 ? table_find_column(table, in_seconds) : index;
    if (index < 0)
        return unknown_column(table, column);
    table_sort_by(table, index, reversed);
    return NULL;
}
