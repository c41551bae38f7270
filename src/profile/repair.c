#include "profile/repair.h"

#include <inttypes.h>

#include "arch/arch.h"

/* Keeps the rows for which `keep`, an expression in the pointer `row`, is true. */
#define KEEP_ROWS(table, row, keep)           \
    do {                                      \
        size_t kept = 0;                      \
        vec_each (row, table) {               \
            if (!(keep))                      \
                continue;                     \
            if (row != &(table)->items[kept]) \
                (table)->items[kept] = *row;  \
            kept++;                           \
        }                                     \
        (table)->count = kept;                \
    } while (0)

#define LIMIT(field, highest, otherwise) ((field) = (field) <= (highest) ? (field) : (otherwise))

/* Nine years. Sums and differences of a few times then fit in an i64. */
#define MAX_TIME (UINT64_C(1) << 58)

static void limit_values(struct profile *profile)
{
    vec_each (run, &profile->runs) {
        LIMIT(run->arch, ARCH_ARM64, 0);
        LIMIT(run->duration, MAX_TIME, MAX_TIME);
        LIMIT(run->paused_ns, MAX_TIME, MAX_TIME);
        LIMIT(run->repeat, profile->runs.count, 0);
    }
    vec_each (module, &profile->modules) {
        LIMIT(module->arch, ARCH_ARM64, 0);
        LIMIT(module->kind, MODULE_NONE, MODULE_FILE);
    }
    vec_each (note, &profile->notes)
        LIMIT(note->level, NOTE_WARNING, NOTE_WARNING);
    vec_each (change, &profile->switches)
        LIMIT(change->state, STATE_PAUSED, STATE_UNKNOWN);
    vec_each (marker, &profile->markers) {
        LIMIT(marker->kind, MARKER_LOST, MARKER_USER);
        LIMIT(marker->start, MAX_TIME, MAX_TIME);
        LIMIT(marker->duration, MAX_TIME, MAX_TIME);
    }
    vec_each (wait, &profile->waits) {
        LIMIT(wait->reason, WAIT_TERMINAL, WAIT_OTHER);
        LIMIT(wait->start, MAX_TIME, MAX_TIME);
        LIMIT(wait->duration, MAX_TIME, MAX_TIME);
        wait->odds += !wait->odds;
    }
}

static u32 unknown_frame(struct profile *profile)
{
    return profile_bracketed_frame(profile, ROW_UNKNOWN);
}

static u32 unknown_location(struct profile *profile)
{
    u32 frame = unknown_frame(profile);
    return profile->frames.items[frame].location;
}

static u32 nameless_location(struct profile *profile, struct frame frame)
{
    if (!frame.module)
        return unknown_location(profile);
    const char *module = profile_text(profile, profile->modules.items[frame.module].name);
    AUTO(free) char *name = text_format("%.255s+0x%" PRIx64, module, frame.address);
    struct function function = {profile_string(profile, name), frame.module, .flags = FUNCTION_NAMELESS};
    return profile_location(profile, (struct location){.function = profile_function(profile, function)});
}

/* The tables grow on the way, so these loops go by index. */
static void name_everything(struct profile *profile)
{
    for (size_t id = 1; id < profile->locations.count; id++) {
        if (!profile->locations.items[id].function) {
            u32 unknown = unknown_location(profile);
            profile->locations.items[id].function = profile->locations.items[unknown].function;
        }
    }
    for (size_t id = 1; id < profile->frames.count; id++) {
        if (!profile->frames.items[id].location) {
            u32 location = nameless_location(profile, profile->frames.items[id]);
            profile->frames.items[id].location = location;
        }
    }
    for (size_t id = 1; id < profile->stacks.count; id++)
        if (!profile->stacks.items[id].frame)
            profile->stacks.items[id].frame = unknown_frame(profile);
}

