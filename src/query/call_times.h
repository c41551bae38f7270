/* The times that go beside call counts. Inlined code stays with the function that holds it, as its calls do. */
#pragma once

#include "query/call_graph.h"
#include "query/tree.h"

struct sampled_time {
    u64 self, total; /* Without the probes. `total` counts a stack once, however deep the recursion. */
};

struct function_pair {
    u32 caller, callee;
};

/* Sampled time. */
struct call_times {
    struct call_tree *tree;         /* Its totals too leave the probes out. */
    struct sampled_time *functions; /* By function. */
    MAP(struct function_pair, struct sampled_time) edges;
    u64 whole, probes; /* `whole` does not include `probes`. */
};

struct call_times *call_times_new(const struct selection *selection);
void call_times_free(struct call_times *times);
DEFINE_CLEANUP(struct call_times, call_times_free)

/* What --timed measured, over all runs. */
struct measured_time {
    u64 calls, total, min, max, p99;
};

typedef MAP(struct callee, struct measured_time) measured_times;

/* The caller frees the map. */
measured_times call_times_measured(const struct call_graph *graph);
