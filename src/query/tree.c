#include "query/tree.h"

#include "base/text.h"
#include "query/call_graph.h"
#include "query/cells.h"
#include "query/functions.h"
#include "query/stacks.h"
#include "query/statistics.h"

struct node_key {
    u32 parent, function;
};

typedef MAP(struct node_key, u32) node_index;

static struct call_tree *empty_tree(void)
{
    struct call_tree *tree = NEW(struct call_tree);
    vec_push(&tree->nodes, {0});
    return tree;
}

static u32 add_node(struct call_tree *tree, u32 parent, u32 function)
{
    u32 depth = parent ? tree->nodes.items[parent].depth + 1 : 0;
    return (u32)vec_push(&tree->nodes, {.function = function, .parent = parent, .depth = depth});
}

static u32 child_of(struct call_tree *tree, node_index *index, u32 parent, u32 function)
{
    u32 *child = map_at(index, {parent, function});
    if (!*child)
        *child = add_node(tree, parent, function);
    return *child;
}

/* With `from`, the tree starts at that function's outermost call in each stack. */
static struct call_tree *tree_of_callees(const struct selection *selection, const struct amount *amounts, u32 from)
{
    const struct profile *profile = selection->profile;
    AUTO(free) u32 *nodes = NEW_ARRAY(u32, profile->stacks.count);
    AUTO(free) bool *needed = NEW_ARRAY(bool, profile->stacks.count);
    for (size_t stack = profile->stacks.count; --stack;) {
        needed[stack] |= amounts[stack].weight > 0;
        needed[profile->stacks.items[stack].parent] |= needed[stack];
    }
    struct call_tree *tree = empty_tree();
    AUTO(map_free) node_index index = {0};
    AUTO(vec_free) u32_vec functions = {0};
    for (size_t stack = 1; stack < profile->stacks.count; stack++) {
        if (!needed[stack])
            continue;
        u32 node = nodes[profile->stacks.items[stack].parent];
        functions.count = 0;
        frame_append_functions(profile, profile->stacks.items[stack].frame, selection->filter.no_inline, &functions);
        vec_each (function, &functions)
            if (node || !from || *function == from)
                node = child_of(tree, &index, node, *function);
        nodes[stack] = node;
        tree->nodes.items[node].self += node ? amounts[stack].weight : 0;
    }
    for (size_t id = tree->nodes.count; --id;) {
        struct call_node *node = &tree->nodes.items[id];
        node->total += node->self;
        tree->nodes.items[node->parent].total += node->total;
    }
    return tree;
}

/* Weight on its way from a node of the callees' tree up to the root. Those in one inverted node form a list. */
struct climber {
    u64 weight;
    u32 node, next;
};

struct inversion {
    const struct call_tree *callees;
    struct call_tree *tree;
    VEC(struct climber) climbers; /* Item 0 ends a list. */
    u32_vec lists;                /* By inverted node. */
    struct caller {
        u64 weight;
        u32 list;
    } * callers; /* By function: room to sort one list in. */
    u32_vec seen;
    u64 least;
};

static void add_callers(struct inversion *inversion, u32 node)
{
    inversion->seen.count = 0;
    for (u32 id = inversion->lists.items[node], next; id; id = next) {
        struct climber *climber = &inversion->climbers.items[id];
        next = climber->next;
        if (!climber->node)
            continue;
        const struct call_node *callee = &inversion->callees->nodes.items[climber->node];
        struct caller *caller = &inversion->callers[callee->function];
        if (!caller->list)
            vec_push(&inversion->seen, callee->function);
        *climber = (struct climber){climber->weight, callee->parent, caller->list};
        *caller = (struct caller){caller->weight + climber->weight, id};
    }
    vec_each (function, &inversion->seen) {
        struct caller caller = inversion->callers[*function];
        inversion->callers[*function] = (struct caller){0};
        if (caller.weight < inversion->least)
            continue;
        u32 child = add_node(inversion->tree, node, *function);
        inversion->tree->nodes.items[child].total = caller.weight;
        inversion->tree->nodes.items[child].self = node ? 0 : caller.weight;
        vec_push(&inversion->lists, caller.list);
    }
}

