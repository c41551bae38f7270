/*
 * Each thread's totals of inherited events. The kernel reports a thread's when it exits, once for each CPU. It gives
 * no report for the thread that holds the original events, or for those still alive: theirs are what is left over.
 * Some kernels, Debian's 6.1 and 6.12 among them, give no report at all.
 */
#pragma once

#include "collect/perf/record.h"

/* All zeros but for the two counts is ready to use. */
struct totals {
    u32 event_count, cpu_count;
    MAP(u32, struct thread_total *) threads; /* Those not yet reported in full, by tid; one for each event. */
    u64_vec reported;                        /* By event. */
};

/* Events count from 1, as in raw events. */
void totals_add_thread(struct totals *totals, u32 tid);
void totals_note_sample(struct totals *totals, u32 tid, u32 event);
u64 totals_samples(struct totals *totals, u32 tid, u32 event);
void totals_note_report(struct totals *totals, const struct perf_record *record, u32 event,
                        const struct raw_sink *sink);

/*
 * `whole` is the sum of the event's readings over every descriptor, which include all threads. Returns false if several
 * threads had to share what was left.
 */
bool totals_finish(struct totals *totals, u32 event, struct perf_count whole, u64 time, const struct raw_sink *sink);
void totals_free(struct totals *totals);

void perf_count_add(struct perf_count *sum, struct perf_count part);
