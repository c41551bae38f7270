/* Finds the natural loops of a control-flow graph. A jump backwards is often not one: compilers move rare paths away.
 */
#pragma once

#include "base/vec.h"

struct flow_edge {
    u32 from, to;
};
typedef VEC(struct flow_edge) flow_edges;

struct loop_mark {
    u32 depth; /* How many loops hold the node. */
    bool is_header;
};

/* Nodes count from 0, which must lead to every entry. Returns an array by node, for the caller to free. */
struct loop_mark *loops_find(u32 node_count, const flow_edges *edges);
