#include "query/parallelism.h"

#include "profile/shares.h"

const char *const utilisation_names[UTILISATION_COUNT] = {"idle", "poor", "ok", "ideal", "over"};

enum utilisation utilisation_of(double running, double runnable, u32 cpus)
{
    if (running < 0.5)
        return UTILISATION_IDLE;
    if (running + runnable > 1.15 * cpus)
        return UTILISATION_OVER;
    if (running <= 0.5 * cpus)
        return UTILISATION_POOR;
    return running <= 0.85 * cpus ? UTILISATION_OK : UTILISATION_IDEAL;
}

/* A change of one thread's state is one sortable word: its time, then two bits each for the states before and after. */
#define CHANGE_BITS 4
#define LATEST_TIME (UINT64_MAX >> CHANGE_BITS)

static void add_change(u64_vec *changes, u64 time, u32 before, u32 after)
{
    before = (u32)min_u64(before, STATE_BLOCKED);
    after = (u32)min_u64(after, STATE_BLOCKED);
    if (before != after)
        vec_push(changes, min_u64(time, LATEST_TIME) << CHANGE_BITS | before << 2 | after);
}

static void add_switches(const struct profile *profile, const struct states *states, u32 thread, u64_vec *changes)
{
    u32 state = STATE_BLOCKED;
    thread_each (interval, states, thread) {
        add_change(changes, interval->start, state, interval->state);
        state = interval->state;
    }
    add_change(changes, profile->threads.items[thread].end, state, STATE_BLOCKED);
}

/* With no switches to go by, a thread ran for each slice's weight, up to the slice's time. */
static void add_slices(const struct slices *slices, u32 thread, u64_vec *changes)
{
    u64 start = UINT64_MAX;
    for (size_t at = slices->starts[thread + 1]; at > slices->starts[thread]; at--) {
        const struct slice *slice = &slices->items[at - 1];
        u64 end = saturating_add(slice->time, 1);
        if (end < start) {
            if (start != UINT64_MAX)
                add_change(changes, start, STATE_BLOCKED, STATE_RUNNING);
            add_change(changes, end, STATE_RUNNING, STATE_BLOCKED);
            start = end;
        }
        start = excess(start, slice->weight);
    }
    if (start != UINT64_MAX)
        add_change(changes, start, STATE_BLOCKED, STATE_RUNNING);
}

