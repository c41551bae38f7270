#include "query/report.h"
#include "cli/reading.h"

static const struct option_group own_options = GROUPED_OPTIONS(report_by_names);

static struct table *query(const struct selection *selection, u32 by)
{
    return query_report(selection, by);
}

static struct error *run(struct invocation *invocation)
{
    return print_grouped(invocation, query);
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
    .groups = GROUPED_GROUPS(own_options),
    SETTINGS(struct grouped_settings),
    .run = run,
};
REGISTER(command, report);
