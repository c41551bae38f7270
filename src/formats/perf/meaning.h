/* What each of perf's events becomes: CPU time, an event of the profile, or both. */
#pragma once

#include "formats/perf/header.h"

enum time_source {
    TIME_NONE,
    TIME_CLOCK,  /* Its periods are nanoseconds. */
    TIME_CYCLES, /* It ticks steadily while a thread runs, so the gaps between its samples tell the time. */
};

struct event_meaning {
    enum time_source time;
    u32 event; /* A row of the profile, or 0. */
};

enum {
    GAPS_KEPT = 31
};

struct meanings {
    struct event_meaning *events; /* By perf's index. */
    size_t count;
    enum time_source time;
    struct perf_event_attr timer; /* What tells the time, if anything does. */
    const char *timer_name;
    u64 period_ns; /* Between its samples. For cycles with a fixed period, this is learnt as they come. */
    u64 gaps[GAPS_KEPT];
    size_t gaps_seen;
};

/* Adds the profile's events. */
void meanings_open(struct meanings *meanings, const struct perf_header *header, struct profile *profile);

/* The CPU time that a sample stands for. `gap` is the time since its thread's last one, or since its start. */
u64 meanings_time(struct meanings *meanings, u64 gap);
