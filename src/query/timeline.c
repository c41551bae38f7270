#include "query/timeline.h"

#include "query/kinds.h"

struct timeline {
    const struct analysis *analysis;
    span_vec spins; /* In order of thread and time. */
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

struct timeline *timeline_new(const struct analysis *analysis)
{
    struct timeline *timeline = NEW(struct timeline);
    timeline->analysis = analysis;
    for (u32 thread = 1; thread < analysis->profile->threads.count; thread++)
        find_spins(timeline, thread);
    return timeline;
}

void timeline_free(struct timeline *timeline)
{
    vec_free(&timeline->spins);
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
    u32 column, thread;
    const span_vec *spins;
    size_t spin; /* The first that may still lie ahead. */
};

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
    for (; sweep->spin < sweep->spins->count; sweep->spin++) {
        const struct span *spin = &sweep->spins->items[sweep->spin];
        if (spin->thread != sweep->thread || spin->start >= end)
            break;
        if (spin->end <= start)
            continue;
        spread(sweep, ACTIVITY_RUNNING, start, spin->start);
        spread(sweep, ACTIVITY_SPINNING, max_u64(start, spin->start), min_u64(end, spin->end));
        if (spin->end >= end)
            return;
        start = spin->end;
    }
    spread(sweep, ACTIVITY_RUNNING, start, end);
}

static void spread_state(void *sweep, const struct state_interval *interval, u64 start, u64 end)
{
    if (interval->state == STATE_RUNNING)
        spread_running(sweep, start, end);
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

    for (size_t i = 0; i < thread_count; i++) {
        struct sweep sweep = {.columns = columns, .ends = ends, .thread = threads[i], .spins = &timeline->spins};
        sweep.column = timeline_column_near(window, timeline->analysis->profile->threads.items[sweep.thread].start);
        sweep.spin =
            vec_partition(&timeline->spins, spin,
                          spin->thread == sweep.thread ? spin->end <= window.from : spin->thread < sweep.thread);
        visit_states(timeline->analysis, sweep.thread, window.from, window.to, spread_state, &sweep);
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
    moment->spinning = analysis->stack_efforts[slice->stack] == EFFORT_SPIN;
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
    if (moment->state == STATE_RUNNING)
        describe_running(analysis, thread, longest.start, moment);
    else if (moment->state == STATE_BLOCKED)
        describe_blocked(analysis, thread, longest.start, moment);
    return true;
}
