/* What threads were doing over time, added up into as many columns as a screen has. */
#pragma once

#include "query/selection.h"

enum activity {
    ACTIVITY_RUNNING,  /* For a thread that has no switches, its samples place this time. */
    ACTIVITY_SPINNING, /* Running, in the period before a sample that found it spinning. */
    ACTIVITY_RUNNABLE,
    ACTIVITY_BLOCKED,
    ACTIVITY_UNKNOWN, /* Records were lost, recording was paused, or the source cannot tell. */
    ACTIVITY_COUNT,
};

/* [from, to), cut into columns whose lengths differ by at most a nanosecond. Neither may be empty. */
struct timeline_window {
    u64 from, to;
    u32 columns;
};

struct timeline_column {
    u64 time[ACTIVITY_COUNT];
};

/* Borrows the analysis. Any number of threads may query it at once. */
struct timeline *timeline_new(const struct analysis *analysis);
void timeline_free(struct timeline *timeline);
DEFINE_CLEANUP(struct timeline, timeline_free)

static inline u64 timeline_column_start(struct timeline_window window, u32 column)
{
    return window.from + scale_u64(window.to - window.from, column, window.columns);
}

/* The column that holds `time`, or one shortly before it. */
static inline u32 timeline_column_near(struct timeline_window window, u64 time)
{
    return (u32)scale_u64(excess(min_u64(time, window.to - 1), window.from), window.columns, window.to - window.from);
}

/* Adds each nanosecond that the threads lived in the window to one of `columns`, under one activity. */
void timeline_add_threads(const struct timeline *timeline, struct timeline_window window, const u32 *threads,
                          size_t thread_count, struct timeline_column *columns);

/* One stretch of one thread in one state. */
struct moment {
    u64 start, end;
    enum thread_state state;
    u16 cpu;                 /* Or NO_CPU. */
    u32 stack;               /* Where it was blocked, or the sample that covers it; or 0. */
    bool spinning;           /* That sample found it spinning. */
    bool estimated;          /* The stack was seen at another time, or on a thread like this one. */
    const struct wait *wait; /* What is known of this very wait, or NULL. */
};

/* The stretch that has the most of [from, to), which is one pixel. False if the thread was not alive then. */
bool timeline_find_moment(const struct timeline *timeline, u32 thread, u64 from, u64 to, struct moment *moment);
