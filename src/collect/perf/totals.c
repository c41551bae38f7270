#include "collect/perf/totals.h"

struct thread_total {
    struct perf_count count;
    u64 samples;
    u32 reports;
};

void perf_count_add(struct perf_count *sum, struct perf_count part)
{
    sum->value += part.value;
    sum->enabled_ns += part.enabled_ns;
    sum->running_ns += part.running_ns;
}

/* Each CPU's event is enabled whenever the thread runs anywhere, and counts only while it runs there. */
static struct raw_count estimate(const struct totals *totals, struct perf_count count, u32 event)
{
    u64 enabled_ns = count.enabled_ns / totals->cpu_count;
    bool shared = count.running_ns && count.running_ns < enabled_ns - enabled_ns / 50;
    return (struct raw_count){shared ? scale_u64(count.value, enabled_ns, count.running_ns) : count.value, event,
                              shared};
}

void totals_add_thread(struct totals *totals, u32 tid)
{
    if (!totals->event_count)
        return;
    struct thread_total **thread = map_at(&totals->threads, tid);
    if (!*thread)
        *thread = NEW_ARRAY(struct thread_total, totals->event_count);
}

void totals_note_sample(struct totals *totals, u32 tid, u32 event)
{
    struct thread_total **thread = map_find(&totals->threads, tid);
    if (thread)
        (*thread)[event - 1].samples++;
}

u64 totals_samples(struct totals *totals, u32 tid, u32 event)
{
    struct thread_total **thread = map_find(&totals->threads, tid);
    return thread ? (*thread)[event - 1].samples : 0;
}

void totals_note_report(struct totals *totals, const struct perf_record *record, u32 event, const struct raw_sink *sink)
{
    u32 tid = record->raw.tid;
    totals_add_thread(totals, tid);
    struct thread_total *thread = *map_find(&totals->threads, tid), *total = &thread[event - 1];
    perf_count_add(&total->count, record->count);
    if (++total->reports != totals->cpu_count)
        return;
    struct raw_event raw = record->raw;
    raw.kind = RAW_COUNT;
    raw.count = estimate(totals, total->count, event);
    raw_deliver(sink, &raw);
    vec_resize(&totals->reported, totals->event_count);
    totals->reported.items[event - 1] += raw.count.total;
    for (u32 i = 0; i < totals->event_count; i++)
        if (thread[i].reports < totals->cpu_count)
            return;
    free(thread);
    map_remove(&totals->threads, tid);
}

bool totals_finish(struct totals *totals, u32 event, struct perf_count whole, u64 time, const struct raw_sink *sink)
{
    vec_resize(&totals->reported, totals->event_count);
    struct raw_count all = estimate(totals, whole, event);
    u64 left = excess(all.total, totals->reported.items[event - 1]), samples = 0, threads = 0;
    map_each (slot, &totals->threads) {
        const struct thread_total *total = &slot->value[event - 1];
        threads += total->reports < totals->cpu_count;
        samples += total->reports < totals->cpu_count ? total->samples : 0;
    }
    /* One thread's is exact. Several share it as their samples suggest, which makes it an estimate. */
    u64 shares = samples ? samples : threads;
    map_each (slot, &totals->threads) {
        const struct thread_total *total = &slot->value[event - 1];
        u64 share = samples ? total->samples : 1;
        if (total->reports >= totals->cpu_count || !share || !shares)
            continue;
        struct raw_event raw = {.kind = RAW_COUNT, .time = time, .tid = slot->key};
        raw.count = (struct raw_count){scale_u64(left, share, shares), event, all.scaled};
        raw_deliver(sink, &raw);
        left -= raw.count.total;
        shares -= share;
    }
    return threads <= 1;
}

void totals_free(struct totals *totals)
{
    map_each (slot, &totals->threads)
        free(slot->value);
    map_free(&totals->threads);
    vec_free(&totals->reported);
}
