#include "query/waits.h"
#include "cli/reading.h"

struct settings {
    u32 by;
    struct table_options table;
    struct reading_options reading;
};

static const struct option_group own_options = {
    "Options",
    OPTIONS({"by", 0, "KEY", "Group by this", FIELD(struct settings, by), .choices = waits_by_names}),
};

static struct error *run(struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    AUTO(reading_close) struct reading reading = {0};
    TRY(reading_open(&reading, invocation->operands, &settings->reading));
    AUTO(table_free) struct table *table = query_waits(reading.selection, settings->by);
    return print_table(table, &settings->table, 30);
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
    .groups = READING_GROUPS(own_options),
    SETTINGS(struct settings),
    .run = run,
};
REGISTER(command, waits);