/* Returns the self time of `from`. */
static u64 add_climbers(struct inversion *inversion, u32 from)
{
    const struct call_tree *callees = inversion->callees;
    AUTO(free) bool *within = NEW_ARRAY(bool, callees->nodes.count);
    u64 self = 0;
    vec_push(&inversion->climbers, {0});
    for (u32 id = 1; id < callees->nodes.count; id++) {
        const struct call_node *node = &callees->nodes.items[id];
        within[id] = within[node->parent] || node->function == from;
        u64 weight = !from ? node->self : within[id] && !within[node->parent] ? node->total : 0;
        if (weight)
            vec_push(&inversion->climbers, {weight, id, (u32)inversion->climbers.count - 1});
        inversion->tree->nodes.items[0].total += weight;
        self += node->function == from ? node->self : 0;
    }
    vec_push(&inversion->lists, (u32)inversion->climbers.count - 1);
    return self;
}

static struct call_tree *tree_of_callers(const struct selection *selection, const struct amount *by_stack,
                                         struct tree_options options)
{
    AUTO(call_tree_free) struct call_tree *callees = tree_of_callees(selection, by_stack, 0);
    struct inversion inversion = {.callees = callees, .tree = empty_tree()};
    inversion.callers = NEW_ARRAY(struct caller, selection->profile->functions.count);
    u64 self = add_climbers(&inversion, options.from);
    inversion.least = whole_number(options.least_share * (double)inversion.tree->nodes.items[0].total);
    for (u32 node = 0; node < inversion.tree->nodes.count; node++)
        add_callers(&inversion, node);
    if (options.from && inversion.tree->nodes.count > 1)
        inversion.tree->nodes.items[1].self = self;
    vec_free(&inversion.climbers);
    vec_free(&inversion.lists);
    vec_free(&inversion.seen);
    free(inversion.callers);
    return inversion.tree;
}

static void drop_light_nodes(struct call_tree *tree, u64 least)
{
    AUTO(free) u32 *moved = NEW_ARRAY(u32, tree->nodes.count);
    u32 kept = 1;
    for (size_t id = 1; id < tree->nodes.count; id++) {
        struct call_node node = tree->nodes.items[id];
        if (node.total < least)
            continue;
        node.parent = moved[node.parent];
        moved[id] = kept;
        tree->nodes.items[kept++] = node;
    }
    tree->nodes.count = kept;
}

/* Each list stays in order by insertion at its head, so the lightest go in first. */
static void link_children(struct call_tree *tree)
{
    AUTO(vec_free) ranked_vec order = {0};
    tree->nodes.items[0].first_child = 0;
    for (u32 id = 1; id < tree->nodes.count; id++) {
        tree->nodes.items[id].first_child = 0;
        vec_push(&order, {tree->nodes.items[id].total, id});
    }
    vec_sort(&order, compare_ranked);
    for (size_t at = order.count; at--;) {
        struct call_node *node = &tree->nodes.items[order.items[at].id];
        node->next_sibling = tree->nodes.items[node->parent].first_child;
        tree->nodes.items[node->parent].first_child = order.items[at].id;
    }
}

struct call_tree *call_tree_new(const struct selection *selection, struct tree_options options)
{
    AUTO(free) struct amount *by_stack = selection_by_stack(selection, options.event);
    return call_tree_of_stacks(selection, by_stack, options);
}

struct call_tree *call_tree_of_stacks(const struct selection *selection, const struct amount *by_stack,
                                      struct tree_options options)
{
    struct call_tree *tree = options.inverted ? tree_of_callers(selection, by_stack, options)
                                              : tree_of_callees(selection, by_stack, options.from);
    drop_light_nodes(tree, whole_number(options.least_share * (double)tree->nodes.items[0].total));
    link_children(tree);
    return tree;
}

void call_tree_free(struct call_tree *tree)
{
    vec_free(&tree->nodes);
    free(tree);
}

u32 call_tree_next(const struct call_tree *tree, u32 node)
{
    u32 next = tree->nodes.items[node].first_child;
    for (; !next && node; node = tree->nodes.items[node].parent)
        next = tree->nodes.items[node].next_sibling;
    return next;
}

struct error *selection_find_function(const struct selection *selection, const char *name, u32 *function)
{
    const struct profile *profile = selection->profile;
    AUTO(free) struct function_amount *amounts = selection_by_function(selection, 0);
    AUTO(vec_free) text_vec names = {0};
    *function = 0;
    for (u32 id = 1; id < profile->functions.count; id++) {
        if (amounts[id].total)
            vec_push(&names, function_name(profile, id));
        if (function_is_named(profile, id, name) && (!*function || amounts[id].total > amounts[*function].total))
            *function = id;
    }
    if (*function)
        return NULL;
    AUTO(free) char *suggestion = text_suggest(name, names.items, names.count);
    return error_advise(error_new("no function named '%s' was sampled", name), "%s",
                        suggestion ? suggestion : "'spent report' lists those that were");
}

