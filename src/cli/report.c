#include "query/report.h"
#include "cli/reading.h"

struct settings {
    u32 by;
    struct table_options table;
    struct reading_options reading;
};

static const struct option_group own_options = {
    "Options",
    OPTIONS({"by", 0, "KEY", "Group by this", FIELD(struct settings, by), .choices = report_by_names}),
};

static struct error *run(struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    AUTO(reading_close) struct reading reading = {0};
    TRY(reading_open(&reading, invocation->operands, &settings->reading));
    AUTO(table_free) struct table *table = query_report(reading.selection, settings->by);
    return print_table(table, &settings->table, 30);
}

static const struct command report = {
    .name = "report",
    .section = SECTION_READING,
    .summary = "List where the time went, by function or by another key",
    .description =
        "Self time is spent in a function itself, and total time includes what it calls. Every grouping sums to the "
        "same time. FILE defaults to the newest recording in the folder, and several are merged.",
    .operands = "[FILE...]",
    .max_operands = ANY_NUMBER,
    .examples = EXAMPLES({"spent report", "The hottest functions in the newest recording"},
                         {"spent report --by line --focus parse", "The hottest lines under functions that match parse"},
                         {"spent report --time 2:5 --format csv", "Three seconds of the run, for a script"}),
    .groups = READING_GROUPS(own_options),
    SETTINGS(struct settings),
    .run = run,
};
REGISTER(command, report);
