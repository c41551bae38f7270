#include "query/cells.h"

/* The event of that name, whatever modifiers follow it; or 0. */
static u32 find_event(const struct profile *profile, const char *name)
{
    for (u32 event = 1; event < profile->events.count; event++) {
        const char *own = profile_text(profile, profile->events.items[event].name);
        if (strcspn(own, ":") == strlen(name) && strncmp(own, name, strlen(name)) == 0)
            return event;
    }
    return 0;
}

static u32 find_cycles(const struct profile *profile)
{
    u32 event = find_event(profile, "cycles");
    return event ? event : find_event(profile, "cpu-cycles");
}

void add_event_columns(struct table *table, const struct profile *profile)
{
    for (u32 id = 1; id < profile->events.count; id++) {
        const struct event *event = &profile->events.items[id];
        const char *name = profile_text(profile, event->name);
        bool shown = !(event->flags & EVENT_AUTOMATIC);
        table_add_column(table, (struct column){name, COLUMN_COUNT, shown ? name : NULL, false});
        if (shown && event->flags & EVENT_SCALED)
            vec_push(&table->notes,
                     table_keep(table,
                                "%s is partly an estimate: it was scaled up from the time when it could be counted.",
                                name));
    }
    if (find_cycles(profile) && find_event(profile, "instructions"))
        table_add_column(table, (struct column){"cpi", COLUMN_REAL, "CPI", false});
}

void add_event_cells(struct table *table, const struct profile *profile, const u64 *counts)
{
    for (u32 event = 1; event < profile->events.count; event++)
        table_add_integer(table, (i64)counts[event]);
    u32 cycles = find_cycles(profile), instructions = find_event(profile, "instructions");
    if (!cycles || !instructions)
        return;
    if (counts[cycles] && counts[instructions])
        table_add_real(table, (double)counts[cycles] / (double)counts[instructions]);
    else
        table_add_unavailable(table);
}

void table_add_function(struct table *table, const struct profile *profile, u32 function)
{
    vec_push(&table->functions, function);
    table_add_text(table, function_name(profile, function));
    table_add_text(table, function_module_name(profile, function));
}

void table_add_thread(struct table *table, const struct profile *profile, u32 thread)
{
    table_add_integer(table, thread_process(profile, thread)->pid);
    table_add_integer(table, profile->threads.items[thread].tid);
    table_add_text(table, profile_text(profile, profile->threads.items[thread].name));
}

void note_warnings(struct table *table, const struct profile *profile)
{
    AUTO(map_free) MAP(u32, bool) said = {0};
    vec_each (note, &profile->notes) {
        if (note->level == NOTE_WARNING && !map_find(&said, note->text)) {
            *map_at(&said, note->text) = true;
            vec_push(&table->notes, profile_text(profile, note->text));
        }
    }
}

void note_selection(struct table *table, const struct selection *selection)
{
    if (selection->divisor > 1)
        vec_push(&table->notes, table_keep(table, "Figures are the mean of %u runs.", selection->divisor));
    note_warnings(table, selection->profile);
}

int compare_ranked(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->id, b->id);
}
