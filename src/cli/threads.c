#include "query/threads.h"
#include "cli/reading.h"
#include "formats/table_output.h"

struct settings {
    bool cpus, functions;
    struct table_options table;
    struct reading_options reading;
};

static const struct option_group own_options = {
    "Options",
    OPTIONS({"cpus", 0, NULL, "Show only the histogram of CPUs in use", FIELD(struct settings, cpus)},
            {"functions", 0, NULL, "Show only each function's CPU time by utilisation, and its share of elapsed time",
             FIELD(struct settings, functions)}),
};

static struct error *print_and_free(struct table *table, const struct table_options *options, size_t text_rows)
{
    AUTO(table_free) struct table *owned = table;
    return print_table(owned, options, text_rows);
}

static struct error *run(struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    if (settings->cpus && settings->functions)
        return error_usage("choose one of --cpus and --functions");
    AUTO(reading_close) struct reading reading = {0};
    TRY(reading_open(&reading, invocation->operands, &settings->reading));
    if (settings->cpus)
        return print_and_free(query_cpus_in_use(reading.selection), &settings->table, 0);
    if (settings->functions)
        return print_and_free(query_utilisation(reading.selection), &settings->table, 30);
    TRY(print_and_free(query_threads(reading.selection), &settings->table, 20));
    if (settings->table.format != TABLE_TEXT)
        return NULL;
    const struct table_options as_text = {0};
    putchar('\n');
    TRY(print_and_free(query_cpus_in_bands(reading.selection, 10), &as_text, 0));
    putchar('\n');
    struct table *functions = query_utilisation(reading.selection);
    functions->notes.count = 0;
    functions->cells.count = min_u64(functions->cells.count, 8 * functions->columns.count);
    return print_and_free(functions, &as_text, 0);
}

static const struct command threads = {
    .name = "threads",
    .section = SECTION_READING,
    .summary = "Show what each thread did, and how parallel the program was",
    .description = "Each thread's life is divided into running, runnable and blocked time. As text, a histogram of the "
                   "CPUs in use follows, and then the functions with the largest share of elapsed time, which shows a "
                   "serial bottleneck that CPU time hides.",
    .operands = "[FILE...]",
    .max_operands = ANY_NUMBER,
    .examples = EXAMPLES({"spent threads", "States, timelines and parallelism"},
                         {"spent threads --functions", "Which functions ran while CPUs stood idle"}),
    .groups = READING_GROUPS(own_options),
    SETTINGS(struct settings),
    .run = run,
};
REGISTER(command, threads);
