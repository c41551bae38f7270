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

/* A stack on its way from the root down through its frame's inlined functions. Those in one node form a list. */
struct descender {
    u64 total; /* With the stacks below it. */
    u32 first_child, next_sibling;
    u32 location, next;
};

struct descent {
    const struct selection *selection;
    const struct amount *amounts;
    struct call_tree *tree;
    struct descender *stacks; /* By stack. Stack 0 ends a list. */
    u32_vec lists;            /* By node. */
    struct callee_list {
        u64 total;
        u32 first;
    } * callees; /* By function: room to sort one list in. */
    u32_vec seen;
};

static void link_stacks(struct descent *descent)
{
    const struct profile *profile = descent->selection->profile;
    for (u32 id = (u32)profile->stacks.count; --id;) {
        struct descender *stack = &descent->stacks[id], *parent = &descent->stacks[profile->stacks.items[id].parent];
        stack->total += descent->amounts[id].weight;
        if (!stack->total)
            continue;
        parent->total += stack->total;
        stack->next_sibling = parent->first_child;
        parent->first_child = id;
    }
}

static void enter_location(struct descent *descent, u32 id, u32 location)
{
    u32 function = descent->selection->profile->locations.items[location].function;
    struct callee_list *callee = &descent->callees[function];
    if (!callee->first)
        vec_push(&descent->seen, function);
    descent->stacks[id].location = location;
    descent->stacks[id].next = callee->first;
    *callee = (struct callee_list){callee->total + descent->stacks[id].total, id};
}

static void enter_children(struct descent *descent, u32 parent)
{
    const struct profile *profile = descent->selection->profile;
    for (u32 id = descent->stacks[parent].first_child; id; id = descent->stacks[id].next_sibling)
        enter_location(descent, id, frame_location(profile, profile->stacks.items[id].frame, true));
}

static void enter_outermost_calls(struct descent *descent, u32 function)
{
    const struct profile *profile = descent->selection->profile;
    AUTO(free) bool *within = NEW_ARRAY(bool, profile->stacks.count);
    for (u32 id = 1; id < profile->stacks.count; id++) {
        within[id] = within[profile->stacks.items[id].parent];
        if (within[id] || !descent->stacks[id].total)
            continue;
        u32 outermost = 0;
        frame_each_location (location, profile, profile->stacks.items[id].frame, descent->selection->filter.no_inline)
            outermost = profile->locations.items[location].function == function ? location : outermost;
        within[id] = outermost;
        if (outermost)
            enter_location(descent, id, outermost);
    }
}

/* Moves each stack of the node on to the function inlined in it, or else to the stacks that it calls. */
static void leave_node(struct descent *descent, u32 node)
{
    const struct profile *profile = descent->selection->profile;
    for (u32 id = descent->lists.items[node], next; id; id = next) {
        next = descent->stacks[id].next;
        u32 inner = frame_location(profile, profile->stacks.items[id].frame, descent->selection->filter.no_inline);
        if (inner == descent->stacks[id].location) {
            descent->tree->nodes.items[node].self += descent->amounts[id].weight;
            enter_children(descent, id);
            continue;
        }
        while (profile->locations.items[inner].caller != descent->stacks[id].location)
            inner = profile->locations.items[inner].caller;
        enter_location(descent, id, inner);
    }
}

static void add_callees(struct descent *descent, u32 node, u64 least)
{
    vec_each (function, &descent->seen) {
        struct callee_list callee = descent->callees[*function];
        descent->callees[*function] = (struct callee_list){0};
        if (callee.total < least)
            continue;
        u32 child = add_node(descent->tree, node, *function);
        descent->tree->nodes.items[child].total = callee.total;
        vec_push(&descent->lists, callee.first);
    }
    descent->seen.count = 0;
}

/*
 * Built from the root down, so that nothing under a light node is looked at. With `from`, the tree starts at that
 * function's outermost call in each stack.
 */
static struct call_tree *tree_of_callees(const struct selection *selection, const struct amount *amounts,
                                         struct tree_options options)
{
    AUTO(free) struct descender *stacks = NEW_ARRAY(struct descender, selection->profile->stacks.count);
    AUTO(free) struct callee_list *callees = NEW_ARRAY(struct callee_list, selection->profile->functions.count);
    struct descent descent = {selection, amounts, empty_tree(), stacks, .callees = callees};
    link_stacks(&descent);
    if (options.from)
        enter_outermost_calls(&descent, options.from);
    else
        enter_children(&descent, 0);

    u64 whole = options.from ? callees[options.from].total : stacks[0].total;
    u64 least = whole_number(options.least_share * (double)whole);
    descent.tree->nodes.items[0].total = whole;
    vec_push(&descent.lists, 0);
    for (u32 node = 0; node < descent.tree->nodes.count; node++) {
        leave_node(&descent, node);
        add_callees(&descent, node, least);
    }
    vec_free(&descent.lists);
    vec_free(&descent.seen);
    return descent.tree;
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
    AUTO(call_tree_free) struct call_tree *callees = tree_of_callees(selection, by_stack, (struct tree_options){0});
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
                                              : tree_of_callees(selection, by_stack, options);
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
