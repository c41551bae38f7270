/* The summary's sentence about calls. */
#include "base/figure.h"
#include "base/registry.h"
#include "query/call_graph.h"
#include "query/summary.h"

static void add_findings(const struct selection *selection, struct summary *summary)
{
    AUTO(call_graph_free) struct call_graph *graph = call_graph_new(selection);
    if (!graph)
        return;
    u64 total = 0, most = 0;
    struct callee callee = {0};
    map_each (slot, &graph->callees) {
        if (slot->value.skipped)
            continue;
        total += slot->value.calls;
        if (slot->value.calls > most) {
            most = slot->value.calls;
            callee = slot->key;
        }
    }
    if (!total)
        return;
    total = call_graph_mean(graph, total);
    summary_add(summary, FINDING_CALLS, callee.function, "calls", "Counted %s call%s; the most, %s, went to %s.",
                figure_count((i64)total).text, total == 1 ? "" : "s",
                figure_count((i64)call_graph_mean(graph, most)).text, call_graph_name(graph, callee));
}

static const struct summary_part calls_summary = {add_findings};
REGISTER(summary_part, calls_summary);
