/* spent uarch: how well each function used the CPU. */
#include "query/uarch.h"
#include "cli/reading.h"

struct settings {
    struct reading_options reading;
    struct table_options table;
    u32 level;
};

static struct error *run(struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    AUTO(reading_close) struct reading reading = {0};
    TRY(reading_open(&reading, invocation->operands, &settings->reading));
    if (!uarch_is_recorded(reading.selection->profile))
        return error_new("%s has no counts of cycles and instructions; record with `spent --uarch PROGRAM`, on a "
                         "machine with hardware counters",
                         reading.path);
    AUTO(table_free) struct table *table = query_uarch(reading.selection, settings->level);
    return print_table(table, &settings->table, 20);
}

static const struct option_group own_options = {
    "Options",
    OPTIONS({"level", 0, "N", "Show the four categories (1), or the two parts of each (2)",
             FIELD(struct settings, level), .minimum = 1, .maximum = 2}),
};

static const struct command uarch = {
    .name = "uarch",
    .section = SECTION_READING,
    .summary = "Show CPI, miss rates and the top-down split of each function",
    .description = "For a recording made with --uarch. Each cycle, a core can start a few operations: its pipeline "
                   "slots. They retire useful work, or are lost to the front end (no instruction was ready), the back "
                   "end (no room, often for want of data) or bad speculation.\n"
                   "A function with under 20 samples has no ratios, as they would be noise.",
    .operands = "[FILE...]",
    .max_operands = ANY_NUMBER,
    .examples = EXAMPLES({"spent --uarch ./program && spent uarch", "Where the pipeline's slots went"},
                         {"spent uarch --level 2", "Memory or core, latency or bandwidth"}),
    .groups = GROUPS({&own_options, 0}, {&table_option_group, offsetof(struct settings, table)},
                     {&filter_option_group, offsetof(struct settings, reading)}),
    SETTINGS(struct settings, .level = 1),
    .run = run,
};
REGISTER(command, uarch);