static void sort_changes(u64_vec *changes)
{
    enum {
        DIGIT_BITS = 11,
        DIGITS = 1 << DIGIT_BITS
    };
    u64 used_bits = 0;
    vec_each (change, changes)
        used_bits |= *change;
    u64 *sorted = NEW_ARRAY(u64, changes->count);
    advise_huge_pages(sorted, changes->count * sizeof *sorted);
    for (u32 shift = CHANGE_BITS; shift < 64 && used_bits >> shift; shift += DIGIT_BITS) {
        size_t starts[DIGITS + 1] = {0};
        vec_each (change, changes)
            starts[(*change >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            starts[digit] += starts[digit - 1];
        vec_each (change, changes)
            sorted[starts[(*change >> shift) % DIGITS]++] = *change;
        u64 *unsorted = changes->items;
        *changes = (u64_vec){sorted, changes->count, changes->count};
        sorted = unsorted;
    }
    free(sorted);
}

static load_curve curve_of(u64_vec *changes, u64 end)
{
    sort_changes(changes);
    load_curve curve = {0};
    any_vec_grow((struct any_vec *)&curve, changes->count + 2, sizeof *curve.items);
    advise_huge_pages(curve.items, changes->count * sizeof *curve.items);
    vec_push(&curve, {0});
    u32 threads[STATE_BLOCKED + 1] = {0};
    vec_each (change, changes) {
        u64 time = *change >> CHANGE_BITS;
        if (time >= end)
            break;
        threads[*change >> 2 & 3]--;
        threads[*change & 3]++;
        curve.count -= vec_last(&curve)->time == time;
        vec_push(&curve, {time, threads[STATE_RUNNING], threads[STATE_RUNNABLE]});
    }
    curve.count -= !end;
    vec_push(&curve, {.time = end});
    return curve;
}

/* Slices come in order of time, and mostly a few steps apart, so the search gallops on from the last one found. */
static size_t find_step(const load_curve *curve, size_t from, u64 time)
{
    size_t stride = 1;
    for (; from + stride < curve->count && curve->items[from + stride].time <= time; stride *= 2)
        from += stride;
    while (stride /= 2)
        if (from + stride < curve->count && curve->items[from + stride].time <= time)
            from += stride;
    return from;
}

static void set_crowding(const struct weights *weights, u32 thread, const load_curve *curve, u32 cpus)
{
    const struct slices *slices = &weights->events[0];
    /* Where the curve was drawn from slices, their ends are its edges, so their middles are looked up instead. */
    bool exact = thread_has_switches(&weights->states, thread);
    size_t step = 0;
    for (size_t at = slices->starts[thread]; at < slices->starts[thread + 1]; at++) {
        step = find_step(curve, step, excess(slices->items[at].time, exact ? 0 : slices->items[at].weight / 2));
        u32 running = (u32)min_u64(max_u64(curve->items[step].running, 1), UINT32_MAX / 8);
        slices->items[at].crowding = running * 8 + utilisation_of(running, curve->items[step].runnable, cpus);
    }
}

/* Ranks on one host share its CPUs, unless each is bound to its own, which shows when more run at once than one may. */
static u32 count_cpus(const struct profile *profile, const load_curve *curve)
{
    AUTO(map_free) MAP(u32, u32) by_host = {0};
    u64 shared = 0, separate = 0, most_running = 0;
    vec_each (run, &profile->runs) {
        u32 *cpus = map_at(&by_host, run->host);
        if (run->repeat)
            continue;
        shared += excess(run->cpus, *cpus);
        separate += run->cpus;
        *cpus = (u32)max_u64(*cpus, run->cpus);
    }
    vec_each (step, curve)
        most_running = max_u64(most_running, step->running);
    return (u32)max_u64(max_u64(shared, min_u64(most_running, separate)), 1);
}

struct parallelism *parallelism_new(const struct profile *profile, struct weights *weights)
{
    AUTO(free) u64_vec *changes = NEW_ARRAY(u64_vec, weights->repeats);
    AUTO(free) u64 *ends = NEW_ARRAY(u64, weights->repeats);
    vec_each (run, &profile->runs)
        ends[run->repeat] = max_u64(ends[run->repeat], run->duration);
    for (u32 thread = 0; thread < profile->threads.count; thread++) {
        u64_vec *own = &changes[thread_run(profile, thread)->repeat];
        if (thread_is_idle(profile, thread))
            continue;
        if (thread_has_switches(&weights->states, thread))
            add_switches(profile, &weights->states, thread, own);
        else
            add_slices(&weights->events[0], thread, own);
    }
    struct parallelism *parallelism = NEW(struct parallelism);
    parallelism->curves = NEW_ARRAY(load_curve, weights->repeats);
    for (u32 repeat = 0; repeat < weights->repeats; repeat++) {
        parallelism->curves[repeat] = curve_of(&changes[repeat], ends[repeat]);
        vec_free(&changes[repeat]);
    }
    parallelism->cpus = count_cpus(profile, &parallelism->curves[0]);
    for (u32 thread = 0; thread < profile->threads.count; thread++)
        set_crowding(weights, thread, &parallelism->curves[thread_run(profile, thread)->repeat], parallelism->cpus);
    return parallelism;
}

void parallelism_free(struct parallelism *parallelism, u32 repeats)
{
    for (u32 repeat = 0; repeat < repeats; repeat++)
        vec_free(&parallelism->curves[repeat]);
    free(parallelism->curves);
    free(parallelism);
}

static void add_to_histogram(struct load_histogram *histogram, const load_curve *curve, u64 from, u64 to, u32 cpus)
{
    for (const struct load_step *step = &curve->items[find_step(curve, 0, from)];
         step < vec_last(curve) && step->time < to; step++) {
        u64 length = excess(min_u64(step[1].time, to), max_u64(step->time, from));
        if (step->running >= histogram->by_running.count)
            vec_resize(&histogram->by_running, step->running + 1);
        histogram->by_running.items[step->running] += length;
        histogram->by_utilisation[utilisation_of(step->running, step->runnable, cpus)] += length;
        histogram->queued += !step->running && step->runnable ? length : 0;
        histogram->alone_by_force += step->running == 1 && step->runnable ? length : 0;
        histogram->elapsed += length;
    }
}

static void scale_parts(u64 *parts, size_t count, u64 old_total, u64 new_total)
{
    struct divider divider = {new_total, old_total, 0, 0};
    for (size_t at = 0; at < count; at++)
        parts[at] = divider_next(&divider, parts[at]);
}

struct load_histogram load_histogram_of(const struct analysis *analysis, u64 from, u64 to)
{
    struct load_histogram histogram = {0};
    u32 repeats = analysis->weights->repeats ? analysis->weights->repeats : 1;
    vec_push(&histogram.by_running, 0);
    for (u32 repeat = 0; repeat < repeats; repeat++)
        add_to_histogram(&histogram, &analysis->parallelism->curves[repeat], from, to, analysis->parallelism->cpus);
    u64 mean = histogram.elapsed / repeats;
    scale_parts(histogram.by_running.items, histogram.by_running.count, histogram.elapsed, mean);
    scale_parts(histogram.by_utilisation, UTILISATION_COUNT, histogram.elapsed, mean);
    histogram.queued /= repeats;
    histogram.alone_by_force /= repeats;
    histogram.elapsed = mean;
    return histogram;
}
