/* What the parts of weights_new() share. Nothing else includes this. */
#pragma once

#include "profile/shares.h"
#include "profile/weights.h"

typedef VEC(struct slice) slice_vec;

/* The rows of a table, by key: those of key K are rows[starts[K]] up to rows[starts[K + 1]], in the table's order. */
struct grouping {
    u32 *rows;
    size_t *starts;
};

struct row_list {
    const u32 *rows;
    size_t count;
};

static inline struct row_list grouping_rows(const struct grouping *grouping, size_t key)
{
    return (struct row_list){grouping->rows + grouping->starts[key], grouping->starts[key + 1] - grouping->starts[key]};
}

struct stretch {
    u64 start, end;
};

typedef VEC(struct stretch) stretch_vec;

struct weighing {
    struct profile *profile;
    struct weights *weights;
    struct grouping samples, counts;         /* By event * number of threads + thread. */
    struct grouping clocks, switches, waits; /* By thread. */
    stretch_vec *gaps;                       /* By run: where records were lost. In order, with no overlaps. */
    u32 unsampled, kernel, lost, idle;       /* The stacks of bracketed rows. */
    u32 *thread_pools;                       /* By thread: one more than the index of its pool, or 0. */
    VEC(struct lenders) pools;               /* The rows that they lend are samples. */
};

/* The thread's last clock row, or all zeros. */
static inline struct clock final_clock(const struct weighing *weighing, u32 thread)
{
    struct row_list clocks = grouping_rows(&weighing->clocks, thread);
    return clocks.count ? weighing->profile->clocks.items[clocks.rows[clocks.count - 1]] : (struct clock){0};
}

/* The steps, in order. */
void weigh_states(struct weighing *weighing);
void pool_brief_threads(struct weighing *weighing);
void weigh_event(struct weighing *weighing, u32 event);
void weigh_thread_times(struct weighing *weighing);
void weigh_blocked_time(struct weighing *weighing);

/* Makes room for about `count`. */
void reserve_slices(slice_vec *slices, size_t count);

/* Replaces `running` with the parts of `within` in which the thread ran or may have; failing that, with all of it. */
void find_running(const struct weighing *weighing, u32 thread, struct stretch within, stretch_vec *running);
