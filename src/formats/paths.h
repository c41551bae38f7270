/* Stacks as a tree with one node for each call, inlined or not. Calls that an export cannot tell apart share a node. */
#pragma once

#include "query/selection.h"

enum path_labels {
    LABEL_NAME, /* The function's name, as a string id. */
    LABEL_LOCATION,
};

struct path_node {
    u64 self, total;
    u32 label;
    u32 parent, first_child, next_sibling; /* Nodes; 0 ends a list. */
    u32 depth;                             /* 0 for the root, 1 for its children. */
};

struct path_key {
    u32 node, other;
};

/* Node 0 is the root. Parents come before their children. */
struct paths {
    const struct selection *selection;
    enum path_labels labels;
    VEC(struct path_node) nodes;
    MAP(struct path_key, u32) by_label, by_stack;
    u32_vec unplaced, locations; /* Room to work in. */
};

struct paths *paths_new(const struct selection *selection, enum path_labels labels);
void paths_free(struct paths *paths);
DEFINE_CLEANUP(struct paths, paths_free)

/* The node of the stack's leaf, with the stack hanging from `top`. It is added if need be. */
u32 paths_add(struct paths *paths, u32 top, u32 stack);

/* Sets each `total` from the nodes' `self`. */
void paths_add_up(struct paths *paths);

/* The node that follows in depth-first order, or 0 after the last. Start from 0. */
u32 paths_next(const struct paths *paths, u32 node);

/* What a flame graph shows: process names, then function names, weighed and in alphabetical order. */
struct paths *paths_of_flames(const struct selection *selection, u32 event);
