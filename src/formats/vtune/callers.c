/* The reports that are drawn from the call tree. */
#include "formats/vtune/reports.h"
#include "query/report.h"
#include "query/tree.h"

static void add_column(struct table *table, const char *name, enum column_type type)
{
    table_add_column(table, (struct column){.name = name, .type = type});
}

static double share_of(u64 part, u64 whole)
{
    return whole ? (double)part / (double)whole : 0;
}

struct table *vtune_top_down(struct vtune_result *result)
{
    struct table *table = table_new();
    table->tree = true;
    add_column(table, "depth", COLUMN_ID);
    add_column(table, "Function Stack", COLUMN_TEXT);
    add_column(table, "CPU Time:Total", COLUMN_SHARE);
    add_column(table, "CPU Time:Self", COLUMN_SECONDS);
    add_column(table, "Module", COLUMN_TEXT);
    const struct profile *profile = result->selection->profile;
    AUTO(call_tree_free) struct call_tree *tree = call_tree_new(result->selection, (struct tree_options){0});
    u32 id = 0;
    do {
        const struct call_node *node = &tree->nodes.items[id];
        table_add_integer(table, id ? node->depth + 1 : 0);
        table_add_text(table, id ? vtune_function_name(result, node->function) : "Total");
        table_add_real(table, share_of(node->total, tree->nodes.items[0].total));
        table_add_integer(table, (i64)node->self);
        table_add_text(table, vtune_module_name(profile, node->function));
    } while ((id = call_tree_next(tree, id)));
    return table;
}

/* A stack that has self time. */
struct leaf {
    u64 function_self, self;
    u32 function, node;
};

static int by_function_then_stack(const void *left, const void *right)
{
    const struct leaf *a = left, *b = right;
    return COMPARE(b->function_self, a->function_self)
               ?: COMPARE(a->function, b->function) ?: COMPARE(b->self, a->self) ?: COMPARE(a->node, b->node);
}

static void add_stack_row(struct table *table, struct vtune_result *result, u32 function, bool is_caller, u64 time)
{
    const char *name = vtune_function_name(result, function);
    table_add_text(table, is_caller ? "" : name);
    table_add_text(table, is_caller ? name : "");
    table_add_integer(table, (i64)time);
    vtune_add_function_cells(table, result, function);
}

/* Under each function come its stacks, from the nearest caller, whose row has the stack's time. */
struct table *vtune_callstacks(struct vtune_result *result)
{
    struct table *table = table_new();
    add_column(table, "Function", COLUMN_TEXT);
    add_column(table, "Function Stack", COLUMN_TEXT);
    add_column(table, "CPU Time", COLUMN_SECONDS);
    vtune_add_function_columns(table);
    AUTO(free) struct function_amount *amounts = selection_by_function(result->selection, 0);
    AUTO(call_tree_free) struct call_tree *tree = call_tree_new(result->selection, (struct tree_options){0});
    const struct call_node *nodes = tree->nodes.items;
    AUTO(vec_free) VEC(struct leaf) leaves = {0};
    for (u32 id = 1; id < tree->nodes.count; id++)
        if (nodes[id].self)
            vec_push(&leaves, {amounts[nodes[id].function].self, nodes[id].self, nodes[id].function, id});
    vec_sort(&leaves, by_function_then_stack);
    vec_each (leaf, &leaves) {
        if (leaf == leaves.items || leaf->function != leaf[-1].function)
            add_stack_row(table, result, leaf->function, false, leaf->function_self);
        for (u32 first = nodes[leaf->node].parent, id = first; id; id = nodes[id].parent)
            add_stack_row(table, result, nodes[id].function, true, id == first ? leaf->self : 0);
    }
    return table;
}

enum role {
    ROLE_CALLER,
    ROLE_ITSELF,
    ROLE_CALLEE,
};

/* A line in the entry of the function `entry`. */
struct line_key {
    u32 entry, role, function;
};

struct line {
    struct line_key key;
    u64 self, total, entry_total;
};

static int by_entry_then_role(const void *left, const void *right)
{
    const struct line *a = left, *b = right;
    return COMPARE(b->entry_total, a->entry_total)
               ?: COMPARE(a->key.entry, b->key.entry)
                      ?: COMPARE(a->key.role, b->key.role)
                             ?: COMPARE(b->total, a->total) ?: COMPARE(a->key.function, b->key.function);
}

typedef VEC(struct line) line_vec;

/* A call's total counts only where it is the callee's outermost, so that recursion counts once. */
static line_vec gprof_lines(const struct call_tree *tree, const struct function_amount *amounts, size_t functions)
{
    AUTO(map_free) MAP(struct line_key, struct function_amount) sums = {0};
    AUTO(free) u32 *active = NEW_ARRAY(u32, functions);
    AUTO(vec_free) u32_vec path = {0};
    for (u32 id = call_tree_next(tree, 0); id; id = call_tree_next(tree, id)) {
        const struct call_node *node = &tree->nodes.items[id];
        while (path.count > node->depth)
            active[path.items[--path.count]]--;
        vec_push(&path, node->function);
        bool outermost = !active[node->function]++;
        u32 caller = tree->nodes.items[node->parent].function, callee = node->function;
        const struct line_key keys[] = {
            {callee, ROLE_ITSELF, callee}, {callee, ROLE_CALLER, caller}, {caller, ROLE_CALLEE, callee}};
        for (size_t i = 0; i < (caller ? COUNT_OF(keys) : 1); i++) {
            struct function_amount *sum = map_at(&sums, keys[i]);
            sum->self += node->self;
            sum->total += outermost ? node->total : 0;
        }
    }
    line_vec lines = {0};
    map_each (slot, &sums)
        vec_push(&lines, {slot->key, slot->value.self, slot->value.total, amounts[slot->key.entry].total});
    vec_sort(&lines, by_entry_then_role);
    return lines;
}

struct table *vtune_gprof(struct vtune_result *result)
{
    struct table *table = table_new();
    add_column(table, "Index", COLUMN_TEXT);
    add_column(table, "% CPU Time:Total", COLUMN_SHARE);
    add_column(table, "CPU Time:Self", COLUMN_SECONDS);
    add_column(table, "CPU Time:Children", COLUMN_SECONDS);
    add_column(table, "Name", COLUMN_TEXT);
    add_column(table, "Index", COLUMN_TEXT);
    size_t functions = result->selection->profile->functions.count;
    AUTO(free) struct function_amount *amounts = selection_by_function(result->selection, 0);
    AUTO(call_tree_free) struct call_tree *tree = call_tree_new(result->selection, (struct tree_options){0});
    AUTO(vec_free) line_vec lines = gprof_lines(tree, amounts, functions);
    AUTO(free) const char **indexes = NEW_ARRAY(const char *, functions);
    u32 entries = 0;
    vec_each (line, &lines)
        if (line->key.role == ROLE_ITSELF)
            indexes[line->key.entry] = table_keep(table, "[%u]", ++entries);
    vec_each (line, &lines) {
        bool itself = line->key.role == ROLE_ITSELF;
        table_add_text(table, itself ? indexes[line->key.entry] : "");
        vec_push(&table->cells, {.real = share_of(line->total, tree->nodes.items[0].total), .unavailable = !itself});
        table_add_integer(table, (i64)line->self);
        table_add_integer(table, (i64)excess(line->total, line->self));
        table_add_text(table,
                       table_keep(table, "%s%s", itself ? "" : "  ", vtune_function_name(result, line->key.function)));
        table_add_text(table, indexes[line->key.function]);
    }
    return table;
}
