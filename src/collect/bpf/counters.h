/* Turns readings of each CPU's counters, taken at every switch, into each thread's totals. */
#pragma once

#include "collect/raw.h"

#include "collect/bpf/records.h"

/* All zeros but for `count` is ready to use. */
struct counters {
    u32 count;
    VEC(struct counter_value) last; /* By CPU, then by event. */
    /* For readings that lack times: each event's over all CPUs, which then scale every thread alike. */
    struct counter_value overall[MAX_COUNTERS];
    MAP(u32, struct thread_counter *) threads;
};

struct counters_reading {
    const struct counter_value *values;
    u64 cpu_ns;   /* The thread's clock. */
    bool tainted; /* The switch to the thread went unreported, so others had the CPU too since the last reading. */
};

/* Charges what the CPU's counters have gained since its last reading to the event's thread, if it has one. */
void counters_charge(struct counters *counters, struct counters_reading reading, struct raw_event *event,
                     const struct raw_sink *sink);
void counters_forget(struct counters *counters, u32 tid);
void counters_free(struct counters *counters);
