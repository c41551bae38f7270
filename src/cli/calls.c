#include "query/calls.h"
#include "cli/reading.h"

enum calls_by {
    CALLS_BY_FUNCTION,
    CALLS_BY_EDGE,
    CALLS_BY_THREAD,
};

enum {
    TEXT_ROWS = 30
};

struct settings {
    u32 by;
    const char *function;
    bool critical_path, skipped;
    struct table_options table;
    struct reading_options reading;
};

static struct error *make_table(const struct call_graph *graph, const struct settings *settings, struct table **table)
{
    if (settings->function) {
        u32 function;
        TRY(call_graph_find_function(graph, settings->function, &function));
        *table = query_call_neighbours(graph, function);
    } else if (settings->critical_path) {
        *table = query_critical_path(graph);
    } else if (settings->skipped) {
        *table = query_skipped_calls(graph);
    } else if (settings->by == CALLS_BY_EDGE) {
        *table = query_call_edges(graph);
    } else {
        *table = settings->by == CALLS_BY_THREAD ? query_calls_by_thread(graph) : query_calls(graph);
    }
    return NULL;
}

static struct error *run(struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    if ((settings->by != CALLS_BY_FUNCTION) + !!settings->function + settings->critical_path + settings->skipped > 1)
        return error_usage("--by, --function, --critical-path and --skipped are different tables; choose one");
    AUTO(reading_close) struct reading reading = {0};
    TRY(reading_open(&reading, invocation->operands, &settings->reading));
    AUTO(call_graph_free) struct call_graph *graph = NULL;
    TRY(call_graph_require(reading.selection, &graph));
    AUTO(table_free) struct table *table = NULL;
    TRY(make_table(graph, settings, &table));
    return print_table(table, &settings->table, settings->function || settings->critical_path ? 0 : TEXT_ROWS);
}

static const struct option_group own_options = {
    "Options",
    OPTIONS(
        {"by", 0, "KEY", "Give a row to each", FIELD(struct settings, by),
         .choices = CHOICES("function", "edge", "thread")},
        {"function", 'f', "FUNCTION", "Show its callers and its callees", FIELD(struct settings, function)},
        {"critical-path", 0, NULL, "Follow the costliest callee from the root", FIELD(struct settings, critical_path)},
        {"skipped", 0, NULL, "List the functions that could not be patched, and why", FIELD(struct settings, skipped)}),
};

static const struct command calls = {
    .name = "calls",
    .section = SECTION_READING,
    .summary = "Show how often each function was called, and by whom",
    .description = "Reads a recording made with --calls. Counts are exact. Self and total time come from samples, "
                   "without the probes' own; inlined code stays with the function that holds it.\n"
                   "With --timed, each function also has the mean, least, 99th percentile and greatest elapsed time "
                   "of its calls.",
    .operands = "[FILE...]",
    .max_operands = ANY_NUMBER,
    .examples = EXAMPLES({"spent --calls ./app && spent calls", "The most called functions"},
                         {"spent calls --sort total_s", "The costliest ones, with their time per call"},
                         {"spent calls --function parse", "Who calls parse, and what it calls"},
                         {"spent calls --by edge --format csv", "The whole call graph"}),
    .groups = GROUPS({&own_options, 0}, {&table_option_group, offsetof(struct settings, table)},
                     {&filter_option_group, offsetof(struct settings, reading)}),
    SETTINGS(struct settings),
    .run = run,
};
REGISTER(command, calls);
