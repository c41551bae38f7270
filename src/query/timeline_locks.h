/* The holds of locks and the waits for them, by thread and time. */
#pragma once

#include "query/locks.h"
#include "query/timeline.h"

/* The places in a `struct timeline_column` that a lock's timeline uses. */
enum {
    LOCK_ACTIVITY_HOLDING,
    LOCK_ACTIVITY_WAITING,
};

/* Any number of threads may query it at once. */
struct lock_timeline {
    struct lock_names *names;
    lock_span_vec spans; /* In order of thread and start. */
    u64 *latest_ends;    /* By span: the latest end of its thread's spans so far. Holds overlap. */
};

struct lock_timeline *lock_timeline_new(const struct analysis *analysis);
void lock_timeline_free(struct lock_timeline *timeline);
DEFINE_CLEANUP(struct lock_timeline, lock_timeline_free)

/* Adds the threads' holds and waits in the window to `columns`. `locks` is as lock_names_match() gives it. */
void lock_timeline_add_threads(const struct lock_timeline *timeline, const bool *locks, struct timeline_window window,
                               const u32 *threads, size_t thread_count, struct timeline_column *columns);

/* The thread's wait or hold that began last of those that cover `time`; or NULL. */
const struct lock_span *lock_timeline_find(const struct lock_timeline *timeline, u32 thread, u64 time);

struct lock_holder {
    u32 thread, function; /* Either may be 0. */
    u64 time;             /* Within the wait, while it had the lock. */
};

/*
 * Who held the lock for most of a wait. For a group of locks, whose holds may be of any of them, it is the thread that
 * held the awaited one last.
 */
struct lock_holder lock_timeline_holder(const struct lock_timeline *timeline, const struct lock_span *wait);

/*
 * The longest waits that overlap the selection, for the locks that `filter.lock` names: thread, function, start_s,
 * wait_s, holder, holder_function, held_at_s. `thread` and `holder` are rows of the profile.
 */
MUST_USE struct error *query_longest_lock_waits(const struct lock_timeline *timeline, const struct selection *selection,
                                                struct table **table);
