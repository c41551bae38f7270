/* Time and events by function, with what is known of their error. */
#pragma once

#include "query/kinds.h"
#include "query/parallelism.h"
#include "query/selection.h"

struct function_amount {
    u64 self, total; /* `total` counts a stack once, however often the function is in it. */
    u64 samples;     /* Of `self`. */
};

/* An array by function, for the caller to free. Function 0 has the whole. */
struct function_amount *selection_by_function(const struct selection *selection, u32 event);

/* The same, from an array by stack. */
struct function_amount *stacks_by_function(const struct selection *selection, const struct amount *by_stack);

/* Whether it is the row for spent's own code in the program. Shares leave its time out. */
bool function_is_probes(const struct profile *profile, u32 function);

/* The self time of that row. It is 0 if there is no other time, so that shares still have a whole. */
u64 probes_time(const struct profile *profile, const struct function_amount *amounts);

/* More about a function's self time. Only CPU time is in the splits and in `elapsed`. */
struct function_detail {
    u64 by_utilisation[UTILISATION_COUNT];
    u64 by_effort[EFFORT_COUNT];
    u64 elapsed;   /* Its share of elapsed time. */
    u64 low, high; /* The 95% interval. */
    double error;  /* The standard error, widened as the interval is when there are few repeats. */
};

struct function_times {
    struct amount *by_stack;
    struct function_amount *amounts; /* By function. Function 0 has the whole. */
    struct function_detail *details; /* Likewise. */
    struct load_histogram load;
};

/* With every task selected, `elapsed` sums exactly to the elapsed time, of which [all blocked] has its part. */
struct function_times function_times_of(const struct selection *selection);
void function_times_release(struct function_times *times);

static inline void cleanup_function_times_release(struct function_times *times)
{
    function_times_release(times);
}

/* Whether one's self time is above the other's by more than noise. */
bool function_times_differ(const struct function_times *times, u32 a, u32 b);
