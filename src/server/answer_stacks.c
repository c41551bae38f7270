/* The flame graph and call tree, and one function's callers and callees. */
#include <inttypes.h>

#include "query/call_graph.h"
#include "query/flame.h"
#include "query/neighbours.h"
#include "server/encode.h"

#define MAX_RESOLUTION 100000
#define MAX_NEIGHBOURS 100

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
                                 const struct neighbours *found, bool callers)
{
    const ranked_vec *others = callers ? &found->callers : &found->callees;
    json_t *list = json_array();
    for (size_t at = 0; at < min_u64(others->count, MAX_NEIGHBOURS); at++) {
        struct ranked other = others->items[at];
        json_t *calls =
            callers ? encode_calls(graph, other.id, found->function) : encode_calls(graph, found->function, other.id);
        json_array_append_new(list, json_pack("{so sI so}", "function", encode_function(analysis, other.id), "total",
                                              WHOLE(other.weight), "calls", calls));
    }
    return list;
}

/* Without `function`, the hottest. */
static struct error *answer_function(const struct request *request, json_t **answer)
{
    const struct analysis *analysis = request->analysis;
    u32 asked = 0;
    TRY(request_function(request, "function", &asked));
    AUTO(neighbours_release) struct neighbours found = neighbours_of(request->selection, asked);
    *answer = json_null();
    if (!found.function)
        return NULL;

    const struct function *function = &request->profile->functions.items[found.function];
    AUTO(call_graph_free) struct call_graph *graph = call_graph_new(request->selection);
    *answer =
        json_pack("{so so sI sI sI sI so so so}", "function", encode_function(analysis, found.function), "file",
                  encode_string(request->profile, function->file), "line", WHOLE(function->line), "self",
                  WHOLE(found.self), "total", WHOLE(found.total), "whole", WHOLE(found.whole), "calls",
                  encode_calls(graph, 0, found.function), "callers", encode_neighbours(analysis, graph, &found, true),
                  "callees", encode_neighbours(analysis, graph, &found, false));
    return NULL;
}

ENDPOINT(flame, json);
ENDPOINT(function, json);
