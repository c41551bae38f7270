#include "collect/bpf/counters.h"

struct thread_counter {
    u64 counted, running_ns;
    u64 missed_ns; /* Time without a hardware counter, for which nothing has been added yet. */
    u64 added;
    u64 cpu_ns; /* At its last reading. */
};

static u64 advance(u64 *last, u64 reading)
{
    u64 gain = excess(reading, *last);
    *last += gain;
    return gain;
}

/* Returns whether the total changed. */
static bool accumulate(struct thread_counter *counter, struct counter_value gain)
{
    counter->counted += gain.value;
    counter->running_ns += gain.running_ns;
    counter->missed_ns += excess(gain.enabled_ns, gain.running_ns);
    if (!counter->missed_ns || !counter->running_ns)
        return gain.value;
    /* At the thread's own rate so far: the CPU's would mix in other threads. */
    counter->added += scale_u64(counter->counted, counter->missed_ns, counter->running_ns);
    counter->missed_ns = 0;
    return true;
}

void counters_charge(struct counters *counters, struct counters_reading reading, struct raw_event *event,
                     const struct raw_sink *sink)
{
    const struct counter_value *values = reading.values;
    size_t first = (size_t)event->cpu * counters->count;
    vec_resize(&counters->last, max_u64(counters->last.count, first + counters->count));
    struct thread_counter **totals = event->tid ? map_at(&counters->threads, event->tid) : NULL;
    if (totals && !*totals)
        *totals = NEW_ARRAY(struct thread_counter, counters->count);
    event->kind = RAW_COUNT;
    for (u32 i = 0; i < counters->count; i++) {
        struct counter_value *last = &counters->last.items[first + i];
        struct counter_value gain = {advance(&last->value, values[i].value),
                                     advance(&last->enabled_ns, values[i].enabled_ns),
                                     advance(&last->running_ns, values[i].running_ns)};
        struct thread_counter *total = totals ? &(*totals)[i] : NULL;
        if (!total)
            continue;
        /* Such a turn is like one without a hardware counter. */
        if (reading.tainted)
            gain =
                (struct counter_value){.enabled_ns = min_u64(gain.enabled_ns, excess(reading.cpu_ns, total->cpu_ns))};
        total->cpu_ns = max_u64(total->cpu_ns, reading.cpu_ns);
        if (accumulate(total, gain)) {
            const struct counter_value *overall = &counters->overall[i];
            if (overall->running_ns)
                total->added =
                    scale_u64(total->counted, excess(overall->enabled_ns, overall->running_ns), overall->running_ns);
            event->count = (struct raw_count){total->counted + total->added, i + 1, total->added != 0};
            raw_deliver(sink, event);
        }
    }
}

void counters_forget(struct counters *counters, u32 tid)
{
    struct thread_counter **totals = map_find(&counters->threads, tid);
    if (totals)
        free(*totals);
    map_remove(&counters->threads, tid);
}

void counters_free(struct counters *counters)
{
    map_each (slot, &counters->threads)
        free(slot->value);
    map_free(&counters->threads);
    vec_free(&counters->last);
}
