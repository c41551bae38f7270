/* How many threads ran at each moment, and what that means for each slice of CPU time. */
#pragma once

#include "query/analysis.h"

/* Against the CPUs available. */
enum utilisation {
    UTILISATION_IDLE,  /* Under half a CPU. */
    UTILISATION_POOR,  /* Up to 50%. */
    UTILISATION_OK,    /* Up to 85%. */
    UTILISATION_IDEAL, /* More. */
    UTILISATION_OVER,  /* Threads that want a CPU are more than 115% of them. */
    UTILISATION_COUNT,
};

extern const char *const utilisation_names[UTILISATION_COUNT];

/* From `time` to the next step, `running` threads are on a CPU and `runnable` more wait for one. */
struct load_step {
    u64 time;
    u32 running, runnable;
};

/* In order of time. The last step is the end, at which nothing runs. */
typedef VEC(struct load_step) load_curve;

struct parallelism {
    load_curve *curves; /* By repeat. Ranks and hosts share one. */
    u32 cpus;           /* Available to one repeat. */
};

/* Also sets each CPU slice's `crowding`. */
struct parallelism *parallelism_new(const struct profile *profile, struct weights *weights);
void parallelism_free(struct parallelism *parallelism, u32 repeats);

enum utilisation utilisation_of(double running, double runnable, u32 cpus);

/* How many threads ran when a slice of CPU time did. At least 1. */
static inline u32 slice_running(const struct slice *slice)
{
    return slice->crowding / 8;
}

static inline enum utilisation slice_utilisation(const struct slice *slice)
{
    return slice->crowding % 8;
}

/* The elapsed time in [from, to) of the mean repeat, by how many threads ran and by utilisation. */
struct load_histogram {
    u64_vec by_running; /* Never empty. */
    u64 by_utilisation[UTILISATION_COUNT];
    u64 queued;         /* The part of by_running[0] in which a thread was waiting for a CPU. */
    u64 alone_by_force; /* Likewise of by_running[1]. */
    u64 elapsed;
};

/* The caller frees `by_running`. */
struct load_histogram load_histogram_of(const struct analysis *analysis, u64 from, u64 to);
