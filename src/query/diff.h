/* Did the change help? Two recordings, compared with a verdict on each row. */
#pragma once

#include "query/selection.h"
#include "query/table.h"

#define USUAL_DRIFT 0.02

struct diff_options {
    bool total;       /* Compare total time instead of self time. */
    bool drift_given; /* If not, it is USUAL_DRIFT. */
    double drift;     /* The share by which times may move between two recordings for reasons of the machine's own. */
};

/* In each table, rows with a verdict come first, and then the largest changes. */
struct diff {
    const char *sentence; /* What changed, in plain words. */
    const char *basis;    /* What the verdicts rest on. */
    /* function, module, before_s, after_s, change_s, verdict, change_low_s, change_high_s, margin_s, change_share */
    struct table *functions;
    struct table *measures; /* Elapsed, CPU and lock times: `measure`, then likewise. */
    struct table *counts;   /* Events, acquisitions and calls: likewise, without "_s". Verdicts are more or fewer. */
    /* Significant rises, where 0.1 is 10%; or 0. Elapsed time has none under a filter of tasks or stacks. */
    double elapsed_rise, cpu_rise;
};

struct diff *query_diff(const struct selection *before, const struct selection *after, struct diff_options options);
void diff_free(struct diff *diff);
DEFINE_CLEANUP(struct diff, diff_free)