static void adopt_orphans(struct profile *profile)
{
    if (profile->runs.count == 1)
        vec_push(&profile->runs, {.cpus = 1});
    u32 foster_parent = 0;
    for (size_t id = 1; id < profile->threads.count; id++) {
        struct thread *thread = &profile->threads.items[id];
        if (!thread->process && !foster_parent)
            foster_parent = (u32)vec_push(&profile->processes, {.name = profile_string(profile, ROW_UNKNOWN)});
        if (!thread->process)
            thread->process = foster_parent;
    }
    for (size_t id = 1; id < profile->processes.count; id++)
        if (!profile->processes.items[id].run)
            profile->processes.items[id].run = 1;
}

static struct run *run_of(struct profile *profile, u32 thread)
{
    return &profile->runs.items[profile->processes.items[profile->threads.items[thread].process].run];
}

/* Raises a value to the one before it, if need be. */
static inline void keep_rising(u64 *value, u64 *previous)
{
    if (*value < *previous || *value > MAX_TIME)
        *value = *previous;
    *previous = *value;
}

/* The latest values so far of one thread. */
struct progress {
    u64 sample_time, switch_time, count_time;
    struct clock clock;
};

static inline bool order_sample(struct sample *sample, struct progress *threads)
{
    keep_rising(&sample->time, &threads[sample->thread].sample_time);
    if (!sample->periods)
        sample->periods = 1;
    return sample->thread;
}

static inline bool order_switch(struct thread_switch *change, struct progress *threads)
{
    keep_rising(&change->time, &threads[change->thread].switch_time);
    return change->thread;
}

static bool order_clock(struct clock *clock, struct progress *threads)
{
    struct clock *previous = &threads[clock->thread].clock;
    keep_rising(&clock->time, &previous->time);
    keep_rising(&clock->cpu_ns, &previous->cpu_ns);
    keep_rising(&clock->kernel_ns, &previous->kernel_ns);
    keep_rising(&clock->runnable_ns, &previous->runnable_ns);
    keep_rising(&clock->switches, &previous->switches);
    return clock->thread;
}

/* Drops the rows that belong to no thread, too. */
static void put_in_order(struct profile *profile, struct progress *threads)
{
    KEEP_ROWS(&profile->samples, sample, order_sample(sample, threads));
    KEEP_ROWS(&profile->switches, change, order_switch(change, threads));
    KEEP_ROWS(&profile->clocks, clock, order_clock(clock, threads));
    KEEP_ROWS(&profile->waits, wait, wait->thread);
    KEEP_ROWS(&profile->counts, count, count->thread && count->event);
    AUTO(map_free) MAP(u64, u64) totals = {0};
    vec_each (count, &profile->counts) {
        keep_rising(&count->time, &threads[count->thread].count_time);
        keep_rising(&count->total, map_at(&totals, (u64)count->thread << 32 | count->event));
    }
}

/* An unfinished run lasted at least until the last thing that was seen in it. */
static void extend_unfinished_runs(struct profile *profile, const struct progress *threads)
{
    for (u32 id = 1; id < profile->threads.count; id++) {
        struct run *run = run_of(profile, id);
        const struct progress *last = &threads[id];
        if (!(run->flags & RUN_FINISHED))
            run->duration =
                max_u64(max_u64(run->duration, last->sample_time), max_u64(last->switch_time, last->clock.time));
    }
}

static void close_life(u64 *start, u64 *end, const struct run *run)
{
    *start = min_u64(*start, MAX_TIME);
    *end = max_u64(*start, *end && *end <= MAX_TIME ? *end : run->duration);
}

void profile_repair(struct profile *profile)
{
    limit_values(profile);
    name_everything(profile);
    adopt_orphans(profile);

    AUTO(free) struct progress *threads = NEW_ARRAY(struct progress, profile->threads.count);
    put_in_order(profile, threads);
    extend_unfinished_runs(profile, threads);
    for (u32 id = 1; id < profile->processes.count; id++) {
        struct process *process = &profile->processes.items[id];
        close_life(&process->start, &process->end, &profile->runs.items[process->run]);
    }
    for (u32 id = 1; id < profile->threads.count; id++)
        close_life(&profile->threads.items[id].start, &profile->threads.items[id].end, run_of(profile, id));
}
