#include "query/timeline.h"

#include "query/kinds.h"

struct timeline {
    const struct analysis *analysis;
    /* Both are in order of thread and time. */
    span_vec spins;
    span_vec runs; /* When the threads that have no switches seem to have run. */
};

static void find_spins(struct timeline *timeline, u32 thread)
{
    const struct analysis *analysis = timeline->analysis;
    u64 previous = analysis->profile->threads.items[thread].start;
    thread_each (slice, &analysis->weights->events[0], thread) {
        if (analysis->stack_efforts[slice->stack] == EFFORT_SPIN && slice->time > previous) {
            struct span *last = timeline->spins.count ? vec_last(&timeline->spins) : NULL;
            if (last && last->thread == thread && last->end == previous)
                last->end = slice->time;
            else
                vec_push(&timeline->spins, {previous, slice->time, thread});
        }
        previous = slice->time;
    }
}

/* A thread ran for each slice's weight, up to the slice's time, or for longer before it if the next needs the room. */
static void estimate_runs(struct timeline *timeline, u32 thread)
{
    span_vec *runs = &timeline->runs;
    size_t first = runs->count;
    thread_each (slice, &timeline->analysis->weights->events[0], thread) {
        struct span run = {excess(slice->time, slice->weight), slice->time, thread};
        for (; runs->count > first && vec_last(runs)->end >= run.start; runs->count--)
            run.start = excess(run.start, vec_last(runs)->end - vec_last(runs)->start);
        vec_push(runs, run);
    }
}

struct timeline *timeline_new(const struct analysis *analysis)
{
    struct timeline *timeline = NEW(struct timeline);
    timeline->analysis = analysis;
    bool can_spin = memchr(analysis->stack_efforts, EFFORT_SPIN, analysis->profile->stacks.count);
    for (u32 thread = 1; thread < analysis->profile->threads.count; thread++) {
        if (can_spin)
            find_spins(timeline, thread);
        if (!thread_has_switches(&analysis->weights->states, thread))
            estimate_runs(timeline, thread);
    }
    return timeline;
}

void timeline_free(struct timeline *timeline)
{
    vec_free(&timeline->spins);
    vec_free(&timeline->runs);
    free(timeline);
}

/* One thread's part of a `struct slices` or a `struct states`, in the shape that the vec_ macros take. */
#define THREAD_ROWS(rows, thread)                                                                                  \
    ({                                                                                                             \
        struct {                                                                                                   \
            __typeof__((rows)->items) items;                                                                       \
            size_t count;                                                                                          \
        } part_ = {(rows)->items + (rows)->starts[thread], (rows)->starts[(thread) + 1] - (rows)->starts[thread]}; \
        part_;                                                                                                     \
    })

/* Calls `visit` for each of the thread's states within [from, to), clipped to it. */
typedef void state_visitor(void *context, const struct state_interval *interval, u64 start, u64 end);

static inline void visit_states(const struct analysis *analysis, u32 thread, u64 from, u64 to, state_visitor *visit,
                                void *context)
{
    const struct states *states = &analysis->weights->states;
    __auto_type intervals = THREAD_ROWS(states, thread);
    size_t at = excess(vec_partition(&intervals, interval, interval->start <= from), 1);
    for (; at < intervals.count && intervals.items[at].start < to; at++) {
        const struct state_interval *interval = &intervals.items[at];
        u64 start = max_u64(interval->start, from);
        u64 end = min_u64(state_interval_end(analysis->profile, states, thread, interval), to);
        if (start < end)
            visit(context, interval, start, end);
    }
}

/* A pass over one thread, from left to right. */
struct sweep {
    struct timeline_column *columns;
    const u64 *ends; /* By column. */
    u32 column;
    struct span_cursor {
        const struct span *next, *end;
    } spins, runs;
};

static struct span_cursor spans_from(const span_vec *spans, u32 thread, u64 time)
{
    if (!spans->count)
        return (struct span_cursor){0};
    size_t first = vec_partition(spans, span, span->thread == thread ? span->end <= time : span->thread < thread);
    return (struct span_cursor){spans->items + first,
                                spans->items + vec_partition(spans, span, span->thread <= thread)};
}

/* The next span's part of [start, end). If there is none, it is the empty one at `end`. */
static struct span next_overlap(struct span_cursor *cursor, u64 start, u64 end)
{
    while (cursor->next != cursor->end && cursor->next->end <= start)
        cursor->next++;
    if (cursor->next == cursor->end || cursor->next->start >= end)
        return (struct span){.start = end, .end = end};
    return (struct span){.start = max_u64(cursor->next->start, start), .end = min_u64(cursor->next->end, end)};
}

