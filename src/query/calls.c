#include "query/calls.h"

#include "base/figure.h"
#include "query/call_times.h"
#include "query/stacks.h"

enum {
    PATH_LEAST_PERCENT = 1
};

/* One line of any of the tables. */
struct line {
    const char *name; /* Of `key.callee`. */
    struct edge_key key;
    u32 thread;
    u64 calls;
    bool counted;
    struct sampled_time time;
};

typedef VEC(struct line) line_vec;

struct error *call_graph_require(const struct selection *selection, struct call_graph **graph)
{
    const struct profile *profile = selection->profile;
    if ((*graph = call_graph_new(selection)))
        return NULL;
    if (!(selection->analysis->run_flags & RUN_CALLS))
        return error_new("this recording has no call counts; record it with `spent --calls PROGRAM`");
    vec_each (note, &profile->notes) {
        const char *text = profile_text(profile, note->text);
        if (strncmp(text, "--calls", strlen("--calls")) == 0)
            return error_new("no calls were counted. %.*s", (int)strlen(text) - 1, text);
    }
    return error_new("no calls were counted: the program ended before any of it was patched");
}

struct error *call_graph_find_function(const struct call_graph *graph, const char *name, u32 *function)
{
    u64 most = 0;
    *function = 0;
    map_each (slot, &graph->callees) {
        if (slot->value.calls >= most && function_is_named(graph->selection->profile, slot->key.function, name)) {
            most = slot->value.calls;
            *function = slot->key.function;
        }
    }
    map_each (slot, &graph->edges)
        if (!*function && function_is_named(graph->selection->profile, slot->key.caller, name))
            *function = slot->key.caller;
    return *function ? NULL : selection_find_function(graph->selection, name, function);
}

/* Lines */

static struct line line_new(const struct call_graph *graph, struct edge_key key)
{
    return (struct line){.name = call_graph_name(graph, key.callee), .key = key};
}

static bool is_skipped(const struct call_graph *graph, struct callee callee)
{
    const struct callee_counts *counts = map_find(&graph->callees, callee);
    return counts && counts->skipped;
}

static bool is_shown(const struct call_graph *graph, struct callee callee)
{
    const struct selection *selection = graph->selection;
    const char *module = selection->filter.module;
    return !is_skipped(graph, callee) &&
           (!module || strstr(function_module_name(selection->profile, callee.function), module));
}

static void set_calls(const struct call_graph *graph, struct line *line, u64 calls)
{
    line->counted = calls && !is_skipped(graph, line->key.callee);
    line->calls = line->counted ? call_graph_mean(graph, calls) : 0;
}

static struct line edge_line(const struct call_graph *graph, const struct call_times *times, struct edge_key key)
{
    struct line line = line_new(graph, key);
    const u64 *calls = map_find(&graph->edges, key);
    const struct sampled_time *time = map_find(&times->edges, {key.caller, key.callee.function});
    set_calls(graph, &line, calls ? *calls : 0);
    line.time = time ? *time : (struct sampled_time){0};
    return line;
}

static struct line function_line(const struct call_graph *graph, const struct call_times *times, struct callee callee)
{
    struct line line = line_new(graph, (struct edge_key){0, callee});
    const struct callee_counts *counts = map_find(&graph->callees, callee);
    set_calls(graph, &line, counts ? counts->calls : 0);
    line.time = times->functions[callee.function];
    return line;
}

/* Samples do not tell a part from its function, which gets the time if it has a line of its own. */
static bool has_time(const struct call_graph *graph, struct callee callee)
{
    return !callee.part || !map_find(&graph->callees, {callee.function, 0});
}

static int compare_identities(const struct line *a, const struct line *b)
{
    int order = strcmp(a->name, b->name);
    return order ? order : COMPARE(a->thread, b->thread) ?: memcmp(&a->key, &b->key, sizeof a->key);
}

static int compare_calls(const void *left, const void *right)
{
    const struct line *a = left, *b = right;
    return COMPARE(b->calls, a->calls) ?: COMPARE(b->time.total, a->time.total) ?: compare_identities(a, b);
}

static int compare_totals(const void *left, const void *right)
{
    const struct line *a = left, *b = right;
    return COMPARE(b->time.total, a->time.total) ?: compare_calls(a, b);
}

/* Cells */

#define FUNCTION_COLUMNS                              \
    {"function", COLUMN_FUNCTION, "Function", false}, \
    {                                                 \
        "module", COLUMN_TEXT, "Module", false        \
    }
#define CALLS_COLUMN                          \
    {                                         \
        "calls", COLUMN_COUNT, "Calls", false \
    }
#define TIME_COLUMNS                             \
    {"self_s", COLUMN_SECONDS, "Self", false},   \
    {                                            \
        "total_s", COLUMN_SECONDS, "Total", true \
    }
