/* spent events: what this machine can count and sample. */
#include "cli/reading.h"
#include "collect/event_names.h"
#include "formats/table_output.h"

struct settings {
    struct table_options table;
    bool all;
};

static const char *const kind_names[] = {
    [EVENT_KIND_GENERIC] = "hardware", [EVENT_KIND_SOFTWARE] = "software",     [EVENT_KIND_CPU] = "cpu",
    [EVENT_KIND_OTHER_PMU] = "pmu",    [EVENT_KIND_TRACEPOINT] = "tracepoint",
};

static bool matches(const struct event_name *event, struct operands words)
{
    for (size_t at = 0; at < words.count; at++)
        if (!strcasestr(event->name, words.items[at]) && !strcasestr(event->description, words.items[at]) &&
            strcasecmp(kind_names[event->kind], words.items[at]) != 0)
            return false;
    return true;
}

static bool is_available(struct event_host *host, const char *name)
{
    AUTO(event_spec_free) struct event_spec event = {0};
    AUTO(error_free) struct error *error = event_resolve(host, name, &event);
    return !error;
}

/* Opening a tracepoint takes the kernel milliseconds, so it and the CPU's own events are judged by their kind. */
static bool can_use(struct event_host *host, const struct event_name *event, const bool *kind_works)
{
    return kind_works[event->kind] &&
           (event->kind == EVENT_KIND_TRACEPOINT || event->kind == EVENT_KIND_CPU || is_available(host, event->name));
}

static void add_notes(struct event_host *host, struct table *table, const bool *kind_works, size_t folded)
{
    if (folded)
        vec_push(&table->notes, table_keep(table,
                                           "There are also %zu tracepoints: `spent events tracepoint` lists "
                                           "them, and `spent events sched:` searches.",
                                           folded));
    if (!host->core_count)
        vec_push(&table->notes, "This machine has no hardware counters, as in most virtual machines.");
    if (!kind_works[EVENT_KIND_SOFTWARE])
        vec_push(&table->notes, "This user may not count events: see `spent doctor`.");
    else if (!kind_works[EVENT_KIND_TRACEPOINT] || !event_host_tracefs(host))
        vec_push(&table->notes, "Tracepoints and other events in the kernel need more privilege: see `spent doctor`.");
}

static struct error *run(struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    AUTO(event_host_close) struct event_host host;
    event_host_open(&host, NULL, NULL);
    AUTO(vec_free) event_names names = event_names_list(&host);
    bool hardware = host.core_count && is_available(&host, "cycles"), software = is_available(&host, "page-faults");
    const bool kind_works[] = {
        [EVENT_KIND_GENERIC] = hardware,
        [EVENT_KIND_SOFTWARE] = software,
        [EVENT_KIND_CPU] = hardware,
        [EVENT_KIND_OTHER_PMU] = software,
        [EVENT_KIND_TRACEPOINT] = is_available(&host, "context-switches"),
    };

    AUTO(table_free) struct table *table = table_new();
    table_add_column(table, (struct column){.name = "event", .type = COLUMN_TEXT, .title = "Event"});
    table_add_column(table, (struct column){.name = "kind", .type = COLUMN_TEXT, .title = "Kind"});
    table_add_column(table, (struct column){.name = "description", .type = COLUMN_TEXT, .title = "Description"});
    bool fold = !settings->all && !invocation->operands.count && settings->table.format == TABLE_TEXT;
    size_t folded = 0;
    vec_each (event, &names) {
        if (!matches(event, invocation->operands) || !(settings->all || can_use(&host, event, kind_works)))
            continue;
        if (fold && event->kind == EVENT_KIND_TRACEPOINT) {
            folded++;
            continue;
        }
        table_add_text(table, event->name);
        table_add_text(table, kind_names[event->kind]);
        table_add_text(table, event->description);
    }
    add_notes(&host, table, kind_works, folded);
    return print_table(table, &settings->table, 0);
}

static const struct option_group own_options = {
    "Options",
    OPTIONS(
        {"all", 'a', NULL, "Include events that this machine or this user cannot count", FIELD(struct settings, all)}),
};

static const struct command events = {
    .name = "events",
    .section = SECTION_MACHINE,
    .summary = "List the events that this machine can count and sample",
    .description = "Lists what -e accepts here: generic hardware events, the CPU's own, software events and "
                   "tracepoints. With words, it keeps the events whose name, description or kind has them all.\n"
                   "-e also takes perf's raw forms, such as r20d1 and cpu/event=0xd1,umask=0x20/.",
    .operands = "[WORD...]",
    .max_operands = ANY_NUMBER,
    .examples = EXAMPLES({"spent events cache miss", "Events about cache misses"},
                         {"spent events syscalls:", "The system call tracepoints"}),
    .groups = GROUPS({&own_options, 0}, {&table_option_group, offsetof(struct settings, table)}),
    SETTINGS(struct settings),
    .run = run,
};
REGISTER(command, events);
