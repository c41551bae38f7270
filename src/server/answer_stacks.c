/* The flame graph and call tree, and one function's callers and callees. */
#include <inttypes.h>

#include "query/call_graph.h"
#include "query/flame.h"
#include "query/report.h"
#include "server/encode.h"

#define MAX_RESOLUTION 100000
#define MAX_NEIGHBOURS 100
#define LEAST_NEIGHBOUR_SHARE 1e-4

/* A node is an array, and functions are listed once, as there are thousands of each. */
static json_t *encode_flame(const struct analysis *analysis, const struct flame *flame)
{
    json_t *nodes = json_array();
    json_t *functions = json_array();
    AUTO(map_free) MAP(u32, size_t) places = {0};
    vec_each (node, &flame->nodes) {
        size_t *place = map_at(&places, node->function);
        if (!*place) {
            json_array_append_new(functions, encode_function(analysis, node->function));
            *place = json_array_size(functions);
        }
        json_array_append_new(nodes, json_pack("[oIIIII]", json_sprintf("%" PRIu64, node->key), WHOLE(node->depth),
                                               WHOLE(*place - 1), WHOLE(node->self), WHOLE(node->total),
                                               WHOLE(node->other_total)));
    }
    return json_pack("{so so sI}", "nodes", nodes, "functions", functions, "root", WHOLE(flame->root));
}

static struct error *answer_flame(const struct request *request, json_t **answer)
{
    struct flame_options options = {.tree.inverted = *request_text(request, "inverted")};
    u64 resolution = 0;
    TRY(request_number(request, "root", UINT64_MAX, &options.root));
    TRY(request_number(request, "resolution", MAX_RESOLUTION, &resolution));
    options.resolution = (u32)max_u64(resolution, 1);

    AUTO(selection_free) struct selection *other = NULL;
    if (*request_text(request, "compare"))
        TRY(request_other_selection(request, &other));
    AUTO(flame_free) struct flame *flame = query_flame(request->selection, other, options);
    *answer = encode_flame(request->analysis, flame);
    return NULL;
}

/* Null where the count is not known. */
static json_t *encode_calls(const struct call_graph *graph, u32 caller, u32 callee)
{
    u64 calls = 0;
    bool known =
        caller ? call_graph_edge_calls(graph, caller, callee, &calls) : call_graph_calls(graph, callee, &calls);
    return known ? json_integer(WHOLE(calls)) : json_null();
}

static json_t *encode_neighbours(const struct analysis *analysis, const struct call_graph *graph,
                                 const struct call_tree *tree, bool inverted)
{
    const struct call_node *nodes = tree->nodes.items;
    json_t *list = json_array();
    for (u32 node = nodes[nodes[0].first_child].first_child; node && json_array_size(list) < MAX_NEIGHBOURS;
         node = nodes[node].next_sibling) {
        u32 own = nodes[nodes[node].parent].function, other = nodes[node].function;
        json_array_append_new(list,
                              json_pack("{so sI so}", "function", encode_function(analysis, other), "total",
                                        WHOLE(nodes[node].total), "calls",
                                        inverted ? encode_calls(graph, other, own) : encode_calls(graph, own, other)));
    }
    return list;
}

static struct error *answer_function(const struct request *request, json_t **answer)
{
    struct tree_options options = {.least_share = LEAST_NEIGHBOUR_SHARE};
    TRY(request_function(request, &options.from));
    if (!options.from) {
        *answer = json_null();
        return NULL;
    }
    AUTO(free) struct amount *by_stack = selection_by_stack(request->selection, 0);
    AUTO(call_tree_free) struct call_tree *callees = call_tree_of_stacks(request->selection, by_stack, options);
    options.inverted = true;
    AUTO(call_tree_free) struct call_tree *callers = call_tree_of_stacks(request->selection, by_stack, options);

    const struct analysis *analysis = request->analysis;
    const struct function *function = &request->profile->functions.items[options.from];
    AUTO(free) struct function_amount *amounts = stacks_by_function(request->selection, by_stack);
    AUTO(call_graph_free) struct call_graph *graph = call_graph_new(request->selection);
    *answer = json_pack("{so so sI sI sI sI so so so}", "function", encode_function(analysis, options.from), "file",
                        encode_string(request->profile, function->file), "line", WHOLE(function->line), "self",
                        WHOLE(amounts[options.from].self), "total", WHOLE(amounts[options.from].total), "whole",
                        WHOLE(amounts[0].total), "calls", encode_calls(graph, 0, options.from), "callers",
                        encode_neighbours(analysis, graph, callers, true), "callees",
                        encode_neighbours(analysis, graph, callees, false));
    return NULL;
}

ENDPOINT(flame, json);
ENDPOINT(function, json);
