/*
 * One thread's CPU time: the scheduler's readings, carried forward by its switches in between. Nothing here knows
 * which source the readings come from. All zeros is a thread that has just been born.
 */
#pragma once

#include "collect/raw.h"

struct thread_clock {
    struct raw_clock origin; /* The kernel's totals that count as zero. */
    struct raw_clock last;   /* The latest reading, less the origin. */
    u64 ran_ns;              /* Time on a CPU since that reading, up to `running_since`. */
    u64 turns;               /* On a CPU, since that reading. */
    u64 running_since;       /* A timestamp, or 0 while it is off the CPUs. */
    u64 unseen_ns;           /* What readings have shown beyond the time between switches. */
    bool blind, was_blind;   /* Its state is unknown; or has been since the last reading. */
    bool needs_origin;       /* It was already running when it was found. */

    /* How much of the above has been taken. */
    u64 taken_cpu_ns, taken_unseen_ns, taken_runnable_ns, taken_switches;
};

void thread_clock_switch(struct thread_clock *clock, u64 time, enum thread_state state);

/* A reading that is `polled` may be a tick old, and shows time that switch records miss. */
void thread_clock_read(struct thread_clock *clock, u64 time, struct raw_clock reading, bool polled);

/* Adds what the thread has used since the last call to `totals`, which may be NULL to discard it. */
void thread_clock_take(struct thread_clock *clock, u64 time, struct clock *totals);
