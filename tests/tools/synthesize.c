/*
 * Writes a large, made-up recording for benchmarks: threads that run, block and wait for a CPU, in a call tree where a
 * few stacks are hot and most are not.
 *
 *   synthesize FILE [SAMPLES [THREADS [RANK]]]      10 million samples and 1,000 threads, unless told otherwise
 */
#include <fcntl.h>

#include "arch/arch.h"
#include "base/random.h"
#include "profile/writer.h"

enum {
    MODULES = 20,
    THREADS_IN_A_PROCESS = 50,
    RANKS_ON_A_HOST = 32,
    MEAN_TICKS_IN_A_STATE = 20,
    TICKS_BETWEEN_CLOCKS = 100,
    TICKS_BETWEEN_FLUSHES = 1000,
    MAX_DEPTH = 60,
};

#define TICK NS_PER_MS

struct task {
    enum thread_state state;
    u64 cpu_ns;
    u64 since; /* When it entered the state. */
};

struct world {
    struct profile *profile;
    u64 random, samples;
    struct task *tasks; /* By thread. */
};

static u32 formatted(struct profile *profile, const char *before, u32 number, const char *after)
{
    AUTO(free) char *text = text_format("%s%u%s", before, number, after);
    return profile_string(profile, text);
}

/* In [1, count), with the small ones far more likely. */
static u32 popular_row(struct world *world, size_t count)
{
    double unit = random_unit(&world->random);
    return 1 + (u32)(unit * unit * unit * unit * (double)(count - 1));
}

static void add_frames(struct world *world, u32 functions)
{
    struct profile *profile = world->profile;
    for (u32 i = 0; i < MODULES; i++)
        profile_module(profile, (struct module){.name = formatted(profile, "libpart", i, ".so"), .arch = ARCH_NATIVE});
    for (u32 i = 0; i < functions; i++) {
        u32 module = 1 + i % MODULES, file = formatted(profile, "src/unit", i / 16, ".cpp");
        u32 name = formatted(profile, "solver::Stage", i, "<double>::advance(std::vector<double> const&, int)");
        u32 function = profile_function(profile, (struct function){name, module, file, .line = 10});
        for (u32 line = 11; line < 15; line++) {
            u32 caller = i > MODULES && line == 14 ? profile->frames.items[4 * (i - MODULES) + 1].location : 0;
            u32 frame = profile_frame(profile, module, 0x1000 + 256 * i + 8 * line);
            profile->frames.items[frame].location =
                profile_location(profile, (struct location){function, file, line, caller});
        }
    }
}

/* Each new path branches off a known one, and goes a few calls deeper. */
static void add_stacks(struct world *world, size_t count)
{
    struct profile *profile = world->profile;
    AUTO(free) u32 *depths = NEW_ARRAY(u32, count + MAX_DEPTH);
    profile_stack(profile, 0, 1);
    while (profile->stacks.count < count) {
        u32 stack = 1 + (u32)random_below(&world->random, profile->stacks.count - 1);
        for (u64 calls = 1 + random_below(&world->random, 6); calls && depths[stack] < MAX_DEPTH; calls--) {
            u32 deeper = profile_stack(profile, stack, popular_row(world, profile->frames.count));
            depths[deeper] = depths[stack] + 1;
            stack = deeper;
        }
    }
}

static void add_tasks(struct profile *profile, u32 threads)
{
    u32 name = profile_string(profile, "solver");
    for (u32 i = 0; i < threads; i++) {
        if (i % THREADS_IN_A_PROCESS == 0)
            vec_push(&profile->processes,
                     {.run = 1, .pid = 1000 + i, .ppid = i ? 1000 : 1, .parent = i > 0, .name = name, .command = name});
        vec_push(&profile->threads, {.process = (u32)profile->processes.count - 1,
                                     .tid = 1000 + i,
                                     .name = formatted(profile, "worker-", i, "")});
    }
}

