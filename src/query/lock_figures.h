/* The sums behind the lock tables and the summary. */
#pragma once

#include "query/locks.h"

/* Of all the repeats together. */
struct phase_figures {
    u64 count, total, longest;
    u64 p99, in_histogram; /* `p99` is 0 if it is not known. */
    /* The time that the recorded intervals stand for, and how much of it the thread was in each known state. */
    double sampled, running, runnable, blocked;
};

/* One lock, or one function's calls on it. */
struct lock_figures {
    const char *name;
    u32 lock;               /* An item of `struct lock_names`; or 0 for waits that only the kernel saw. */
    u32 function, location; /* The location is that of the function's heaviest call. */
    u64 location_weight;
    u64 acquired, failed;
    u64 blamed, handover;           /* A site's `blamed` includes its share of the lock's `handover`. */
    struct phase_figures phases[2]; /* By enum lock_phase. */
};

struct lock_sums {
    struct lock_names *names;
    bool *matches;                         /* By item. */
    VEC(struct lock_figures) locks, sites; /* The most waited for first, and idle ones last. */
    bool estimated;                        /* The selection is a part of the time, so counts are not known. */
};

/* Sums the locks that `name` means, or all for NULL. */
MUST_USE struct error *lock_sums_new(const struct selection *selection, const char *name, struct lock_sums **sums);
void lock_sums_free(struct lock_sums *sums);
DEFINE_CLEANUP(struct lock_sums, lock_sums_free)

/* For each item of the names, the site that is blamed most or NULL: an array for the caller to free. */
const struct lock_figures **lock_sums_culprits(const struct lock_sums *sums);

/* What holders did. `time` is estimated from the recorded intervals, and is of all the repeats together. */
struct holder_activity {
    u32 lock, holder;
    u32 state;    /* enum thread_state */
    u32 function; /* Where it ran or was blocked; or 0. */
    u32 syscall;  /* Text. */
    double time;
};

typedef VEC(struct holder_activity) holder_activities;

/* Appends them, the longest first. `matches` is by item of the names. */
void lock_holder_activities(const struct selection *selection, const struct lock_names *names, const bool *matches,
                            holder_activities *activities);

/* Visits each part of an interval that lies in the selection, with the time that one nanosecond of it stands for. */
typedef void interval_visitor(void *context, const struct lock_interval *interval, struct span part, double scale);
void visit_lock_intervals(const struct selection *selection, const struct lock_names *names, const bool *matches,
                          interval_visitor *visit, void *context);

/* Adds to `times`, which is by enum thread_state, how long the thread was in each during the span. */
void add_state_times(const struct analysis *analysis, struct span span, u64 times[STATE_PAUSED + 1]);

/* Whether some process was left out by --locks. */
bool some_locks_are_untraced(const struct profile *profile);
