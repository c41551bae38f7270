/*
 * From samples to time. Counted totals are divided among stacks once, before any filter, in integers that sum exactly.
 * Every view adds up these slices, which is why the views agree.
 */
#pragma once

#include "profile/profile.h"

#define NO_CPU UINT16_MAX
#define BRIEF_PERIODS 4 /* A thread that runs for fewer is brief. */

enum slice_flags {
    SLICE_POOLED = 1 << 0,   /* An estimate: the stack was seen on a brief thread like this one. */
    SLICE_BORROWED = 1 << 1, /* An estimate: the stack was seen in another wait of this thread. */
    SLICE_IDLE = 1 << 2,     /* A CPU had nothing to do. It is not CPU time. */
    SLICE_BLOCKED = 1 << 3,
};

/*
 * A part of one thread's total. A slice of CPU time or of an event is a point in time, at the end of what it stands
 * for. A slice of blocked time covers [time, time + weight).
 */
struct slice {
    u64 time;
    u64 weight; /* Nanoseconds, or events. */
    u32 thread;
    u32 stack; /* Never 0: what no sample places has a bracketed row as its stack. */
    union {
        u32 wait;     /* Blocked time: one more than the index of the wait row that describes it, or 0. */
        u32 crowding; /* CPU time: for the query layer to fill in. See query/parallelism.h. */
    };
    u16 cpu;    /* Or NO_CPU. */
    u8 samples; /* 1 or 0. For blocked time, whether an interval starts here. */
    u8 flags;
};

/* Thread T's slices are items[starts[T]] up to items[starts[T + 1]], in order of time. */
struct slices {
    struct slice *items;
    size_t *starts;
};

/* A thread is in `state` from `start` to the start of its next interval, or to its end. */
struct state_interval {
    u64 start;
    u16 state; /* enum thread_state */
    u16 cpu;   /* Or NO_CPU. */
};

/* Laid out like `struct slices`. A thread's intervals cover its life exactly, and none is empty. */
struct states {
    struct state_interval *items;
    size_t *starts;
};

/* The times sum to the thread's life exactly. `running` is its CPU time. */
struct thread_times {
    u64 running, runnable, blocked, stolen, unknown, paused;
    u64 switches;
};

struct weights {
    struct slices *events; /* By event. Event 0 is CPU time. */
    size_t event_count;
    struct slices blocked;
    struct states states;
    struct thread_times *times; /* By thread. */
    u32 repeats;                /* At least 1. Nothing here is divided by it. */
};

/*
 * Adds the stacks of bracketed rows to the profile, and charges masked time. Slices and states take the place of its
 * samples and switches, which are emptied. The profile must not change afterwards.
 */
struct weights *weights_new(struct profile *profile);
void weights_free(struct weights *weights);
DEFINE_CLEANUP(struct weights, weights_free)

/* Visits a pointer to each of one thread's rows in a `struct slices` or a `struct states`. */
#define thread_each(row, rows, thread)                                                   \
    for (const __typeof__(*(rows)->items) *row = (rows)->items + (rows)->starts[thread]; \
         row < (rows)->items + (rows)->starts[(thread) + 1]; row++)

static inline u64 state_interval_end(const struct profile *profile, const struct states *states, u32 thread,
                                     const struct state_interval *interval)
{
    bool last = interval + 1 == states->items + states->starts[thread + 1];
    return last ? profile->threads.items[thread].end : interval[1].start;
}

/* The thread's interval that holds `time`, or the nearest. With none at all, it is the end of the thread's rows. */
const struct state_interval *state_interval_at(const struct states *states, u32 thread, u64 time);

/* Whether the thread's switches say when it ran. A source that polls only sees when it is blocked. */
bool thread_has_switches(const struct states *states, u32 thread);

/* Asks for huge pages under a large array that is about to be filled. Page faults would cost more than the filling. */
void advise_huge_pages(void *array, size_t size);

static inline const struct run *thread_run(const struct profile *profile, u32 thread)
{
    return &profile->runs.items[profile->processes.items[profile->threads.items[thread].process].run];
}

static inline bool thread_is_idle(const struct profile *profile, u32 thread)
{
    return profile->processes.items[profile->threads.items[thread].process].flags & PROCESS_IDLE;
}