#define ADD_COLUMNS(table, ...)                                           \
    vec_append(&(table)->columns, ((const struct column[]){__VA_ARGS__}), \
               COUNT_OF(((const struct column[]){__VA_ARGS__})))

static void add_if(struct table *table, bool available, u64 value)
{
    if (available)
        table_add_integer(table, (i64)value);
    else
        table_add_unavailable(table);
}

static void add_function(struct table *table, const struct call_graph *graph, const char *name, u32 function)
{
    vec_push(&table->functions, function);
    table_add_text(table, name);
    table_add_text(table, function_module_name(graph->selection->profile, function));
}

static void add_calls_and_time(struct table *table, const struct call_graph *graph, const struct line *line)
{
    add_if(table, line->counted, line->calls);
    add_if(table, has_time(graph, line->key.callee), line->time.self);
    add_if(table, has_time(graph, line->key.callee), line->time.total);
}

/* Whether samples were filtered in a way that counts cannot be. */
static bool is_partial(const struct selection *selection)
{
    return selection->stacks || selection->from || selection->to != UINT64_MAX || selection->filter.holding;
}

static u64 rounded_ratio(u64 total, u64 count)
{
    return count ? (total + count / 2) / count : 0;
}

/* With no sample, the time is not 0 but too small to see. */
static void add_per_call(struct table *table, const struct call_graph *graph, const struct line *line)
{
    bool known =
        line->counted && line->time.total && has_time(graph, line->key.callee) && !is_partial(graph->selection);
    add_if(table, known, rounded_ratio(line->time.total, line->calls));
}

static void add_measured(struct table *table, const struct call_graph *graph, const struct measured_time *found)
{
    struct measured_time time = found ? *found : (struct measured_time){0};
    table_add_integer(table, (i64)call_graph_mean(graph, time.calls));
    add_if(table, found, min_u64(max_u64(rounded_ratio(time.total, time.calls), time.min), time.max));
    add_if(table, found, time.min);
    add_if(table, found, time.p99);
    add_if(table, found, time.max);
}

/* Notes */

#define COUNT(count) figure_count((i64)(count)).text
#define NOTE(table, ...) vec_push(&(table)->notes, table_keep(table, __VA_ARGS__))

static struct table *calls_table_new(const struct call_graph *graph, const struct call_times *times)
{
    struct table *table = table_new();
    table->whole = times ? (i64)times->whole : 0;
    if (is_partial(graph->selection))
        NOTE(table, "Calls are counted for whole threads, so only the times are filtered.");
    return table;
}

static line_vec skipped_lines(const struct call_graph *graph, const struct call_times *times)
{
    line_vec lines = {0};
    map_each (slot, &graph->callees)
        if (slot->value.skipped)
            vec_push(&lines, function_line(graph, times, slot->key));
    vec_sort(&lines, compare_totals);
    return lines;
}

static u64 patched_count(const struct profile *profile)
{
    AUTO(map_free) MAP(u32, u32) by_module = {0};
    vec_each (module, &profile->calls.modules)
        *map_at(&by_module, module->module) = module->patched;
    u64 patched = 0;
    map_each (slot, &by_module)
        patched += slot->value;
    return patched;
}

static void note_coverage(struct table *table, const struct call_graph *graph, const struct call_times *times)
{
    AUTO(vec_free) line_vec skipped = skipped_lines(graph, times);
    const struct line *busiest = NULL;
    vec_each (line, &skipped)
        if (line->time.self > (busiest ? busiest->time.self : 0))
            busiest = line;
    u64 patched = patched_count(graph->selection->profile);
    if (busiest)
        NOTE(table, "Patched %s of %s functions, but not %s; `spent calls --skipped` says why.", COUNT(patched),
             COUNT(patched + skipped.count), busiest->name);
    else if (skipped.count)
        NOTE(table, "Patched %s of %s functions; `spent calls --skipped` lists the others.", COUNT(patched),
             COUNT(patched + skipped.count));
    if (times->probes)
        NOTE(table, "Self and total leave out the probes' own time, which was %s of all.",
             figure_share((double)times->probes / (double)(times->whole + times->probes)).text);
}

static void note_recording(struct table *table, const struct profile *profile)
{
    vec_each (note, &profile->notes) {
        const char *text = profile_text(profile, note->text);
        if (strncmp(text, "--calls", strlen("--calls")) == 0 || strncmp(text, "--timed", strlen("--timed")) == 0)
            vec_push(&table->notes, text);
    }
}

/* Tables */

struct table *query_calls(const struct call_graph *graph)
{
    AUTO(call_times_free) struct call_times *times = call_times_new(graph->selection);
    AUTO(vec_free) line_vec lines = {0};
    map_each (slot, &graph->callees)
        if (is_shown(graph, slot->key))
            vec_push(&lines, function_line(graph, times, slot->key));
    vec_sort(&lines, compare_calls);

