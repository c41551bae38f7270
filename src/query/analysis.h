/* A profile that is loaded and weighed. Queries only read it, so any number of threads may query it at once. */
#pragma once

#include "base/error.h"
#include "profile/weights.h"

struct analysis {
    struct profile *profile;
    struct weights *weights;
    u64 duration;                    /* Of the longest run: the end of the time axis. */
    u64 elapsed;                     /* Of the mean repeat, in which ranks and hosts run side by side. */
    u64 period;                      /* The longest mean time between samples of any run. */
    u32 all_blocked;                 /* The function of that row. */
    u32 run_flags;                   /* Those that any run has. */
    u8 *function_kinds;              /* By function: see kinds.h. */
    u8 *stack_efforts;               /* By stack: see kinds.h. */
    struct parallelism *parallelism; /* See parallelism.h. */
};

/* Takes the profile over. */
struct analysis *analysis_new(struct profile *profile);

/* Several files are merged. */
MUST_USE struct error *analysis_load(const char *const *paths, size_t count, struct analysis **analysis);

void analysis_free(struct analysis *analysis);
DEFINE_CLEANUP(struct analysis, analysis_free)

static inline const struct process *thread_process(const struct profile *profile, u32 thread)
{
    return &profile->processes.items[profile->threads.items[thread].process];
}

static inline const char *function_name(const struct profile *profile, u32 function)
{
    return profile_text(profile, profile->functions.items[function].name);
}

static inline const char *function_module_name(const struct profile *profile, u32 function)
{
    return profile_text(profile, profile->modules.items[profile->functions.items[function].module].name);
}
