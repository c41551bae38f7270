/* Which MPI rank holds up the others. They spin as they wait for it, so only time outside MPI counts as work. */
#include "base/registry.h"
#include "query/stacks.h"
#include "query/summary.h"

#define NOTABLE_EXCESS 1.1

static bool is_mpi(const struct profile *profile, u32 function)
{
    static const char *const modules[] = {"libmpi", "libopen-pal", "libopen-rte", "libpmix", "libucp", "libfabric"};
    for (size_t i = 0; i < COUNT_OF(modules); i++)
        if (strncmp(function_module_name(profile, function), modules[i], strlen(modules[i])) == 0)
            return true;
    const char *name = function_name(profile, function);
    return strncasecmp(name, "MPI_", strlen("MPI_")) == 0 || strncasecmp(name, "PMPI_", strlen("PMPI_")) == 0;
}

struct work {
    const struct profile *profile;
    bool *in_mpi; /* By stack. */
    u64 *by_run;
};

static void add_slice(void *context, const struct slice *slice)
{
    struct work *work = context;
    if (!work->in_mpi[slice->stack])
        work->by_run[thread_process(work->profile, slice->thread)->run] += slice->weight;
}

static u64 *work_by_run(const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    AUTO(free) bool *functions = NEW_ARRAY(bool, profile->functions.count);
    for (u32 function = 1; function < profile->functions.count; function++)
        functions[function] = is_mpi(profile, function);
    AUTO(free) bool *in_mpi = NEW_ARRAY(bool, profile->stacks.count);
    for (u32 stack = 1; stack < profile->stacks.count; stack++)
        in_mpi[stack] = in_mpi[profile->stacks.items[stack].parent] || functions[stack_function(profile, stack, true)];
    struct work work = {profile, in_mpi, NEW_ARRAY(u64, profile->runs.count)};
    selection_visit(selection, 0, add_slice, &work);
    return work.by_run;
}

static void add_findings(const struct selection *selection, struct summary *summary)
{
    const struct profile *profile = selection->profile;
    if (!(selection->analysis->run_flags & RUN_RANKED) || selection->filter.weight != WEIGHT_CPU)
        return;
    AUTO(free) u64 *by_run = work_by_run(selection);
    AUTO(map_free) MAP(u32, u64) by_rank = {0};
    const struct run *slowest = NULL;
    u64 most = 0, sum = 0;
    vec_each (run, &profile->runs) {
        if (!(run->flags & RUN_RANKED))
            continue;
        sum += by_run[run - profile->runs.items];
        u64 work = *map_at(&by_rank, run->rank) += by_run[run - profile->runs.items];
        if (work > most) {
            most = work;
            slowest = run;
        }
    }
    if (by_rank.count < 2 || !slowest)
        return;
    double ratio = (double)most * (double)by_rank.count / (double)sum;
    if (ratio < NOTABLE_EXCESS)
        summary_add(summary, FINDING_SERIAL, 0, NULL,
                    "The %zu ranks are balanced: none has over %.2fx the mean CPU time outside MPI.", by_rank.count,
                    ratio);
    else
        summary_add(summary, FINDING_SERIAL, 0, "report --by rank",
                    "Rank %u, on %s, is the slowest of %zu: it has %.1fx the mean CPU time outside MPI.", slowest->rank,
                    profile_text(profile, slowest->host), by_rank.count, ratio);
}

static const struct summary_part ranks = {add_findings};
REGISTER(summary_part, ranks);
