/*
 * Divides one thread's counted total among its samples. It goes window by window, between readings of the counter, so
 * that a change in what a period is worth, such as in the clock's frequency, stays where it happened.
 */
#include "profile/weighing.h"

#define WINDOW_PERIODS 20 /* A window has at least this much, or where a period ends would skew its samples. */
#define MOST_STRETCH 4    /* Samples that would stand for more periods each than this do not explain their window. */
#define STRAY_PERIODS 2   /* This many may follow the last reading, and still be a part of what it counted. */
#define MOST_PIECES 128   /* Time with no sample is spread over a window in at most this many slices. */

struct window {
    struct stretch when;
    size_t first, end; /* Its samples. */
    u64 periods;
    u64 amount; /* What its samples divide. */
    u64 kernel, lost, unsampled;
};

/* One thread's total of one event. */
struct series {
    struct weighing *weighing;
    u32 thread, event;
    const struct run *run;
    struct row_list samples, readings;
    u64 period; /* 0 if a sample is not one of this event's own, or its worth is not known. */
    slice_vec *slices;
    /* Room to work in, kept from thread to thread. */
    VEC(struct window) windows;
    VEC(struct sample) gathered;
    slice_vec unplaced;
    stretch_vec running, uncovered;
};

struct reading {
    u64 time, total, kernel;
};

/* A thread's samples lie scattered among all the others, so they are fetched once, ahead of need. */
static void gather_samples(struct series *series)
{
    const struct sample *samples = series->weighing->profile->samples.items;
    series->gathered.count = 0;
    struct sample *gathered = vec_extend(&series->gathered, series->samples.count);
    for (size_t at = 0; at < series->samples.count; at++) {
        __builtin_prefetch(&samples[series->samples.rows[min_u64(at + 16, series->samples.count - 1)]]);
        gathered[at] = samples[series->samples.rows[at]];
        gathered[at].periods += !gathered[at].periods;
    }
}

static struct reading next_reading(const struct series *series, size_t at, struct reading last)
{
    const struct profile *profile = series->weighing->profile;
    struct reading next = {0};
    if (series->event) {
        const struct count *count = &profile->counts.items[series->readings.rows[at]];
        next = (struct reading){count->time, count->total, 0};
    } else {
        const struct clock *clock = &profile->clocks.items[series->readings.rows[at]];
        next = (struct reading){clock->time, clock->cpu_ns, clock->kernel_ns};
    }
    return (struct reading){max_u64(next.time, last.time), max_u64(next.total, last.total),
                            max_u64(next.kernel, last.kernel)};
}

static void take_samples(const struct series *series, struct window *window, u64 until)
{
    for (; window->end < series->gathered.count && series->gathered.items[window->end].time <= until; window->end++)
        window->periods += series->gathered.items[window->end].periods;
}

static struct window window_after(const struct window *window)
{
    return (struct window){{window->when.end, window->when.end}, window->end, window->end, .periods = 0};
}

/* Time may be found to be the kernel's long after it was counted, so it comes out of the latest windows that have any.
 */
static void set_kernel_time_aside(struct series *series)
{
    u64 owed = 0;
    for (size_t at = series->windows.count; at--;) {
        struct window *window = &series->windows.items[at];
        owed += window->kernel;
        window->kernel = min_u64(owed, window->amount);
        window->amount -= window->kernel;
        owed -= window->kernel;
    }
}

static void add_last_window(struct series *series, struct window rest)
{
    if (!series->windows.count) {
        vec_push(&series->windows, rest);
        return;
    }
    struct window *last = vec_last(&series->windows);
    last->when.end = rest.when.end;
    last->end = rest.end;
    last->periods += rest.periods;
    last->amount += rest.amount;
    last->kernel += rest.kernel;
}

/* Samples that no reading covers, as when the recorder was killed, are worth a period each. */
static void add_uncounted_samples(struct series *series)
{
    struct window *last = vec_last(&series->windows);
    struct window rest = window_after(last);
    take_samples(series, &rest, UINT64_MAX);
    if (!rest.periods)
        return;
    rest.when.end = max_u64(rest.when.end, vec_last(&series->gathered)->time);
    if (last->amount && rest.periods <= STRAY_PERIODS) {
        add_last_window(series, rest);
    } else {
        rest.amount = saturating_multiply(rest.periods, series->period);
        vec_push(&series->windows, rest);
    }
}

static void find_windows(struct series *series)
{
    struct reading last = {.time = series->weighing->profile->threads.items[series->thread].start};
    struct window window = {.when = {last.time, last.time}};
    series->windows.count = 0;
    for (size_t at = 0; at < series->readings.count; at++) {
        struct reading next = next_reading(series, at, last);
        window.when.end = next.time;
        window.amount += next.total - last.total;
        window.kernel += next.kernel - last.kernel;
        take_samples(series, &window, next.time);
        last = next;
        if (series->period ? window.amount / WINDOW_PERIODS >= series->period : window.periods && window.amount) {
            vec_push(&series->windows, window);
            window = window_after(&window);
        }
    }
    add_last_window(series, window);
    set_kernel_time_aside(series);
    add_uncounted_samples(series);
}

