#include "query/waits.h"
#include "cli/reading.h"

static const struct option_group own_options = GROUPED_OPTIONS(waits_by_names);

static struct table *query(const struct selection *selection, u32 by)
{
    return query_waits(selection, by);
}

static struct error *run(struct invocation *invocation)
{
    return print_grouped(invocation, query);
}

static const struct command waits = {
    .name = "waits",
    .section = SECTION_READING,
    .summary = "List where threads were blocked, and why",
    .description =
        "The function is the innermost outside the kernel, libc and the language's standard library. Durations are "
        "exact. Record with --waits for every wait's stack, its file or socket, and the thread that ended it.",
    .operands = "[FILE...]",
    .max_operands = ANY_NUMBER,
    .examples = EXAMPLES({"spent waits", "Blocked time by function and reason"},
                         {"spent waits --by waker", "Who ended each wait"},
                         {"spent tree --weight blocked", "The same time as a call tree"}),
    .groups = GROUPED_GROUPS(own_options),
    SETTINGS(struct grouped_settings),
    .run = run,
};
REGISTER(command, waits);
