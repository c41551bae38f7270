/* What the recorded waits and holds tell, when they are laid over the threads' states and samples. */
#include <math.h>

#include "query/kinds.h"
#include "query/lock_figures.h"
#include "query/stacks.h"
#include "query/visit.h"

static u64 end_of(const struct lock_interval *interval)
{
    return interval->start + min_u64(interval->duration, UINT64_MAX - interval->start);
}

void visit_lock_intervals(const struct selection *selection, const struct lock_names *names, const bool *matches,
                          interval_visitor *visit, void *context)
{
    const span_vec *spans = &selection->spans;
    vec_each (interval, &selection->profile->locks.intervals) {
        if (!matches[names->by_row[interval->lock]] || !interval->duration || interval->phase > LOCK_HOLDING ||
            !selection_has_stack(selection, interval->stack))
            continue;
        u32 thread = interval->thread;
        size_t at = vec_partition(spans, span,
                                  span->thread < thread || (span->thread == thread && span->end <= interval->start));
        for (; at < spans->count && spans->items[at].thread == thread && spans->items[at].start < end_of(interval);
             at++) {
            struct span part = {max_u64(interval->start, spans->items[at].start),
                                min_u64(end_of(interval), spans->items[at].end), thread};
            visit(context, interval, part, (double)interval->weight / (double)interval->duration);
        }
    }
}

void add_state_times(const struct analysis *analysis, struct span span, u64 times[STATE_PAUSED + 1])
{
    const struct states *states = &analysis->weights->states;
    struct {
        const struct state_interval *items;
        size_t count;
    } own = {states->items + states->starts[span.thread],
             states->starts[span.thread + 1] - states->starts[span.thread]};
    size_t at = excess(vec_partition(&own, state, state->start <= span.start), 1);
    for (; at < own.count && own.items[at].start < span.end; at++) {
        u64 end = state_interval_end(analysis->profile, states, span.thread, &own.items[at]);
        times[min_u64(own.items[at].state, STATE_PAUSED)] +=
            excess(min_u64(end, span.end), max_u64(own.items[at].start, span.start));
    }
}

struct activity_key {
    u32 lock, holder, state, function, syscall;
};

/* A holder's time in one state, and the sum of the observations that divide it among functions. */
struct state_time {
    double total, observed;
};

struct activity_sums {
    struct selection whole; /* Repeats are divided later, and a filter on stacks is for the holder's. */
    const struct lock_names *names;
    MAP(struct activity_key, double) observations;
    MAP(struct activity_key, struct state_time) states;
    u32 lock, holder;
    u64 hold_start, hold_end;
    double scale;
};

static struct state_time *state_time_of(struct activity_sums *sums, u32 lock, u32 holder, enum thread_state state)
{
    return map_at(&sums->states, {lock, holder, .state = state});
}

static void observe(struct activity_sums *sums, enum thread_state state, u32 stack, u32 syscall, double weight)
{
    u32 function = stack_user_function(sums->whole.analysis, stack, sums->whole.filter.no_inline);
    *map_at(&sums->observations, {sums->lock, sums->holder, state, function, syscall}) += weight * sums->scale;
    state_time_of(sums, sums->lock, sums->holder, state)->observed += weight * sums->scale;
}

/* A stack that was borrowed from another wait, or that a polling source saw outside the hold, says nothing about it. */
static void observe_blocked(void *context, const struct slice *slice)
{
    struct activity_sums *sums = context;
    const struct wait *wait = slice->wait ? &sums->whole.profile->waits.items[slice->wait - 1] : NULL;
    u64 seen = !wait ? 0 : wait->seen ? wait->seen : wait->start;
    if (wait && !(slice->flags & SLICE_BORROWED) && sums->hold_start <= seen && seen <= sums->hold_end)
        observe(sums, STATE_BLOCKED, slice->stack, wait->syscall,
                (double)slice->weight * (wait->odds ? wait->odds : 1));
}

static void add_activity(void *context, const struct lock_interval *interval, struct span part, double scale)
{
    struct activity_sums *sums = context;
    if (interval->phase != LOCK_HOLDING)
        return;
    const struct analysis *analysis = sums->whole.analysis;
    sums->lock = sums->names->by_row[interval->lock];
    sums->holder = lock_site_function(analysis, interval->stack, sums->whole.filter.no_inline);
    sums->hold_start = interval->start;
    sums->hold_end = end_of(interval);
    sums->scale = scale;

    u64 times[STATE_PAUSED + 1] = {0};
    add_state_times(analysis, part, times);
    for (u32 state = 0; state <= STATE_UNKNOWN; state++)
        if (times[state])
            state_time_of(sums, sums->lock, sums->holder, state)->total += (double)times[state] * scale;
    if (times[STATE_BLOCKED])
        visit_blocked_span(&sums->whole, &part, observe_blocked, sums);
    struct slice_range samples = slices_in_span(&analysis->weights->events[0], &part);
    for (const struct slice *slice = samples.first; slice < samples.end; slice++)
        if (slice->samples && slice->weight)
            observe(sums, STATE_RUNNING, slice->stack, 0, (double)slice->weight);
}

/* Where the source does not see switches, samples are all that is known of running time. */
static void estimate_running_time(struct activity_sums *sums)
{
    map_each (slot, &sums->states) {
        struct state_time *running =
            map_find(&sums->states, {slot->key.lock, slot->key.holder, .state = STATE_RUNNING});
        if (slot->key.state == STATE_UNKNOWN && running && running->observed > running->total) {
            double moved = fmin(running->observed - running->total, slot->value.total);
            running->total += moved;
            slot->value.total -= moved;
        }
    }
}

