/* The part of a call tree that a screen can show. */
#pragma once

#include "query/tree.h"

/*
 * A node's key is a hash of the names on its path. It is short at any depth, and means the same path under another
 * filter or in another recording.
 */
struct flame_node {
    u64 key;
    u64 self, total;
    u64 other_total; /* The same path's total in the recording that this one is compared with. */
    u32 function;
    u32 depth; /* The whole has depth 0, key 0 and no function. */
};

struct flame_options {
    struct tree_options tree; /* Its `least_share` is not used. */
    u64 root;                 /* The key of the node to open. The whole, if the selection has no such node. */
    u32 resolution;           /* Nodes under the root with less than 1/resolution of its time are left out. */
};

/* The path from the whole to the root, then the nodes under the root: depth first, and the heaviest first. */
struct flame {
    VEC(struct flame_node) nodes;
    u32 root; /* The index of the root, which is also its depth. */
};

/* `other` is the selection to compare with, or NULL. */
struct flame *query_flame(const struct selection *selection, const struct selection *other,
                          struct flame_options options);
void flame_free(struct flame *flame);
DEFINE_CLEANUP(struct flame, flame_free)
