/* Tables of exact call counts, beside sampled time. To look up one count, see query/call_graph.h. */
#pragma once

#include "query/call_graph.h"
#include "query/table.h"

/* Like call_graph_new(), but says why a recording has no counts. */
MUST_USE struct error *call_graph_require(const struct selection *selection, struct call_graph **graph);

/*
 * function, module, calls, self_s, total_s, per_call_s; and if calls were timed, timed_calls, mean_s, min_s, p99_s and
 * max_s; then address. The most called is first. Functions that were skipped have no row.
 */
struct table *query_calls(const struct call_graph *graph);

/* caller, callee, caller_module, callee_module, calls, total_s. */
struct table *query_call_edges(const struct call_graph *graph);

/* pid, tid, thread, function, module, calls. */
struct table *query_calls_by_thread(const struct call_graph *graph);

/* relation ("caller", "self" or "callee"), function, module, calls, self_s, total_s: as gprof shows one function. */
struct table *query_call_neighbours(const struct call_graph *graph, u32 function);

/* depth, function, module, calls, self_s, total_s: from the root, each function's costliest callee. */
struct table *query_critical_path(const struct call_graph *graph);

/* function, module, reason, self_s, total_s. */
struct table *query_skipped_calls(const struct call_graph *graph);

/* The most called function of that name, or else the sampled one. */
MUST_USE struct error *call_graph_find_function(const struct call_graph *graph, const char *name, u32 *function);
