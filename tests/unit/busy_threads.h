/* A small seeded recording of threads that run, spin, wait for a CPU and block. */
#pragma once

#include "base/random.h"
#include "query/analysis.h"

#define BUSY_THREADS 5
#define BUSY_DURATION (200 * NS_PER_MS)
#define BUSY_STACKS 200

static inline u32 busy_frame(struct profile *profile, const char *name)
{
    u32 module = profile_module(profile, (struct module){.name = profile_string(profile, "libc.so.6")});
    u32 function =
        profile_function(profile, (struct function){.name = profile_string(profile, name), .module = module});
    u32 frame = profile_frame(profile, module, function);
    profile->frames.items[frame].location = profile_location(profile, (struct location){.function = function});
    return frame;
}

static inline void add_busy_thread(struct profile *profile, const u32 *stacks, u64 *seed)
{
    u64 start = random_below(seed, BUSY_DURATION / 4), end = BUSY_DURATION - random_below(seed, BUSY_DURATION / 4);
    u32 thread = (u32)vec_push(&profile->threads, {start, end, .process = 1, .tid = (u32)profile->threads.count});
    u64 cpu = 0;
    for (u64 time = start, turn = 0, length; time < end; time += length, turn++) {
        static const u16 cycle[] = {STATE_RUNNING, STATE_BLOCKED, STATE_RUNNABLE};
        length = min_u64(1 + random_below(seed, 2 * NS_PER_MS), end - time);
        vec_push(&profile->switches, {time, thread, 0, cycle[turn % 3]});
        if (turn % 3)
            continue;
        cpu += length;
        u32 stack = stacks[random_below(seed, 4) ? 1 + random_below(seed, BUSY_STACKS - 1) : 0];
        vec_push(&profile->samples, {time + length / 2, thread, stack, .periods = 1});
    }
    vec_push(&profile->clocks, {.time = end, .cpu_ns = cpu, .thread = thread});
}

static inline struct profile *busy_profile_new(u64 seed)
{
    static const char *const names[] = {"parse", "plan", "solve", "emit", "flush"};
    struct profile *profile = profile_new();
    vec_push(&profile->runs, {.duration = BUSY_DURATION, .period_ns = NS_PER_MS, .cpus = 4, .flags = RUN_STACKS});
    vec_push(&profile->processes, {.end = BUSY_DURATION, .run = 1, .pid = 1});

    u32 main_stack = profile_stack(profile, 0, busy_frame(profile, "main"));
    u32 stacks[BUSY_STACKS] = {profile_stack(profile, main_stack, busy_frame(profile, "pthread_spin_lock")),
                               main_stack};
    for (size_t i = 2; i < BUSY_STACKS; i++) {
        u32 frame = busy_frame(profile, names[random_below(&seed, COUNT_OF(names))]);
        stacks[i] = profile_stack(profile, stacks[1 + random_below(&seed, i - 1)], frame);
    }
    for (int i = 0; i < BUSY_THREADS; i++)
        add_busy_thread(profile, stacks, &seed);
    return profile;
}

static inline struct analysis *busy_threads_new(u64 seed)
{
    return analysis_new(busy_profile_new(seed));
}