static int compare_activities(const void *left, const void *right)
{
    const struct holder_activity *a = left, *b = right;
    return a->time != b->time ? COMPARE(b->time, a->time) : memcmp(a, b, offsetof(struct holder_activity, syscall));
}

void lock_holder_activities(const struct selection *selection, const struct lock_names *names, const bool *matches,
                            holder_activities *activities)
{
    struct activity_sums sums = {.whole = *selection, .names = names};
    sums.whole.divisor = 1;
    sums.whole.stacks = NULL;
    visit_lock_intervals(selection, names, matches, add_activity, &sums);

    estimate_running_time(&sums);
    map_each (slot, &sums.observations) {
        struct activity_key key = slot->key;
        const struct state_time *state = state_time_of(&sums, key.lock, key.holder, key.state);
        double time = slot->value / state->observed * state->total;
        if (time > 0)
            vec_push(activities, {key.lock, key.holder, key.state, key.function, key.syscall, time});
    }
    map_each (slot, &sums.states)
        if (slot->value.observed <= 0 && slot->value.total > 0)
            vec_push(activities, {slot->key.lock, slot->key.holder, slot->key.state, .time = slot->value.total});
    vec_sort(activities, compare_activities);
    map_free(&sums.observations);
    map_free(&sums.states);
}

struct error *lock_hold_spans(const struct analysis *analysis, const char *lock, span_vec *spans)
{
    AUTO(lock_names_free) struct lock_names *names = lock_names_new(analysis);
    AUTO(free) bool *matches = NULL;
    TRY(lock_names_match(names, lock, &matches));
    vec_each (interval, &analysis->profile->locks.intervals)
        if (interval->phase == LOCK_HOLDING && matches[names->by_row[interval->lock]])
            vec_push(spans, {interval->start, end_of(interval), interval->thread});
    return NULL;
}

typedef VEC(const struct lock_interval *) interval_vec;

static int compare_by_lock(const void *left, const void *right)
{
    const struct lock_interval *a = *(const struct lock_interval *const *)left;
    const struct lock_interval *b = *(const struct lock_interval *const *)right;
    return a->lock != b->lock ? COMPARE(a->lock, b->lock) : COMPARE(a->start, b->start);
}

static int compare_by_thread(const void *left, const void *right)
{
    const struct lock_interval *a = *(const struct lock_interval *const *)left;
    const struct lock_interval *b = *(const struct lock_interval *const *)right;
    return a->thread != b->thread ? COMPARE(a->thread, b->thread) : COMPARE(a->start, b->start);
}

static interval_vec sorted_intervals(const struct profile *profile, enum lock_phase phase,
                                     int (*compare)(const void *, const void *))
{
    interval_vec intervals = {0};
    vec_each (interval, &profile->locks.intervals)
        if (interval->phase == phase && interval->lock)
            vec_push(&intervals, interval);
    vec_sort(&intervals, compare);
    return intervals;
}

/* Another thread's recorded hold that was under way when the wait began. */
static const struct lock_interval *hold_during(const interval_vec *holds, const struct lock_interval *wait)
{
    size_t at = vec_partition(
        holds, hold, (*hold)->lock < wait->lock || ((*hold)->lock == wait->lock && (*hold)->start <= wait->start));
    const struct lock_interval *hold = at ? holds->items[at - 1] : NULL;
    return hold && hold->lock == wait->lock && hold->thread != wait->thread && end_of(hold) > wait->start ? hold : NULL;
}

static int compare_spans(const void *left, const void *right)
{
    return COMPARE(((const struct lock_span *)left)->start, ((const struct lock_span *)right)->start);
}

void query_lock_spans(const struct analysis *analysis, const struct lock_names *names, lock_span_vec *spans)
{
    const struct profile *profile = analysis->profile;
    AUTO(vec_free) interval_vec holds = sorted_intervals(profile, LOCK_HOLDING, compare_by_lock);
    vec_each (interval, &profile->locks.intervals) {
        if (!interval->lock || interval->phase > LOCK_HOLDING)
            continue;
        const struct lock_interval *hold = interval->phase == LOCK_WAITING ? hold_during(&holds, interval) : NULL;
        u32 holder_stack = hold ? hold->stack : interval->holder_stack;
        struct lock_span span = {
            .start = interval->start,
            .duration = interval->duration,
            .lock = names->by_row[interval->lock],
            .thread = interval->thread,
            .function = lock_site_function(analysis, interval->stack, false),
            .phase = interval->phase,
            .holder_thread = hold ? hold->thread : 0,
            .holder_function = lock_site_function(analysis, holder_stack, false),
        };
        vec_push(spans, span);
    }
    vec_sort(spans, compare_spans);
}

struct lock_waits {
    struct lock_names *names;
    interval_vec waits;
};

struct lock_waits *lock_waits_new(const struct analysis *analysis)
{
    struct lock_waits *waits = NEW(struct lock_waits);
    waits->names = lock_names_new(analysis);
    waits->waits = sorted_intervals(analysis->profile, LOCK_WAITING, compare_by_thread);
    return waits;
}

void lock_waits_free(struct lock_waits *waits)
{
    lock_names_free(waits->names);
    vec_free(&waits->waits);
    free(waits);
}

const struct named_lock *lock_waits_find(const struct lock_waits *waits, u32 thread, u64 time)
{
    size_t at = vec_partition(&waits->waits, wait,
                              (*wait)->thread < thread || ((*wait)->thread == thread && (*wait)->start <= time));
    const struct lock_interval *wait = at ? waits->waits.items[at - 1] : NULL;
    if (!wait || wait->thread != thread || end_of(wait) < time)
        return NULL;
    return &waits->names->locks.items[waits->names->by_row[wait->lock]];
}
