/* Dominators by the iteration of Cooper, Harvey and Kennedy; a loop is what reaches an edge back to a dominator. */
#include "query/loops.h"

struct node {
    u32_vec successors, predecessors;
    u32 visited;   /* How many successors the search has been to. */
    u32 order;     /* In postorder, from 1. It is 0 if the node cannot be reached. */
    u32 dominator; /* The immediate one. */
    u32 last_loop; /* One more than the header of the last loop that it was found in. */
    bool seen, has_dominator;
};

static void list_in_postorder(struct node *nodes, u32_vec *order)
{
    AUTO(vec_free) u32_vec path = {0};
    nodes[0].seen = true;
    for (vec_push(&path, 0); path.count;) {
        struct node *node = &nodes[*vec_last(&path)];
        if (node->visited == node->successors.count) {
            node->order = (u32)vec_push(order, path.items[--path.count]) + 1;
            continue;
        }
        u32 next = node->successors.items[node->visited++];
        if (!nodes[next].seen)
            vec_push(&path, next);
        nodes[next].seen = true;
    }
}

static u32 common_dominator(const struct node *nodes, u32 a, u32 b)
{
    while (a != b) {
        u32 *deeper = nodes[a].order < nodes[b].order ? &a : &b;
        *deeper = nodes[*deeper].dominator;
    }
    return a;
}

static bool improve_dominator(struct node *nodes, struct node *node)
{
    u32 dominator = UINT32_MAX;
    vec_each (from, &node->predecessors)
        if (nodes[*from].has_dominator)
            dominator = dominator == UINT32_MAX ? *from : common_dominator(nodes, dominator, *from);
    bool changed = !node->has_dominator || node->dominator != dominator;
    node->dominator = dominator;
    node->has_dominator = true;
    return changed;
}

static void mark_loop(struct node *nodes, u32 header, struct loop_mark *marks)
{
    AUTO(vec_free) u32_vec pending = {0};
    vec_each (from, &nodes[header].predecessors)
        if (nodes[*from].order && nodes[*from].order <= nodes[header].order &&
            common_dominator(nodes, header, *from) == header)
            vec_push(&pending, *from);
    if (!pending.count)
        return;
    marks[header].is_header = true;
    marks[header].depth++;
    nodes[header].last_loop = header + 1;
    while (pending.count) {
        u32 member = pending.items[--pending.count];
        if (!nodes[member].order || nodes[member].last_loop == header + 1)
            continue;
        nodes[member].last_loop = header + 1;
        marks[member].depth++;
        vec_append(&pending, nodes[member].predecessors.items, nodes[member].predecessors.count);
    }
}

struct loop_mark *loops_find(u32 node_count, const flow_edges *edges)
{
    AUTO(free) struct node *nodes = NEW_ARRAY(struct node, node_count);
    vec_each (edge, edges) {
        vec_push(&nodes[edge->from].successors, edge->to);
        vec_push(&nodes[edge->to].predecessors, edge->from);
    }
    AUTO(vec_free) u32_vec order = {0};
    list_in_postorder(nodes, &order);
    nodes[0].has_dominator = true;
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = order.count - 1; i-- > 0;)
            changed |= improve_dominator(nodes, &nodes[order.items[i]]);
    }
    struct loop_mark *marks = NEW_ARRAY(struct loop_mark, node_count);
    vec_each (header, &order)
        mark_loop(nodes, *header, marks);
    for (u32 i = 0; i < node_count; i++) {
        vec_free(&nodes[i].successors);
        vec_free(&nodes[i].predecessors);
    }
    return marks;
}