    bool timed = graph->selection->analysis->run_flags & RUN_TIMED;
    AUTO(map_free) measured_times measured = call_times_measured(graph);
    struct table *table = calls_table_new(graph, times);
    ADD_COLUMNS(table, FUNCTION_COLUMNS, CALLS_COLUMN, TIME_COLUMNS,
                {"per_call_s", COLUMN_SECONDS, timed ? NULL : "Per call", false});
    if (timed)
        ADD_COLUMNS(table, {"timed_calls", COLUMN_COUNT, NULL, false}, {"mean_s", COLUMN_SECONDS, "Mean", false},
                    {"min_s", COLUMN_SECONDS, "Min", false}, {"p99_s", COLUMN_SECONDS, "p99", false},
                    {"max_s", COLUMN_SECONDS, "Max", false});
    ADD_COLUMNS(table, {"address", COLUMN_ADDRESS, NULL, false});
    u64 untimed = 0;
    vec_each (line, &lines) {
        add_function(table, graph, line->name, line->key.callee.function);
        add_calls_and_time(table, graph, line);
        add_per_call(table, graph, line);
        const struct measured_time *time = map_find(&measured, line->key.callee);
        if (timed)
            add_measured(table, graph, time);
        u32 entry = map_find(&graph->callees, line->key.callee)->frame;
        table_add_integer(table, (i64)graph->selection->profile->frames.items[entry].address);
        untimed += excess(line->calls, call_graph_mean(graph, time ? time->calls : 0));
    }
    note_coverage(table, graph, times);
    if (timed && untimed)
        NOTE(table, "%s of these calls %s no time, as when one throws, jumps out or never returns.", COUNT(untimed),
             untimed == 1 ? "has" : "have");
    note_recording(table, graph->selection->profile);
    return table;
}

struct table *query_call_edges(const struct call_graph *graph)
{
    const struct profile *profile = graph->selection->profile;
    AUTO(call_times_free) struct call_times *times = call_times_new(graph->selection);
    AUTO(vec_free) line_vec lines = {0};
    map_each (slot, &graph->edges)
        if (is_shown(graph, slot->key.callee))
            vec_push(&lines, edge_line(graph, times, slot->key));
    vec_sort(&lines, compare_calls);

    struct table *table = calls_table_new(graph, times);
    ADD_COLUMNS(table, {"caller", COLUMN_FUNCTION, "Caller", false}, {"callee", COLUMN_FUNCTION, "Callee", false},
                CALLS_COLUMN, {"total_s", COLUMN_SECONDS, "Total", true}, {"caller_module", COLUMN_TEXT, NULL, false},
                {"callee_module", COLUMN_TEXT, NULL, false});
    vec_each (line, &lines) {
        vec_push(&table->functions, line->key.callee.function);
        table_add_text(table, function_name(profile, line->key.caller));
        table_add_text(table, line->name);
        table_add_integer(table, (i64)line->calls);
        add_if(table, has_time(graph, line->key.callee), line->time.total);
        table_add_text(table, function_module_name(profile, line->key.caller));
        table_add_text(table, function_module_name(profile, line->key.callee.function));
    }
    note_recording(table, profile);
    return table;
}

static line_vec thread_lines(const struct call_graph *graph)
{
    struct thread_callee {
        u32 thread;
        struct callee callee;
    };
    AUTO(map_free) MAP(struct thread_callee, u64) counts = {0};
    vec_each (edge, &graph->selection->profile->calls.edges)
        if (graph->selection->threads[edge->thread])
            *map_at(&counts, {edge->thread, call_graph_callee(graph, edge->callee)}) += edge->calls;
    line_vec lines = {0};
    map_each (slot, &counts) {
        struct line line = line_new(graph, (struct edge_key){0, slot->key.callee});
        line.thread = slot->key.thread;
        line.calls = slot->value;
        if (is_shown(graph, slot->key.callee))
            vec_push(&lines, line);
    }
    vec_sort(&lines, compare_calls);
    return lines;
}

struct table *query_calls_by_thread(const struct call_graph *graph)
{
    const struct profile *profile = graph->selection->profile;
    AUTO(vec_free) line_vec lines = thread_lines(graph);
    struct table *table = calls_table_new(graph, NULL);
    ADD_COLUMNS(table, {"pid", COLUMN_ID, "PID", false}, {"tid", COLUMN_ID, "TID", false},
                {"thread", COLUMN_TEXT, "Thread", false}, FUNCTION_COLUMNS, CALLS_COLUMN);
    vec_each (line, &lines) {
        const struct thread *thread = &profile->threads.items[line->thread];
        table_add_integer(table, thread_process(profile, line->thread)->pid);
        table_add_integer(table, thread->tid);
        table_add_text(table, profile_text(profile, thread->name));
        add_function(table, graph, line->name, line->key.callee.function);
        table_add_integer(table, (i64)line->calls);
    }
    return table;
}

