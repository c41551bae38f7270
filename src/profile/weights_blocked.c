/* Blocked time. Its durations are exact; its stacks come from wait rows, which only some intervals have. */
#include "profile/weighing.h"

#define NO_ROW UINT32_MAX
/* Sampled waits speak only for waits like them. One that is far longer than them all stays [unsampled]. */
#define UNLIKE_FACTOR 8
#define ALWAYS_ALIKE_NS (10 * NS_PER_MS)

struct blocked_interval {
    u64 start, length;
    u32 row;   /* The wait that describes it. */
    bool seen; /* It is one wait, as opposed to time that the clocks imply. */
};

struct blocked_thread {
    const struct weighing *weighing;
    u32 thread;
    bool any_seen;
    VEC(struct blocked_interval) intervals;
    struct lenders lenders;
    u64 longest_borrower;
};

static u64 time_in_state(const struct blocked_thread *blocked, enum thread_state state)
{
    const struct states *states = &blocked->weighing->weights->states;
    u64 time = 0;
    thread_each (interval, states, blocked->thread)
        if (interval->state == state)
            time += state_interval_end(blocked->weighing->profile, states, blocked->thread, interval) - interval->start;
    return time;
}

/* Polling misses some of the blocked time that the clocks imply. That lies where the state is unknown. */
static void find_intervals_in_states(struct blocked_thread *blocked, u64 seen)
{
    const struct states *states = &blocked->weighing->weights->states;
    struct divider missed = {.total = excess(blocked->weighing->weights->times[blocked->thread].blocked, seen)};
    missed.shares = missed.total ? time_in_state(blocked, STATE_UNKNOWN) : 0;
    thread_each (interval, states, blocked->thread) {
        u64 length =
            state_interval_end(blocked->weighing->profile, states, blocked->thread, interval) - interval->start;
        if (interval->state == STATE_BLOCKED)
            vec_push(&blocked->intervals, {interval->start, length, NO_ROW, true});
        else if (interval->state == STATE_UNKNOWN && missed.total)
            vec_push(&blocked->intervals, {interval->start, divider_next(&missed, length), NO_ROW, false});
    }
}

static void find_intervals_in_clocks(struct blocked_thread *blocked)
{
    const struct profile *profile = blocked->weighing->profile;
    const struct thread *thread = &profile->threads.items[blocked->thread];
    struct row_list clocks = grouping_rows(&blocked->weighing->clocks, blocked->thread);
    struct clock last = {.time = thread->start};
    for (size_t at = 0; at <= clocks.count; at++) {
        struct clock clock = at < clocks.count ? profile->clocks.items[clocks.rows[at]] : last;
        clock.time = at < clocks.count ? max_u64(clock.time, last.time) : max_u64(thread->end, last.time);
        u64 awake = saturating_add(excess(clock.cpu_ns, last.cpu_ns), excess(clock.runnable_ns, last.runnable_ns));
        if (clock.time - last.time > awake)
            vec_push(&blocked->intervals, {last.time, clock.time - last.time - awake, NO_ROW, false});
        last = clock;
    }
    if (!blocked->intervals.count)
        vec_push(&blocked->intervals, {thread->start, thread->end - thread->start, NO_ROW, false});
}

static void match_rows(struct blocked_thread *blocked)
{
    const struct profile *profile = blocked->weighing->profile;
    struct row_list waits = grouping_rows(&blocked->weighing->waits, blocked->thread);
    u64 longest = 0;
    for (size_t at = 0; at < waits.count; at++) {
        const struct wait *wait = &profile->waits.items[waits.rows[at]];
        u64 start = max_u64(wait->start, profile->threads.items[blocked->thread].start);
        size_t found = vec_partition(&blocked->intervals, interval, interval->start + interval->length <= start);
        u64 speaks_for = max_u64(wait->odds, 1);
        if (found < blocked->intervals.count && blocked->intervals.items[found].seen &&
            blocked->intervals.items[found].start <= start) {
            blocked->intervals.items[found].row = waits.rows[at];
            speaks_for--;
        }
        lenders_add(&blocked->lenders, waits.rows[at], saturating_multiply(wait->duration, speaks_for));
        longest = speaks_for ? max_u64(longest, wait->duration) : longest;
    }
    blocked->longest_borrower =
        blocked->any_seen ? max_u64(saturating_multiply(longest, UNLIKE_FACTOR), ALWAYS_ALIKE_NS) : UINT64_MAX;
}

static bool borrows(const struct blocked_thread *blocked, const struct blocked_interval *interval)
{
    return interval->row == NO_ROW && interval->length <= blocked->longest_borrower;
}

/* Without wake-up records, an interval includes the wait for a CPU that follows it, of which only the sum is known. */
static void fit_to_total(struct blocked_thread *blocked)
{
    struct divider divider = {.total = blocked->weighing->weights->times[blocked->thread].blocked};
    vec_each (interval, &blocked->intervals)
        divider.shares += interval->length;
    vec_each (interval, &blocked->intervals) {
        interval->length = divider_next(&divider, interval->length);
        if (borrows(blocked, interval))
            blocked->lenders.divider.total += interval->length;
    }
}

static void add_slices(struct blocked_thread *blocked, const struct blocked_interval *interval, slice_vec *slices)
{
    const struct weighing *weighing = blocked->weighing;
    for (u64 done = 0; done < interval->length;) {
        u32 row = interval->row;
        u64 borrowed = borrows(blocked, interval) ? lenders_draw(&blocked->lenders, interval->length - done, &row) : 0;
        u32 stack = row == NO_ROW ? 0 : weighing->profile->waits.items[row].stack;
        vec_push(slices, {
                             .time = interval->start + done,
                             .weight = borrowed ? borrowed : interval->length - done,
                             .thread = blocked->thread,
                             .stack = stack ? stack : weighing->unsampled,
                             .wait = row + 1,
                             .cpu = NO_CPU,
                             .samples = interval->seen && !done,
                             .flags = SLICE_BLOCKED | (borrowed ? SLICE_BORROWED : 0),
                         });
        done += vec_last(slices)->weight;
    }
}

static void weigh_thread(const struct weighing *weighing, u32 thread, slice_vec *slices)
{
    struct blocked_thread blocked = {.weighing = weighing, .thread = thread};
    u64 seen = time_in_state(&blocked, STATE_BLOCKED);
    blocked.any_seen = seen > 0;
    if (seen)
        find_intervals_in_states(&blocked, seen);
    else
        find_intervals_in_clocks(&blocked);
    match_rows(&blocked);
    fit_to_total(&blocked);
    vec_each (interval, &blocked.intervals)
        add_slices(&blocked, interval, slices);
    vec_free(&blocked.intervals);
    vec_free(&blocked.lenders.rows);
}

void weigh_blocked_time(struct weighing *weighing)
{
    const struct profile *profile = weighing->profile;
    struct slices *blocked = &weighing->weights->blocked;
    slice_vec slices = {0};
    reserve_slices(&slices, weighing->weights->states.starts[profile->threads.count] / 2 + profile->waits.count);
    blocked->starts = NEW_ARRAY(size_t, profile->threads.count + 1);
    for (u32 thread = 0; thread < profile->threads.count; thread++) {
        if (weighing->weights->times[thread].blocked && !thread_is_idle(profile, thread))
            weigh_thread(weighing, thread, &slices);
        blocked->starts[thread + 1] = slices.count;
    }
    blocked->items = slices.items;
}
