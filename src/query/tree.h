/* The call tree, by function. */
#pragma once

#include "query/selection.h"
#include "query/table.h"

struct call_node {
    u64 self, total;
    u32 function;
    u32 parent, first_child, next_sibling; /* Nodes; 0 ends a list. Children go from the heaviest. */
    u32 depth;                             /* 0 for the root's children. */
};

/* Node 0 is the root, which has the whole and no function. Parents come before their children. */
struct call_tree {
    VEC(struct call_node) nodes;
};

struct tree_options {
    bool inverted;      /* Callers go under their callees. Only the top level then has self time. */
    u32 from;           /* A function, or 0. The tree then holds its callees, or inverted its callers. */
    u32 event;          /* 0 for the selection's time. */
    double least_share; /* Nodes with less of the whole are left out. Their time stays in their parent's total. */
};

struct call_tree *call_tree_new(const struct selection *selection, struct tree_options options);
/* The same, from the result of selection_by_stack(). */
struct call_tree *call_tree_of_stacks(const struct selection *selection, const struct amount *by_stack,
                                      struct tree_options options);
void call_tree_free(struct call_tree *tree);
DEFINE_CLEANUP(struct call_tree, call_tree_free)

/* The node that follows in depth-first order, or 0 after the last. Start from 0. */
u32 call_tree_next(const struct call_tree *tree, u32 node);

/* The function of that name with the most total time. The error lists near matches. */
MUST_USE struct error *selection_find_function(const struct selection *selection, const char *name, u32 *function);

/* depth, function, module, self_s, total_s, and the events. */
struct table *query_tree(const struct selection *selection, struct tree_options options);
