/* Did the change help? Two recordings, compared with a verdict on each row. */
#pragma once

#include "query/selection.h"
#include "query/table.h"

struct diff_options {
    bool total; /* Compare total time instead of self time. */
};

struct diff {
    const char *sentence; /* What changed, in plain words. */
    /* function, module, before_s, after_s, change_s, verdict, change_low_s, change_high_s. The largest change is first.
     */
    struct table *functions;
    /* measure, before, after, change, verdict: elapsed and CPU time, events, locks and calls. */
    struct table *measures;
    double slowdown; /* The larger significant rise in elapsed or CPU time, where 0.1 is 10%; or 0. */
};

struct diff *query_diff(const struct selection *before, const struct selection *after, struct diff_options options);
void diff_free(struct diff *diff);
DEFINE_CLEANUP(struct diff, diff_free)
