/* The exact counts of a recording made with --calls, by function and by edge. */
#pragma once

#include "query/selection.h"

/* Counts are of the selection's threads, for the whole of the mean run: filters of time and stacks do not apply. */
struct call_graph;

/* NULL if the recording counted no calls. Borrows the selection. */
struct call_graph *call_graph_new(const struct selection *selection);
void call_graph_free(struct call_graph *graph);
DEFINE_CLEANUP(struct call_graph, call_graph_free)

/*
 * Each returns false where the count is not known, as for a function that was inlined, skipped or not asked for; show
 * that as unavailable, never as 0. `graph` may be NULL. `caller` is the function that a stack shows above `callee`.
 */
bool call_graph_calls(const struct call_graph *graph, u32 function, u64 *calls);
bool call_graph_edge_calls(const struct call_graph *graph, u32 caller, u32 callee, u64 *calls);

/* The rest is for the tables of query/calls.h. */

/* A function, or a piece that the compiler split off it, which has its own name and count. */
struct callee {
    u32 function, part; /* `part` is text, or 0. */
};

struct callee_counts {
    u64 calls;
    u32 frame;   /* Of its entry, or of one of its clones'. */
    u32 skipped; /* enum skip_reason, if any of its code could not be patched. */
};

struct edge_key {
    u32 caller;
    struct callee callee;
};

struct call_graph {
    const struct selection *selection;
    MAP(u32, u32) parts; /* By frame. */
    MAP(struct callee, struct callee_counts) callees;
    MAP(struct edge_key, u64) edges;        /* The caller is the function that holds the call instruction. */
    MAP(struct edge_key, u64) inline_edges; /* The caller is the innermost one that was inlined there. */
    MAP(u32, bool) split;                   /* Functions that have a part that was called. */
};

struct callee call_graph_callee(const struct call_graph *graph, u32 frame);
const char *call_graph_name(const struct call_graph *graph, struct callee callee);

/* A count over all runs as that of the mean run. */
u64 call_graph_mean(const struct call_graph *graph, u64 calls);