/* Self and total counts, by node and then by event. */
struct node_events {
    u64_vec self, total;
};

/* An event may be sampled where time never was. A whole tree gains those nodes, so that its column sums. */
static void count_event(const struct selection *selection, struct tree_options options, struct call_tree *tree,
                        struct node_events *counts)
{
    bool whole = options.least_share <= 0;
    size_t events = selection->profile->events.count;
    options.least_share = 0;
    AUTO(call_tree_free) struct call_tree *own = call_tree_new(selection, options);
    AUTO(map_free) node_index index = {0};
    for (u32 id = 1; id < tree->nodes.count; id++)
        *map_at(&index, {tree->nodes.items[id].parent, tree->nodes.items[id].function}) = id;
    AUTO(free) u32 *twins = NEW_ARRAY(u32, own->nodes.count);
    for (size_t id = 1; id < own->nodes.count; id++) {
        const struct call_node *node = &own->nodes.items[id];
        if (!whole &&
            ((node->parent && !twins[node->parent]) || !map_find(&index, {twins[node->parent], node->function})))
            continue;
        twins[id] = child_of(tree, &index, twins[node->parent], node->function);
        vec_resize(&counts->self, tree->nodes.count * events);
        vec_resize(&counts->total, tree->nodes.count * events);
        counts->self.items[twins[id] * events + options.event] = node->self;
        counts->total.items[twins[id] * events + options.event] = node->total;
    }
    link_children(tree);
}

static void add_tree_columns(struct table *table, const struct profile *profile)
{
    static const struct column columns[] = {
        {"depth", COLUMN_ID, "Depth", false},       {"function", COLUMN_FUNCTION, "Function", false},
        {"module", COLUMN_TEXT, "Module", false},   {"self_s", COLUMN_SECONDS, "Self", false},
        {"total_s", COLUMN_SECONDS, "Total", true},
    };
    vec_append(&table->columns, columns, COUNT_OF(columns));
    add_event_columns(table, profile);
    for (size_t event = 1; event < profile->events.count; event++) {
        struct column *self = &table->columns.items[COUNT_OF(columns) + event - 1];
        struct column total = {table_keep(table, "total_%s", self->name), COLUMN_COUNT, self->title, false};
        self->title = NULL;
        table_add_column(table, total);
    }
}

/* The count of an edge is over all the paths that lead to it. */
static void add_calls(struct table *table, const struct call_graph *graph, const struct call_tree *tree,
                      const struct call_node *node, bool inverted)
{
    u32 parent = tree->nodes.items[node->parent].function;
    u64 calls = 0;
    bool known = !node->parent ? call_graph_calls(graph, node->function, &calls)
                 : inverted    ? call_graph_edge_calls(graph, node->function, parent, &calls)
                               : call_graph_edge_calls(graph, parent, node->function, &calls);
    table_add_integer_if(table, known, (i64)calls);
}

struct table *query_tree(const struct selection *selection, struct tree_options options)
{
    const struct profile *profile = selection->profile;
    size_t events = profile->events.count;
    options.event = 0;
    AUTO(call_tree_free) struct call_tree *tree = call_tree_new(selection, options);
    struct node_events counts = {0};
    vec_resize(&counts.self, tree->nodes.count * events);
    vec_resize(&counts.total, tree->nodes.count * events);
    for (options.event = 1; options.event < events; options.event++)
        count_event(selection, options, tree, &counts);

    struct table *table = table_new();
    table->tree = true;
    table->whole = (i64)tree->nodes.items[0].total;
    add_tree_columns(table, profile);
    AUTO(call_graph_free) struct call_graph *graph = call_graph_new(selection);
    if (graph)
        table_add_column(table, (struct column){"calls", COLUMN_COUNT, "Calls", false});
    for (u32 id = call_tree_next(tree, 0); id; id = call_tree_next(tree, id)) {
        const struct call_node *node = &tree->nodes.items[id];
        table_add_integer(table, node->depth);
        table_add_function(table, profile, node->function);
        table_add_integer(table, (i64)node->self);
        table_add_integer(table, (i64)node->total);
        add_event_cells(table, profile, &counts.self.items[id * events]);
        for (size_t event = 1; event < events; event++)
            table_add_integer(table, (i64)counts.total.items[id * events + event]);
        if (graph)
            add_calls(table, graph, tree, node, options.inverted);
    }
    vec_free(&counts.self);
    vec_free(&counts.total);
    note_selection(table, selection);
    return table;
}
