/* What reader.h promises of a loaded profile, for tests and fuzzers to check. */
#pragma once

#include "profile/columns.h"

static inline bool references_hold(const struct profile *profile, const struct schema_table *table)
{
    for (const struct schema_column *column = table->columns; column < table->columns + table->column_count; column++) {
        if (!column->refers_to)
            continue;
        const struct schema_table *target = table_named(column->refers_to);
        size_t limit = target ? schema_rows(target, profile)->count : strings_count(&profile->strings);
        for (size_t id = 0; id < schema_rows(table, profile)->count; id++) {
            u64 value = column_get(column, table_row_at(table, profile, id));
            if (value && value >= (target == table ? id : limit))
                return false;
        }
    }
    return true;
}

#define PROMISE(table, first, row, condition)                             \
    for (size_t id = first; id < profile->table.count; id++) {            \
        const VEC_ITEM(&profile->table) *row = &profile->table.items[id]; \
        if (!(condition))                                                 \
            return #table ": " #condition;                                \
    }

/* The first promise that is broken, or NULL. */
static inline const char *broken_promise(const struct profile *profile)
{
    registry_each (table, schema_table)
        if (!references_hold(profile, *table))
            return (*table)->name;
    PROMISE(locations, 1, location, location->function)
    PROMISE(frames, 1, frame, frame->location)
    PROMISE(stacks, 1, stack, stack->frame)
    PROMISE(processes, 1, process, process->run && process->start <= process->end)
    PROMISE(threads, 1, thread, thread->process && thread->start <= thread->end)
    PROMISE(switches, 0, change, change->thread && change->state <= STATE_PAUSED)
    PROMISE(waits, 0, wait, wait->thread && wait->odds && wait->reason <= WAIT_TERMINAL)
    AUTO(free) struct clock *last = NEW_ARRAY(struct clock, profile->threads.count);
    PROMISE(samples, 0, sample,
            sample->thread && sample->periods && sample->time >= last[sample->thread].time &&
                (last[sample->thread].time = sample->time, true))
    PROMISE(clocks, 0, clock,
            clock->thread && clock->cpu_ns >= last[clock->thread].cpu_ns &&
                (last[clock->thread].cpu_ns = clock->cpu_ns, true))
    return profile->runs.count > 1 ? NULL : "there is no run";
}
