#include "query/locks.h"
#include "cli/reading.h"

#define BY_DEFAULT UINT32_MAX

struct settings {
    struct reading_options reading;
    struct table_options table;
    u32 by;
};

static struct error *run(struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    enum locks_by by = settings->by;
    if (settings->by == BY_DEFAULT)
        by = settings->reading.filter.holding ? LOCKS_BY_HOLDER : LOCKS_BY_LOCK;
    AUTO(reading_close) struct reading reading = {0};
    TRY(reading_open(&reading, invocation->operands, &settings->reading));
    AUTO(table_free) struct table *table = NULL;
    TRY(query_locks(reading.selection, by, &table));
    return print_table(table, &settings->table, 20);
}

static const struct option_group own = {
    "Options",
    OPTIONS({"by", 0, "KEY", "A row for each lock, each function that takes one, or each thing that holders did",
             FIELD(struct settings, by), .choices = CHOICES("lock", "site", "holder")}),
};

static const struct command locks = {
    .name = "locks",
    .section = SECTION_READING,
    .summary = "Show who waited for each lock, and who held it",
    .description = "Shows the wait and hold time of each lock, and blames each wait on the function that held the lock "
                   "meanwhile. Record with --locks or --kernel-locks; otherwise only sleeps on a futex can be shown.\n"
                   "A lock is named for its variable, or for the function that took it first. CSV and JSON add failed "
                   "tries, utilisation, and the mean, 99th percentile and maximum of waits and holds.",
    .operands = "[FILE...]",
    .max_operands = ANY_NUMBER,
    .examples = EXAMPLES({"spent locks", "The locks that were waited for most"},
                         {"spent locks --by site --lock table_lock", "Who waits for one lock, and who is to blame"},
                         {"spent locks --holding table_lock", "What its holders do meanwhile, running or asleep"}),
    .groups = GROUPS({&own, 0}, {&table_option_group, offsetof(struct settings, table)},
                     {&filter_option_group, offsetof(struct settings, reading)}),
    SETTINGS(struct settings, .by = BY_DEFAULT),
    .run = run,
};
REGISTER(command, locks);
