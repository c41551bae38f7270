#include "query/tree.h"
#include "cli/reading.h"
#include "formats/table_output.h"

struct settings {
    bool inverted;
    const char *from;
    double threshold; /* Negative for the default. */
    struct table_options table;
    struct reading_options reading;
};

static const struct option_group own_options = {
    "Options",
    OPTIONS({"inverted", 0, NULL, "Put callers under their callees", FIELD(struct settings, inverted)},
            {"from", 0, "FUNCTION", "Start at this function", FIELD(struct settings, from)},
            {"threshold", 0, "PERCENT", "Leave out calls with less time than this (default: 1 as text, otherwise 0)",
             FIELD(struct settings, threshold)}),
};

static struct error *run(struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    AUTO(reading_close) struct reading reading = {0};
    TRY(reading_open(&reading, invocation->operands, &settings->reading));
    double usual = settings->table.format == TABLE_TEXT ? 1 : 0;
    double threshold = settings->threshold < 0 ? usual : settings->threshold;
    struct tree_options options = {.inverted = settings->inverted,
                                   .least_share = threshold > 100 ? 1 : threshold / 100};
    if (settings->from)
        TRY(selection_find_function(reading.selection, settings->from, &options.from));
    AUTO(table_free) struct table *table = query_tree(reading.selection, options);
    if (threshold > 0 && table_row_count(table))
        table->legend = table_keep(table, "Calls under %g%% are left out; --threshold 0 shows all.", threshold);
    return print_table(table, &settings->table, 0);
}

static const struct command tree = {
    .name = "tree",
    .section = SECTION_READING,
    .summary = "Show the call tree",
    .description = "Each function is under its caller, the heaviest first. Inverted, each is under its callee, which "
                   "answers who calls a hot function.",
    .operands = "[FILE...]",
    .max_operands = ANY_NUMBER,
    .examples = EXAMPLES({"spent tree", "From the entry points down"},
                         {"spent tree --inverted --from memcpy", "Who calls memcpy"},
                         {"spent tree --weight blocked", "Where threads waited"}),
    .groups = READING_GROUPS(own_options),
    SETTINGS(struct settings, .threshold = -1),
    .run = run,
};
REGISTER(command, tree);