/* What a window has beyond a period for each sample. */
static u64 surplus(const struct series *series, const struct window *window)
{
    return excess(window->amount, saturating_multiply(window->periods, series->period));
}

static void set_lost_time_aside(const struct series *series, struct window *window)
{
    const stretch_vec *gaps = &series->weighing->gaps[series->run - series->weighing->profile->runs.items];
    u64 overlap = 0;
    for (size_t at = vec_partition(gaps, gap, gap->end <= window->when.start);
         at < gaps->count && gaps->items[at].start < window->when.end; at++)
        overlap += min_u64(gaps->items[at].end, window->when.end) - max_u64(gaps->items[at].start, window->when.start);
    if (!overlap || !series->period || surplus(series, window) <= series->period)
        return;
    window->lost = series->event ? surplus(series, window) : min_u64(surplus(series, window), overlap);
    window->amount -= window->lost;
}

/* A thread has a sampling counter on each CPU that it ran on, and leaves each a part of the way through a period. */
static u64 unfinished_periods(const struct series *series)
{
    u64 cpus = 0;
    thread_each (interval, &series->weighing->weights->states, series->thread)
        if (interval->state == STATE_RUNNING)
            cpus |= UINT64_C(1) << interval->cpu % 64;
    return saturating_multiply(max_u64((u64)__builtin_popcountll(cpus), 1), series->period);
}

/* Ticks that land in a hidden kernel are dropped, so the periods that have no sample were spent there. */
static void set_hidden_time_aside(struct series *series)
{
    struct window whole = {0};
    struct divider hidden = {0};
    vec_each (window, &series->windows) {
        whole.amount += window->amount;
        whole.periods += window->periods;
        hidden.shares += surplus(series, window);
    }
    u64 unfinished = unfinished_periods(series);
    if (surplus(series, &whole) <= unfinished)
        return;
    hidden.total = surplus(series, &whole) - (whole.periods ? unfinished / 2 : 0);
    vec_each (window, &series->windows) {
        u64 part = min_u64(divider_next(&hidden, surplus(series, window)), window->amount);
        window->kernel += part;
        window->amount -= part;
    }
}

static void set_unsampled_time_aside(const struct series *series, struct window *window)
{
    u64 explained = saturating_multiply(window->periods + STRAY_PERIODS, series->period);
    if (!window->periods || (series->period && window->amount / MOST_STRETCH > explained)) {
        window->unsampled = surplus(series, window);
        window->amount -= window->unsampled;
    }
}

/* Where in the window the thread ran with no sample to show for it. */
static const stretch_vec *find_uncovered(struct series *series, const struct window *window)
{
    find_running(series->weighing, series->thread, window->when, &series->running);
    series->uncovered.count = 0;
    size_t at = window->first;
    vec_each (running, &series->running) {
        u64 start = running->start;
        for (; at < window->end && series->gathered.items[at].time <= running->end; at++) {
            const struct sample *sample = &series->gathered.items[at];
            u64 covered_from = excess(sample->time, saturating_multiply(sample->periods, series->run->period_ns));
            if (covered_from > start)
                vec_push(&series->uncovered, {start, covered_from});
            start = max_u64(start, sample->time);
        }
        if (running->end > start)
            vec_push(&series->uncovered, {start, running->end});
    }
    return series->uncovered.count && !series->event ? &series->uncovered : &series->running;
}

/* Adds `model` to the unplaced slices, in pieces of about a period at even steps along the stretches. */
static void spread(struct series *series, const stretch_vec *stretches, struct slice model)
{
    if (!model.weight)
        return;
    const struct states *states = &series->weighing->weights->states;
    u64 length = 0, passed = 0;
    vec_each (stretch, stretches)
        length += stretch->end - stretch->start;
    u64 pieces = (series->event ? length : model.weight) / max_u64(series->run->period_ns, 1) + 1;
    pieces = min_u64(min_u64(pieces, MOST_PIECES), model.weight);
    struct divider divider = {model.weight, pieces, 0, 0};
    const struct stretch *stretch = stretches->items;
    for (u64 piece = 1; piece <= pieces; piece++) {
        u64 offset = scale_u64(length, 2 * piece - 1, 2 * pieces);
        for (; stretch < vec_last(stretches) && offset >= passed + stretch->end - stretch->start; stretch++)
            passed += stretch->end - stretch->start;
        model.time = stretch->start + offset - passed;
        model.weight = divider_next(&divider, 1);
        model.thread = series->thread;
        const struct state_interval *interval = state_interval_at(states, series->thread, model.time);
        bool running =
            interval < states->items + states->starts[series->thread + 1] && interval->state == STATE_RUNNING;
        model.cpu = running ? interval->cpu : NO_CPU;
        vec_push(&series->unplaced, model);
    }
}

