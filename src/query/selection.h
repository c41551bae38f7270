/* The part of a recording that a query adds up. */
#pragma once

#include "query/analysis.h"

enum weight_kind {
    WEIGHT_CPU,
    WEIGHT_BLOCKED,
    WEIGHT_WALL, /* Both. */
};

/* What the user asked for. All zeros keeps everything. */
struct filter {
    u32 pid, tid;
    const char *process, *thread, *module; /* Names. */
    const char *focus;                     /* An extended regular expression. */
    u64 from, to;                          /* [from, to). A `to` of 0 is the end. */
    const char *lock;                      /* Only the lock queries look at it. */
    const char *holding;
    const u32 *threads; /* Rows of the profile, unless there are none. */
    size_t thread_count;
    enum weight_kind weight;
    bool no_inline;
};

/* [start, end) of one thread. */
struct span {
    u64 start, end;
    u32 thread;
};

typedef VEC(struct span) span_vec;

/* Borrows the analysis and whatever the filter points to. */
struct selection {
    const struct analysis *analysis;
    const struct profile *profile;
    struct filter filter;
    u64 from, to;   /* `to` is UINT64_MAX for the end. */
    bool *threads;  /* By thread. */
    bool *stacks;   /* By stack, or NULL for all. */
    span_vec spans; /* What is kept of the kept threads: in order of thread and time, with no overlaps. */
    u32_vec listed; /* What `filter.threads` points to, in the selection of one repeat. */
    bool narrowed;  /* By selection_narrow(). */
    u32 divisor;    /* The number of repeats. Weights are divided by it, to give the mean run. */
};

MUST_USE struct error *selection_new(const struct analysis *analysis, const struct filter *filter,
                                     struct selection **selection);
/* Fails, with near matches, if the filter names a process, thread or module that is not there. */
MUST_USE struct error *filter_check_names(const struct profile *profile, const struct filter *filter);
void selection_free(struct selection *selection);
DEFINE_CLEANUP(struct selection, selection_free)

/* Keeps only what lies in these spans too. They may overlap and come in any order, and are sorted in place. */
void selection_narrow(struct selection *selection, span_vec *spans);

/* A copy that keeps only one repeat, whose weights are not divided. */
struct selection *selection_of_repeat(const struct selection *selection, u32 repeat);

/* Whether nothing but time was filtered. */
bool selection_has_every_task(const struct selection *selection);

/* Appends the spans in which the named lock was held, for `filter.holding`. The lock queries define it. */
MUST_USE struct error *lock_hold_spans(const struct analysis *analysis, const char *lock, span_vec *spans);

static inline bool selection_has_stack(const struct selection *selection, u32 stack)
{
    return !selection->stacks || selection->stacks[stack];
}

/*
 * Visits each selected slice of an event, thread by thread. Event 0 is the time that `filter.weight` names: CPU slices
 * in order of time, then blocked ones. Weights are already clipped to the spans and divided. Idle time is left out.
 */
typedef void slice_visitor(void *context, const struct slice *slice);
void selection_visit(const struct selection *selection, u32 event, slice_visitor *visit, void *context);

struct amount {
    u64 weight, samples;
};

/* The same slices, summed: an array by stack, for the caller to free. */
struct amount *selection_by_stack(const struct selection *selection, u32 event);

/* Likewise, an array by thread. */
u64 *selection_by_thread(const struct selection *selection, u32 event);