static void spread(struct sweep *sweep, enum activity activity, u64 start, u64 end)
{
    while (start < end) {
        while (sweep->ends[sweep->column] <= start)
            sweep->column++;
        u64 stop = min_u64(end, sweep->ends[sweep->column]);
        sweep->columns[sweep->column].time[activity] += stop - start;
        start = stop;
    }
}

static void spread_running(struct sweep *sweep, u64 start, u64 end)
{
    for (struct span spin; start < end; start = spin.end) {
        spin = next_overlap(&sweep->spins, start, end);
        spread(sweep, ACTIVITY_RUNNING, start, spin.start);
        spread(sweep, ACTIVITY_SPINNING, spin.start, spin.end);
    }
}

static void spread_unknown(struct sweep *sweep, u64 start, u64 end)
{
    for (struct span run; start < end; start = run.end) {
        run = next_overlap(&sweep->runs, start, end);
        spread(sweep, ACTIVITY_UNKNOWN, start, run.start);
        spread_running(sweep, run.start, run.end);
    }
}

static void spread_state(void *sweep, const struct state_interval *interval, u64 start, u64 end)
{
    if (interval->state == STATE_RUNNING)
        spread_running(sweep, start, end);
    else if (interval->state == STATE_UNKNOWN)
        spread_unknown(sweep, start, end);
    else if (interval->state == STATE_RUNNABLE)
        spread(sweep, ACTIVITY_RUNNABLE, start, end);
    else
        spread(sweep, interval->state == STATE_BLOCKED ? ACTIVITY_BLOCKED : ACTIVITY_UNKNOWN, start, end);
}

void timeline_add_threads(const struct timeline *timeline, struct timeline_window window, const u32 *threads,
                          size_t thread_count, struct timeline_column *columns)
{
    AUTO(free) u64 *ends = NEW_ARRAY(u64, window.columns);
    for (u32 column = 0; column < window.columns; column++)
        ends[column] = timeline_column_start(window, column + 1);

    for (const u32 *thread = threads; thread_count--; thread++) {
        struct sweep sweep = {
            .columns = columns,
            .ends = ends,
            .column = timeline_column_near(window, timeline->analysis->profile->threads.items[*thread].start),
            .spins = spans_from(&timeline->spins, *thread, window.from),
            .runs = spans_from(&timeline->runs, *thread, window.from),
        };
        visit_states(timeline->analysis, *thread, window.from, window.to, spread_state, &sweep);
    }
}

struct longest {
    const struct state_interval *interval;
    u64 start, end;
};

static void keep_longest(void *context, const struct state_interval *interval, u64 start, u64 end)
{
    struct longest *longest = context;
    if (end - start > longest->end - longest->start)
        *longest = (struct longest){interval, start, end};
}

static void describe_running(const struct analysis *analysis, u32 thread, u64 time, struct moment *moment)
{
    __auto_type slices = THREAD_ROWS(&analysis->weights->events[0], thread);
    if (!slices.count)
        return;
    const struct slice *slice = &slices.items[min_u64(vec_partition(&slices, at, at->time <= time), slices.count - 1)];
    moment->stack = slice->stack;
    moment->spinning = moment->state == STATE_RUNNING && analysis->stack_efforts[slice->stack] == EFFORT_SPIN;
    moment->estimated = (slice->flags & SLICE_POOLED) || slice->time < moment->start || slice->time > moment->end;
}

static void describe_blocked(const struct analysis *analysis, u32 thread, u64 time, struct moment *moment)
{
    __auto_type slices = THREAD_ROWS(&analysis->weights->blocked, thread);
    size_t after = vec_partition(&slices, at, at->time <= time);
    if (!after || slices.items[after - 1].time < moment->start)
        return;
    const struct slice *slice = &slices.items[after - 1];
    moment->stack = slice->stack;
    moment->estimated = slice->flags & (SLICE_POOLED | SLICE_BORROWED);
    if (slice->wait && !moment->estimated)
        moment->wait = &analysis->profile->waits.items[slice->wait - 1];
}

bool timeline_find_moment(const struct timeline *timeline, u32 thread, u64 from, u64 to, struct moment *moment)
{
    const struct analysis *analysis = timeline->analysis;
    struct longest longest = {0};
    visit_states(analysis, thread, from, to, keep_longest, &longest);
    if (!longest.interval)
        return false;

    *moment = (struct moment){
        .start = longest.interval->start,
        .end = state_interval_end(analysis->profile, &analysis->weights->states, thread, longest.interval),
        .state = longest.interval->state,
        .cpu = longest.interval->cpu,
    };
    if (moment->state == STATE_RUNNING || moment->state == STATE_UNKNOWN)
        describe_running(analysis, thread, longest.start, moment);
    else if (moment->state == STATE_BLOCKED)
        describe_blocked(analysis, thread, longest.start, moment);
    return true;
}