/* The edges into a function or out of it: those that were counted, and those that only samples show. */
static line_vec neighbour_lines(const struct call_graph *graph, const struct call_times *times, u32 function,
                                bool callers)
{
    line_vec lines = {0};
    map_each (slot, &graph->edges)
        if ((callers ? slot->key.callee.function : slot->key.caller) == function)
            vec_push(&lines, edge_line(graph, times, slot->key));
    map_each (slot, &times->edges) {
        struct edge_key key = {slot->key.caller, {slot->key.callee, 0}};
        if ((callers ? key.callee.function : key.caller) == function && key.caller && slot->value.total &&
            !map_find(&graph->edges, key))
            vec_push(&lines, edge_line(graph, times, key));
    }
    vec_sort(&lines, compare_totals);
    return lines;
}

struct table *query_call_neighbours(const struct call_graph *graph, u32 function)
{
    const struct profile *profile = graph->selection->profile;
    AUTO(call_times_free) struct call_times *times = call_times_new(graph->selection);
    AUTO(vec_free) line_vec callers = neighbour_lines(graph, times, function, true);
    AUTO(vec_free) line_vec callees = neighbour_lines(graph, times, function, false);
    struct line own = function_line(graph, times, (struct callee){function, 0});

    struct table *table = calls_table_new(graph, times);
    table->whole = (i64)own.time.total;
    ADD_COLUMNS(table, {"relation", COLUMN_TEXT, "Relation", false}, FUNCTION_COLUMNS, CALLS_COLUMN, TIME_COLUMNS);
    /* The heaviest of each lie next to the function. */
    for (size_t i = callers.count; i-- > 0;) {
        u32 caller = callers.items[i].key.caller;
        table_add_text(table, "caller");
        add_function(table, graph, function_name(profile, caller), caller);
        add_calls_and_time(table, graph, &callers.items[i]);
    }
    table_add_text(table, "self");
    add_function(table, graph, own.name, function);
    add_calls_and_time(table, graph, &own);
    vec_each (line, &callees) {
        table_add_text(table, "callee");
        add_function(table, graph, line->name, line->key.callee.function);
        add_calls_and_time(table, graph, line);
    }
    NOTE(table, "A caller's line has the calls that it made of %s, and the time that they took.", own.name);
    return table;
}

static u32 costliest_child(const struct call_times *times, u32 node)
{
    const struct call_node *nodes = times->tree->nodes.items;
    u32 best = 0;
    for (u32 child = nodes[node].first_child; child; child = nodes[child].next_sibling)
        if (!best || nodes[child].total > nodes[best].total)
            best = child;
    return nodes[best].total > times->whole / 100 * PATH_LEAST_PERCENT ? best : 0;
}

struct table *query_critical_path(const struct call_graph *graph)
{
    AUTO(call_times_free) struct call_times *times = call_times_new(graph->selection);
    const struct call_node *nodes = times->tree->nodes.items;
    struct table *table = calls_table_new(graph, times);
    ADD_COLUMNS(table, {"depth", COLUMN_ID, "Depth", false}, FUNCTION_COLUMNS, CALLS_COLUMN, TIME_COLUMNS);
    for (u32 node = 0; (node = costliest_child(times, node));) {
        u32 caller = nodes[nodes[node].parent].function, function = nodes[node].function;
        if (caller == function)
            continue;
        struct line line = edge_line(graph, times, (struct edge_key){caller, {function, 0}});
        line.time = (struct sampled_time){nodes[node].self, nodes[node].total};
        table_add_integer(table, nodes[node].depth);
        add_function(table, graph, line.name, function);
        add_calls_and_time(table, graph, &line);
    }
    NOTE(table, "Times are those of this path. Calls are all those from the function above, by any path.");
    return table;
}

struct table *query_skipped_calls(const struct call_graph *graph)
{
    AUTO(call_times_free) struct call_times *times = call_times_new(graph->selection);
    AUTO(vec_free) line_vec lines = skipped_lines(graph, times);
    struct table *table = calls_table_new(graph, times);
    ADD_COLUMNS(table, FUNCTION_COLUMNS, {"reason", COLUMN_TEXT, "Reason", false}, TIME_COLUMNS);
    vec_each (line, &lines) {
        add_function(table, graph, line->name, line->key.callee.function);
        table_add_text(table, skip_reason_text(map_find(&graph->callees, line->key.callee)->skipped));
        table_add_integer(table, (i64)line->time.self);
        table_add_integer(table, (i64)line->time.total);
    }
    u64 patched = patched_count(graph->selection->profile);
    NOTE(table, "Patched %s of %s functions.", COUNT(patched), COUNT(patched + lines.count));
    return table;
}
