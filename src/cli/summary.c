#include "cli/reading.h"

static struct error *run(struct invocation *invocation)
{
    return print_summary_of(invocation->operands, invocation->settings, stdout);
}

static const struct command summary = {
    .name = "summary",
    .section = SECTION_READING,
    .summary = "Show a recording's one-screen summary again",
    .description =
        "The hottest functions and call path, what the program waited for, and how far to trust the figures.",
    .operands = "[FILE...]",
    .max_operands = ANY_NUMBER,
    .examples = EXAMPLES({"spent summary", "Of the newest recording"},
                         {"spent summary --process cc1plus", "Of one program in a build"}),
    .groups = GROUPS({&filter_option_group, 0}),
    SETTINGS(struct reading_options),
    .run = run,
};
REGISTER(command, summary);
