#include "query/diff.h"
#include "cli/reading.h"
#include "cli/terminal.h"
#include "formats/table_output.h"

enum diff_by {
    DIFF_BY_FUNCTION,
    DIFF_BY_TIME,
    DIFF_BY_COUNT,
    DIFF_BY_ALL,
};

struct settings {
    u32 by;
    bool total;
    double drift, fail_if_slower; /* Percentages; negative unless given. */
    struct table_options table;
    struct reading_options reading;
};

static const struct option_group own_options = {
    "Options",
    OPTIONS({"total", 0, NULL, "Compare total time instead of self time", FIELD(struct settings, total)},
            {"by", 0, "KIND", "Write only this table (default: all as text, otherwise function)",
             FIELD(struct settings, by), .choices = CHOICES("function", "time", "count")},
            {"fail-if-slower", 0, "PERCENT",
             "Exit with 3 if elapsed or CPU time rose significantly, and by more than this",
             FIELD(struct settings, fail_if_slower)},
            {"drift", 0, "PERCENT", "How far the machine's speed may have moved between the recordings (default: 2)",
             FIELD(struct settings, drift)}),
};

static void print_sentence(const char *sentence, enum ink ink)
{
    struct style style = terminal_style(stdout);
    fputs(style_ink(&style, ink), stdout);
    style_write_wrapped(stdout, &style, sentence, 0);
    fputs(style_ink(&style, INK_PLAIN), stdout);
}

static struct error *print_text(const struct diff *diff, const struct settings *settings)
{
    print_sentence(diff->sentence, INK_BOLD);
    putchar('\n');
    TRY(print_table(diff->functions, &settings->table, 15));
    struct table *others[] = {diff->measures, diff->counts};
    for (size_t at = 0; at < COUNT_OF(others); at++) {
        if (!table_row_count(others[at]))
            continue;
        putchar('\n');
        TRY(print_table(others[at], &(struct table_options){.limit = settings->table.limit}, 8));
    }
    putchar('\n');
    print_sentence(diff->basis, INK_DIM);
    return NULL;
}

static struct error *print_diff(const struct diff *diff, const struct settings *settings)
{
    if (settings->by == DIFF_BY_ALL && settings->table.format == TABLE_TEXT)
        return print_text(diff, settings);
    struct table *table = settings->by == DIFF_BY_TIME    ? diff->measures
                          : settings->by == DIFF_BY_COUNT ? diff->counts
                                                          : diff->functions;
    vec_push(&table->notes, diff->basis);
    return print_table(table, &settings->table, 30);
}

/* A name need only be on one side: what it names may be new, or gone. */
static struct error *check_names(const struct reading *before, const struct reading *after, const struct filter *filter)
{
    AUTO(error_free) struct error *missing = filter_check_names(before->analysis->profile, filter);
    return missing ? filter_check_names(after->analysis->profile, filter) : NULL;
}

static struct error *run(struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    AUTO(reading_close) struct reading before = {0};
    AUTO(reading_close) struct reading after = {0};
    TRY(reading_load(&before, (struct operands){invocation->operands.items, 1}, &settings->reading));
    TRY(reading_load(&after, (struct operands){invocation->operands.items + 1, 1}, &settings->reading));
    TRY(check_names(&before, &after, &settings->reading.filter));

    struct diff_options options = {settings->total, settings->drift >= 0, settings->drift / 100};
    AUTO(diff_free) struct diff *diff = query_diff(before.selection, after.selection, options);
    TRY(print_diff(diff, settings));
    double rise = 100 * (diff->elapsed_rise > diff->cpu_rise ? diff->elapsed_rise : diff->cpu_rise);
    if (settings->fail_if_slower >= 0 && rise > settings->fail_if_slower) {
        (void)fflush(stdout);
        print_note("%s time rose by %.1f%%, which is more than %g%%",
                   diff->elapsed_rise > diff->cpu_rise ? "elapsed" : "CPU", rise, settings->fail_if_slower);
        invocation->status = STATUS_REGRESSION;
    }
    return NULL;
}

static const struct command diff = {
    .name = "diff",
    .section = SECTION_READING,
    .summary = "Compare two recordings, and say what changed beyond noise",
    .description =
        "Times are compared, not percentages, and each row gets a verdict: faster, slower or unclear. Record "
        "both sides with --repeat, so that the verdicts rest on how runs really vary.",
    .operands = "BEFORE AFTER",
    .min_operands = 2,
    .max_operands = 2,
    .examples = EXAMPLES({"spent diff before.spent after.spent", "Did the change help?"},
                         {"spent diff --fail-if-slower 5 main.spent branch.spent", "Fail a CI job on a regression"}),
    .groups = READING_GROUPS(own_options),
    SETTINGS(struct settings, .by = DIFF_BY_ALL, .drift = -1, .fail_if_slower = -1),
    .run = run,
};
REGISTER(command, diff);
