#include "query/analysis.h"

#include "profile/reader.h"
#include "query/kinds.h"
#include "query/parallelism.h"
#include "query/stacks.h"

struct analysis *analysis_new(struct profile *profile)
{
    struct analysis *analysis = NEW(struct analysis);
    analysis->profile = profile;
    analysis->all_blocked = frame_function(profile, profile_bracketed_frame(profile, ROW_ALL_BLOCKED), false);
    analysis->weights = weights_new(profile);
    analysis->function_kinds = function_kinds_new(profile);
    analysis->stack_efforts = stack_efforts_new(profile, analysis->function_kinds);
    analysis->parallelism = parallelism_new(profile, analysis->weights);
    vec_each (run, &profile->runs) {
        analysis->duration = max_u64(analysis->duration, run->duration);
        analysis->run_flags |= run->flags;
        analysis->period = max_u64(analysis->period, run->period_ns);
    }
    for (u32 repeat = 0; repeat < analysis->weights->repeats; repeat++)
        analysis->elapsed += vec_last(&analysis->parallelism->curves[repeat])->time;
    analysis->elapsed /= max_u64(analysis->weights->repeats, 1);
    return analysis;
}

struct error *analysis_load(const char *const *paths, size_t count, struct analysis **analysis)
{
    struct profile *profile = NULL;
    TRY(profile_load(paths, count, &profile));
    *analysis = analysis_new(profile);
    return NULL;
}

void analysis_free(struct analysis *analysis)
{
    parallelism_free(analysis->parallelism, analysis->weights->repeats);
    free(analysis->stack_efforts);
    free(analysis->function_kinds);
    weights_free(analysis->weights);
    profile_free(analysis->profile);
    free(analysis);
}