static void spread_unsampled(struct series *series, const stretch_vec *stretches, u64 weight)
{
    struct weighing *weighing = series->weighing;
    u32 pool = series->event ? 0 : weighing->thread_pools[series->thread], row = 0;
    for (u64 piece; pool && (piece = lenders_draw(&weighing->pools.items[pool - 1], weight, &row)); weight -= piece) {
        u32 stack = weighing->profile->samples.items[row].stack;
        spread(series, stretches,
               (struct slice){.weight = piece, .stack = stack ? stack : weighing->unsampled, .flags = SLICE_POOLED});
    }
    spread(series, stretches, (struct slice){.weight = weight, .stack = weighing->unsampled});
}

static int compare_slices(const void *left, const void *right)
{
    const struct slice *a = left, *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->stack, b->stack);
}

static void add_slices(struct series *series, const struct window *window)
{
    const struct weighing *weighing = series->weighing;
    series->unplaced.count = 0;
    if (window->kernel || window->lost || window->unsampled) {
        const stretch_vec *stretches = find_uncovered(series, window);
        spread(series, stretches, (struct slice){.weight = window->kernel, .stack = weighing->kernel});
        spread(series, stretches, (struct slice){.weight = window->lost, .stack = weighing->lost});
        spread_unsampled(series, stretches, window->unsampled);
        vec_sort(&series->unplaced, compare_slices);
    }
    struct slice *out = vec_extend(series->slices, window->end - window->first + series->unplaced.count);
    struct divider divider = {window->amount, window->periods, 0, 0};
    size_t next = 0;
    for (size_t at = window->first; at < window->end; at++) {
        const struct sample *sample = &series->gathered.items[at];
        while (next < series->unplaced.count && series->unplaced.items[next].time < sample->time)
            *out++ = series->unplaced.items[next++];
        *out++ = (struct slice){
            .time = sample->time,
            .weight = divider_next(&divider, sample->periods),
            .thread = series->thread,
            .stack = sample->stack ? sample->stack : weighing->unsampled,
            .cpu = sample->cpu,
            .samples = 1,
        };
    }
    while (next < series->unplaced.count)
        *out++ = series->unplaced.items[next++];
}

static void weigh_series(struct series *series)
{
    gather_samples(series);
    find_windows(series);
    vec_each (window, &series->windows)
        set_lost_time_aside(series, window);
    if (!series->event && series->period && series->run->flags & RUN_KERNEL_HIDDEN)
        set_hidden_time_aside(series);
    size_t first = series->slices->count;
    vec_each (window, &series->windows) {
        set_unsampled_time_aside(series, window);
        add_slices(series, window);
    }
    if (!thread_is_idle(series->weighing->profile, series->thread))
        return;
    for (struct slice *slice = series->slices->items + first; first < series->slices->count; first++, slice++) {
        slice->stack = series->weighing->idle;
        slice->flags = SLICE_IDLE;
    }
}

void reserve_slices(slice_vec *slices, size_t count)
{
    any_vec_grow((struct any_vec *)slices, count + 1, sizeof *slices->items);
    advise_huge_pages(slices->items, count * sizeof *slices->items);
}

void weigh_event(struct weighing *weighing, u32 event)
{
    const struct profile *profile = weighing->profile;
    size_t threads = profile->threads.count;
    bool count_only = event && profile->events.items[event].flags & EVENT_COUNT_ONLY;
    size_t samples_key = count_only ? 0 : event * threads;
    size_t sample_count = weighing->samples.starts[samples_key + threads] - weighing->samples.starts[samples_key];
    slice_vec slices = {0};
    reserve_slices(&slices, sample_count + sample_count / 8 + threads);
    size_t *starts = NEW_ARRAY(size_t, threads + 1);

    struct series series = {.weighing = weighing, .event = event, .slices = &slices};
    for (u32 thread = 0; thread < threads; thread++) {
        series.thread = thread;
        series.run = thread_run(profile, thread);
        series.samples = grouping_rows(&weighing->samples, samples_key + thread);
        series.readings = grouping_rows(event ? &weighing->counts : &weighing->clocks, event * threads + thread);
        series.period = count_only ? 0 : event ? profile->events.items[event].period : series.run->period_ns;
        if (series.readings.count || !count_only)
            weigh_series(&series);
        starts[thread + 1] = slices.count;
    }
    weighing->weights->events[event] = (struct slices){slices.items, starts};
    vec_free(&series.windows);
    vec_free(&series.gathered);
    vec_free(&series.unplaced);
    vec_free(&series.running);
    vec_free(&series.uncovered);
}