static void change_state(struct world *world, u32 thread, u64 time, u16 cpu)
{
    struct profile *profile = world->profile;
    struct task *task = &world->tasks[thread];
    if (task->state == STATE_BLOCKED) {
        u64 start = task->since;
        vec_push(&profile->waits, {start, time - start, thread, popular_row(world, 1 + profile->stacks.count / 100),
                                   .syscall = profile_string(profile, "futex"), .odds = 1, .reason = WAIT_LOCK});
    }
    task->state = task->state == STATE_RUNNING   ? STATE_BLOCKED
                  : task->state == STATE_BLOCKED ? STATE_RUNNABLE
                                                 : STATE_RUNNING;
    task->since = time;
    vec_push(&profile->switches, {time, thread, cpu, task->state});
}

static void advance(struct world *world, u32 thread, u64 tick, bool last)
{
    struct profile *profile = world->profile;
    struct task *task = &world->tasks[thread];
    u64 now = tick * TICK;
    u16 cpu = (u16)(thread - 1);
    if (task->state == STATE_RUNNING) {
        task->cpu_ns += TICK;
        vec_push(&profile->samples, {now - random_below(&world->random, TICK / 2), thread,
                                     popular_row(world, profile->stacks.count), .periods = 1, .cpu = cpu});
        world->samples++;
    }
    if (last || tick % TICKS_BETWEEN_CLOCKS == 0)
        vec_push(&profile->clocks, {.time = now, .cpu_ns = task->cpu_ns, .thread = thread});
    if (!last && (task->state == STATE_RUNNABLE || !random_below(&world->random, MEAN_TICKS_IN_A_STATE)))
        change_state(world, thread, now, cpu);
}

static struct error *simulate(struct world *world, int fd, u64 samples)
{
    struct profile *profile = world->profile;
    AUTO(writer_free) struct writer *writer = NULL;
    TRY(writer_open(fd, profile, &writer));
    for (u32 thread = 1; thread < profile->threads.count; thread++)
        vec_push(&profile->switches, {0, thread, (u16)(thread - 1), STATE_RUNNING});
    for (u64 tick = 1, last = false; !last; tick++) {
        last = world->samples >= samples;
        for (u32 thread = 1; thread < profile->threads.count; thread++)
            advance(world, thread, tick, last);
        if (last || tick % TICKS_BETWEEN_FLUSHES == 0) {
            profile->runs.items[1].duration = tick * TICK;
            profile->runs.items[1].flags |= last ? RUN_FINISHED | RUN_EXITED : 0;
            writer_touch(writer, &profile->runs, 1);
            TRY(writer_flush(writer));
        }
    }
    return NULL;
}

static u32 argument(int argc, char **argv, int index, u32 otherwise)
{
    return index < argc ? (u32)strtoul(argv[index], NULL, 10) : otherwise;
}

int main(int argc, char **argv)
{
    u32 samples = argument(argc, argv, 2, 10000000), threads = argument(argc, argv, 3, 1000);
    u32 rank = argument(argc, argv, 4, 0);
    AUTO(close) int fd = argc > 1 && threads ? open(argv[1], O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600) : -1;
    if (fd < 0) {
        (void)fputs("usage: synthesize FILE [SAMPLES [THREADS [RANK]]]\n", stderr);
        return 2;
    }
    AUTO(profile_free) struct profile *profile = profile_new();
    AUTO(free) struct task *tasks = NEW_ARRAY(struct task, threads + 1);
    struct world world = {.profile = profile, .tasks = tasks};
    add_frames(&world, 500 + samples / 500);
    add_stacks(&world, 2000 + samples / 30);
    add_tasks(profile, threads);
    u32 name = profile_string(profile, "solver");
    vec_push(&profile->runs, {.period_ns = TICK,
                              .program = name,
                              .command = name,
                              .host = formatted(profile, "node", rank / RANKS_ON_A_HOST, ""),
                              .source = profile_string(profile, "bpf"),
                              .arch = ARCH_NATIVE,
                              .cpus = threads,
                              .rank = rank,
                              .flags = RUN_STACKS | RUN_PER_CPU | RUN_LAUNCHED | (argc > 4 ? RUN_RANKED : 0)});
    world.random = rank; /* Ranks share their code, but not their samples. */
    AUTO(error_free) struct error *error = simulate(&world, fd, samples);
    if (error)
        (void)fprintf(stderr, "synthesize: %s\n", error->message);
    return error != NULL;
}
