#include "query/call_graph.h"

#include "query/stacks.h"

struct callee call_graph_callee(const struct call_graph *graph, u32 frame)
{
    const u32 *part = map_find(&graph->parts, frame);
    return (struct callee){frame_function(graph->selection->profile, frame, true), part ? *part : 0};
}

const char *call_graph_name(const struct call_graph *graph, struct callee callee)
{
    const struct profile *profile = graph->selection->profile;
    return callee.part ? profile_text(profile, callee.part) : function_name(profile, callee.function);
}

u64 call_graph_mean(const struct call_graph *graph, u64 calls)
{
    u32 divisor = graph->selection->divisor;
    return max_u64(calls / divisor + (calls % divisor * 2 >= divisor), calls > 0);
}

struct call_graph *call_graph_new(const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    if (!profile->calls.modules.count)
        return NULL;
    struct call_graph *graph = NEW(struct call_graph);
    graph->selection = selection;
    vec_each (part, &profile->calls.parts)
        *map_at(&graph->parts, part->callee) = part->name;
    vec_each (skip, &profile->calls.skips)
        map_at(&graph->callees, call_graph_callee(graph, skip->callee))->skipped = (u32)max_u64(skip->reason, 1);
    vec_each (edge, &profile->calls.edges) {
        if (!selection->threads[edge->thread])
            continue;
        struct callee callee = call_graph_callee(graph, edge->callee);
        struct callee_counts *counts = map_at(&graph->callees, callee);
        counts->calls += edge->calls;
        counts->frame = edge->callee;
        *map_at(&graph->edges, {frame_function(profile, edge->site, true), callee}) += edge->calls;
        *map_at(&graph->inline_edges, {frame_function(profile, edge->site, false), callee}) += edge->calls;
        if (callee.part)
            *map_at(&graph->split, callee.function) = true;
    }
    return graph;
}

void call_graph_free(struct call_graph *graph)
{
    map_free(&graph->parts);
    map_free(&graph->callees);
    map_free(&graph->edges);
    map_free(&graph->inline_edges);
    map_free(&graph->split);
    free(graph);
}

bool call_graph_calls(const struct call_graph *graph, u32 function, u64 *calls)
{
    const struct callee_counts *counts = graph ? map_find(&graph->callees, {function, 0}) : NULL;
    if (!counts || counts->skipped || map_find(&graph->split, function))
        return false;
    *calls = call_graph_mean(graph, counts->calls);
    return true;
}

bool call_graph_edge_calls(const struct call_graph *graph, u32 caller, u32 callee, u64 *calls)
{
    u64 all;
    if (!call_graph_calls(graph, callee, &all))
        return false;
    struct edge_key key = {caller, {callee, 0}};
    const u64 *found =
        graph->selection->filter.no_inline ? map_find(&graph->edges, key) : map_find(&graph->inline_edges, key);
    if (found)
        *calls = call_graph_mean(graph, *found);
    return found;
}
