#include "cli/reading.h"
#include "cli/source_options.h"
#include "cli/terminal.h"
#include "formats/annotation_output.h"
#include "formats/table_output.h"

enum {
    TEXT_ROWS = 20
};

struct settings {
    struct reading_options reading;
    struct table_options table;
    struct annotation_layout layout;
    u32 syntax; /* enum assembly_syntax */
};

static struct error *choose_function(const struct selection *selection, const char *word, u32 *function)
{
    AUTO(table_free) struct table *candidates = NULL;
    TRY(annotate_candidates(selection, word, &candidates));
    *function = candidates->functions.items[0];
    if (candidates->functions.count == 1)
        return NULL;
    struct style style = terminal_style(stderr);
    table_write(stderr, candidates, TABLE_TEXT, TEXT_ROWS, &style);
    return error_new("'%s' could be any of these %zu functions; choose by number, as in '%s@1'", word,
                     candidates->functions.count, word);
}

static struct error *print_places(struct table *places, const struct settings *settings, const char *word,
                                  bool has_code)
{
    const char *advice = has_code ? "It was also inlined in these places."
                                  : "It has no sampled code of its own: annotate a function that it was inlined into.";
    vec_push(&places->notes, table_keep(places, "%s: %s", word, advice));
    if (has_code)
        putchar('\n');
    return print_table(places, &settings->table, TEXT_ROWS);
}

static struct error *run(struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    const char *word = invocation->operands.items[0];
    AUTO(reading_close) struct reading reading = {0};
    TRY(reading_open(&reading, (struct operands){invocation->operands.items + 1, invocation->operands.count - 1},
                     &settings->reading));
    u32 function;
    TRY(choose_function(reading.selection, word, &function));
    AUTO(annotation_free) struct annotation *annotation = annotate(reading.selection, function, settings->syntax);
    AUTO(table_free) struct table *places = annotate_inlined_places(reading.selection, function);
    if (!annotation->instructions.count && table_row_count(places))
        return print_places(places, settings, word, false);
    if (settings->table.format != TABLE_TEXT || settings->table.sort || settings->table.limit.given) {
        AUTO(table_free) struct table *table = annotation_table(reading.selection, annotation);
        return print_table(table, &settings->table, 0);
    }
    struct style style = terminal_style(stdout);
    annotation_write(stdout, reading.selection->profile, annotation, &settings->layout, &style);
    if (!annotation->instructions.count)
        print_note("its time is all in what it calls; see `spent tree --from '%s'`", word);
    return places->whole ? print_places(places, settings, word, true) : NULL;
}

static const struct option_group own_options = {
    "Options",
    OPTIONS(
        {"show", 0, "VIEW", "What to list", FIELD(struct settings, layout.view),
         .choices = CHOICES("both", "source", "assembly")},
        {"syntax", 0, "SYNTAX", "How to write x86-64 assembly", FIELD(struct settings, syntax),
         .choices = CHOICES("intel", "att")},
        {"all", 0, NULL, "Also list the long stretches that took no time", FIELD(struct settings, layout.unfolded)}),
};

static const struct command annotate_command = {
    .name = "annotate",
    .section = SECTION_READING,
    .summary = "Show a function's source and assembly, with the time on each line",
    .description = "Lists the hottest lines of FUNCTION, its source with inlined code under each call, and its machine "
                   "code as it was recorded. "
                   "The rows add up to the function's row in `spent report --no-inline`.\n"
                   "FUNCTION may leave out its parameters and scopes. If several match, add @ and a number from the "
                   "list, a module or a file.",
    .operands = "FUNCTION [FILE...]",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .examples = EXAMPLES({"spent annotate decode", "Source and assembly, from the newest recording"},
                         {"spent annotate decode --show source --source-dir ~/src/app",
                          "Only the source, for a recording from another machine"},
                         {"spent annotate decode --sort self_s --limit 10", "The ten slowest instructions"}),
    .groups = GROUPS({&own_options, 0}, {&source_option_group, offsetof(struct settings, layout.search)},
                     {&table_option_group, offsetof(struct settings, table)},
                     {&filter_option_group, offsetof(struct settings, reading)}),
    SETTINGS(struct settings),
    .run = run,
};
REGISTER(command, annotate_command);
