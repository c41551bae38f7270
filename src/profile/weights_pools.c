/*
 * Most threads that run for less than a period get no sample. Where the sampling clock runs across tasks, the few that
 * do are a fair draw from the rest, and lend them their stacks.
 */
#include "profile/weighing.h"

struct pool_key {
    u32 run, program, name;
    u32 origin; /* Tells apart a program's first thread, a forked child's, and the threads that either starts. */
};

static struct pool_key pool_key_of(const struct profile *profile, u32 id)
{
    const struct thread *thread = &profile->threads.items[id];
    const struct process *process = &profile->processes.items[thread->process];
    u32 origin = thread->tid != process->pid ? 0 : process->flags & PROCESS_EXECED ? 1 : 2;
    return (struct pool_key){process->run, process->name, thread->name, origin};
}

/*
 * A thread that runs for T of a period P is sampled with a chance of T / P. So each that is speaks for P - T of time in
 * others like it, which keeps every entry function's share right although an unsampled thread's own is not known.
 */
static void add_lender(struct lenders *pool, struct row_list samples, u64 time, u64 period)
{
    u64 share = max_u64(excess(period, time), period / 64);
    for (size_t at = 0; at < samples.count; at++)
        lenders_add(pool, samples.rows[at], share / samples.count + 1);
}

void pool_brief_threads(struct weighing *weighing)
{
    const struct profile *profile = weighing->profile;
    AUTO(map_free) MAP(struct pool_key, u32) by_key = {0};
    weighing->thread_pools = NEW_ARRAY(u32, profile->threads.count);
    for (u32 thread = 1; thread < profile->threads.count; thread++) {
        const struct run *run = thread_run(profile, thread);
        struct clock clock = final_clock(weighing, thread);
        u64 time = excess(clock.cpu_ns, clock.kernel_ns);
        if (!(run->flags & RUN_PER_CPU) || !time || time / BRIEF_PERIODS >= run->period_ns)
            continue;
        u32 *id = map_at(&by_key, pool_key_of(profile, thread));
        if (!*id)
            *id = (u32)vec_push(&weighing->pools, {0}) + 1;
        struct lenders *pool = &weighing->pools.items[*id - 1];
        struct row_list samples = grouping_rows(&weighing->samples, thread);
        if (samples.count) {
            add_lender(pool, samples, time, run->period_ns);
        } else {
            pool->divider.total = saturating_add(pool->divider.total, time);
            weighing->thread_pools[thread] = *id;
        }
    }
}
