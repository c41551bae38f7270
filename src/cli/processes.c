#include "query/processes.h"
#include "cli/reading.h"
#include "formats/table_output.h"

struct settings {
    bool tree;
    struct table_options table;
    struct reading_options reading;
};

static const struct option_group own_options = {
    "Options",
    OPTIONS({"tree", 0, NULL, "Put each under its parent, in order of start", FIELD(struct settings, tree)}),
};

static struct error *run(struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    AUTO(reading_close) struct reading reading = {0};
    TRY(reading_open(&reading, invocation->operands, &settings->reading));
    AUTO(table_free)
    struct table *table =
        (settings->table.format == TABLE_TEXT ? query_commands : query_processes)(reading.selection, settings->tree);
    return print_table(table, &settings->table, settings->tree ? 0 : 30);
}

static const struct command processes = {
    .name = "processes",
    .section = SECTION_READING,
    .summary = "List processes, with their commands and times",
    .description = "Self time is a process's own CPU time, and total time includes its descendants'. An exec starts a "
                   "new row, except that text leaves out the moment between a fork and its exec.",
    .operands = "[FILE...]",
    .max_operands = ANY_NUMBER,
    .examples = EXAMPLES({"spent processes --sort elapsed_s", "The longest steps of a build"},
                         {"spent processes --tree", "Who started what"}),
    .groups = READING_GROUPS(own_options),
    SETTINGS(struct settings),
    .run = run,
};
REGISTER(command, processes);
