/*
 * Verdicts on many figures at once. Runs are the unit: each figure has one value in each run, and Student's t compares
 * the sides. The chance that any verdict of one comparison is false is held to 1%.
 */
#pragma once

#include "base/strings.h"
#include "query/statistics.h"

enum side {
    BEFORE,
    AFTER,
    SIDES,
};

struct compared {
    const char *name, *module;
    u32 function; /* In the profile that came after, or 0. */
    double unit;  /* The grain of a value, such as what one sample is worth. */
    u64 sums[SIDES];
    struct moments moments[SIDES];
    u64 pending; /* The value in the run that is being added. */

    /* Set by comparison_judge(). */
    i64 means[SIDES];
    i64 low, high; /* The interval of the change. */
    int verdict;   /* The sign of the change, or 0 if it is unclear. */
};

/* All zeros is an empty one. */
struct comparison {
    VEC(struct compared) rows;
    MAP(u64, u32) by_key;
    u32 runs[SIDES];
    struct strings strings;
};

/* The row with this key, which is added if need be. The pointer lasts until the next call. */
struct compared *comparison_row(struct comparison *comparison, const char *name, const char *qualifier);

/* Takes every row's `pending` as its value in one more run. */
void comparison_end_run(struct comparison *comparison, enum side side);

struct judging {
    double drift; /* The share by which a figure may move between two recordings, unseen in either's repeats. */
    bool by_size; /* Rows are of one kind, so the larger ones get more of the 1%. */
};

/* Also puts the rows in order: those with a verdict first, and then by the size of the change. */
void comparison_judge(struct comparison *comparison, struct judging judging);

void comparison_release(struct comparison *comparison);

static inline void cleanup_comparison_release(struct comparison *comparison)
{
    comparison_release(comparison);
}
