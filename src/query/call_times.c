#include "query/call_times.h"

#include "query/functions.h"

/* What the probes call, and what interrupts them, is theirs too. */
static void take_out_probes(struct call_times *times, const struct profile *profile)
{
    struct call_node *nodes = times->tree->nodes.items;
    size_t count = times->tree->nodes.count;
    AUTO(free) bool *within = NEW_ARRAY(bool, count);
    for (size_t node = 1; node < count; node++)
        within[node] = within[nodes[node].parent] || function_is_probes(profile, nodes[node].function);
    AUTO(free) u64 *taken = NEW_ARRAY(u64, count);
    for (size_t node = count; node-- > 0;) {
        if (within[node]) {
            taken[node] = nodes[node].total;
            nodes[node].self = 0;
        }
        nodes[node].total -= taken[node];
        if (node)
            taken[nodes[node].parent] += taken[node];
    }
    times->whole = nodes[0].total;
    times->probes = taken[0];
}

static void add_up(struct call_times *times, const struct profile *profile)
{
    const struct call_node *nodes = times->tree->nodes.items;
    /* How often each function and each edge is on the path to the present node. */
    AUTO(free) u32 *open_functions = NEW_ARRAY(u32, profile->functions.count);
    AUTO(map_free) MAP(struct function_pair, u32) open_edges = {0};
    for (u32 at = 0, next; (next = call_tree_next(times->tree, at)); at = next) {
        const struct call_node *node = &nodes[next];
        for (; at != node->parent; at = nodes[at].parent) {
            open_functions[nodes[at].function]--;
            --*map_at(&open_edges, {nodes[nodes[at].parent].function, nodes[at].function});
        }
        struct function_pair pair = {nodes[at].function, node->function};
        struct sampled_time *function = &times->functions[node->function], *edge = map_at(&times->edges, pair);
        function->self += node->self;
        edge->self += node->self;
        if (!open_functions[node->function]++)
            function->total += node->total;
        if (!(*map_at(&open_edges, pair))++)
            edge->total += node->total;
    }
}

struct call_times *call_times_new(const struct selection *selection)
{
    struct selection physical = *selection;
    physical.filter.no_inline = true;
    struct call_times *times = NEW(struct call_times);
    times->tree = call_tree_new(&physical, (struct tree_options){0});
    times->functions = NEW_ARRAY(struct sampled_time, selection->profile->functions.count);
    take_out_probes(times, selection->profile);
    add_up(times, selection->profile);
    return times;
}

void call_times_free(struct call_times *times)
{
    call_tree_free(times->tree);
    free(times->functions);
    map_free(&times->edges);
    free(times);
}

static int compare_longest_first(const void *left, const void *right)
{
    return COMPARE(((const struct call_duration *)right)->ns, ((const struct call_duration *)left)->ns);
}

static void find_p99(const struct call_graph *graph, measured_times *times)
{
    const struct call_tables *tables = &graph->selection->profile->calls;
    AUTO(vec_free) VEC(struct call_duration) durations = {0};
    vec_append(&durations, tables->durations.items, tables->durations.count);
    vec_sort(&durations, compare_longest_first);
    AUTO(map_free) MAP(struct callee, u64) longer = {0};
    vec_each (duration, &durations) {
        const struct call_timing *timing = &tables->timings.items[duration->timing];
        struct callee callee = call_graph_callee(graph, timing->callee);
        struct measured_time *time = map_find(times, callee);
        if (!time || !graph->selection->threads[timing->thread])
            continue;
        u64 *seen = map_at(&longer, callee);
        if (*seen <= time->calls / 100)
            time->p99 = min_u64(max_u64(duration->ns, time->min), time->max);
        *seen += duration->calls;
    }
}

measured_times call_times_measured(const struct call_graph *graph)
{
    measured_times times = {0};
    vec_each (timing, &graph->selection->profile->calls.timings) {
        if (!timing->calls || !graph->selection->threads[timing->thread])
            continue;
        struct measured_time *time = map_at(&times, call_graph_callee(graph, timing->callee));
        time->min = time->calls ? min_u64(time->min, timing->min_ns) : timing->min_ns;
        time->max = max_u64(time->max, timing->max_ns);
        time->calls += timing->calls;
        time->total += timing->total_ns;
    }
    find_p99(graph, &times);
    return times;
}
