/* Thread states from switches, and their totals, reconciled with the scheduler's clocks. */
#include "profile/weighing.h"

typedef VEC(struct state_interval) interval_vec;

static void add_intervals(const struct weighing *weighing, u32 id, interval_vec *intervals)
{
    struct thread *thread = &weighing->profile->threads.items[id];
    struct row_list switches = grouping_rows(&weighing->switches, id);
    thread->end = max_u64(thread->end, thread->start);
    struct state_interval current = {thread->start, STATE_UNKNOWN, NO_CPU};
    for (size_t at = 0; at < switches.count; at++) {
        const struct thread_switch *next = &weighing->profile->switches.items[switches.rows[at]];
        u64 time = min_u64(max_u64(next->time, current.start), thread->end);
        if (time > current.start)
            vec_push(intervals, current);
        bool leaves_cpu = current.state == STATE_RUNNING && next->state != STATE_RUNNING;
        weighing->weights->times[id].switches += leaves_cpu;
        current = (struct state_interval){time, next->state <= STATE_PAUSED ? next->state : STATE_UNKNOWN, next->cpu};
    }
    if (thread->end > current.start)
        vec_push(intervals, current);
}

void weigh_states(struct weighing *weighing)
{
    size_t threads = weighing->profile->threads.count;
    struct states *states = &weighing->weights->states;
    interval_vec intervals = {0};
    any_vec_grow((struct any_vec *)&intervals, weighing->profile->switches.count + threads, sizeof *intervals.items);
    states->starts = NEW_ARRAY(size_t, threads + 1);
    for (u32 thread = 0; thread < threads; thread++) {
        add_intervals(weighing, thread, &intervals);
        states->starts[thread + 1] = intervals.count;
    }
    states->items = intervals.items;
}

bool thread_has_switches(const struct states *states, u32 thread)
{
    thread_each (interval, states, thread)
        if (interval->state == STATE_RUNNING || interval->state == STATE_RUNNABLE)
            return true;
    return false;
}

const struct state_interval *state_interval_at(const struct states *states, u32 thread, u64 time)
{
    struct {
        const struct state_interval *items;
        size_t count;
    } own = {states->items + states->starts[thread], states->starts[thread + 1] - states->starts[thread]};
    return own.items + excess(vec_partition(&own, interval, interval->start <= time), 1);
}

void find_running(const struct weighing *weighing, u32 thread, struct stretch within, stretch_vec *running)
{
    const struct states *states = &weighing->weights->states;
    const struct state_interval *interval = state_interval_at(states, thread, within.start);
    running->count = 0;
    for (; interval < states->items + states->starts[thread + 1] && interval->start < within.end; interval++) {
        u64 start = max_u64(interval->start, within.start);
        u64 end = min_u64(state_interval_end(weighing->profile, states, thread, interval), within.end);
        if (start < end && (interval->state == STATE_RUNNING || interval->state == STATE_UNKNOWN))
            vec_push(running, {start, end});
    }
    if (!running->count)
        vec_push(running, within);
}

/* Takes up to `wanted` out of `from`, and returns how much. */
static u64 take(u64 *from, u64 wanted)
{
    u64 taken = min_u64(*from, wanted);
    *from -= taken;
    return taken;
}

static void sum_intervals(const struct weighing *weighing, u32 thread, struct thread_times *times)
{
    const struct states *states = &weighing->weights->states;
    u64 *totals[] = {
        [STATE_RUNNING] = &times->running, [STATE_RUNNABLE] = &times->runnable, [STATE_BLOCKED] = &times->blocked,
        [STATE_UNKNOWN] = &times->unknown, [STATE_PAUSED] = &times->paused,
    };
    thread_each (interval, states, thread)
        *totals[interval->state] += state_interval_end(weighing->profile, states, thread, interval) - interval->start;
}

/* The scheduler's clock also runs through the ends of a switch, which the switch records put in the states around it.
 */
static void set_running(struct thread_times *times, u64 cpu)
{
    u64 missing = excess(cpu, times->running);
    times->stolen = excess(times->running, cpu);
    times->running = cpu;
    u64 *sources[] = {&times->unknown, &times->runnable, &times->blocked, &times->paused};
    for (size_t at = 0; at < COUNT_OF(sources); at++)
        missing -= take(sources[at], missing);
}

static void weigh_times_of(const struct weighing *weighing, u32 id)
{
    struct thread *thread = &weighing->profile->threads.items[id];
    struct thread_times *times = &weighing->weights->times[id];
    struct clock clock = final_clock(weighing, id);
    u64 cpu = 0;
    thread_each (slice, &weighing->weights->events[0], id)
        cpu = saturating_add(cpu, slice->weight);
    /* It was charged for time from before its first record or after its last, so it lived that long. */
    thread->end = max_u64(thread->end, saturating_add(thread->start, cpu));

    sum_intervals(weighing, id, times);
    set_running(times, cpu);
    /* A source that read the scheduler's own totals knows the wait for a CPU too, so the rest was blocked. */
    if (clock.switches && !thread_has_switches(&weighing->weights->states, id))
        times->blocked += take(&times->unknown, UINT64_MAX);
    times->runnable += take(&times->blocked, excess(clock.runnable_ns, times->runnable));
    times->switches = times->switches ? times->switches : clock.switches;
}

void weigh_thread_times(struct weighing *weighing)
{
    for (u32 thread = 0; thread < weighing->profile->threads.count; thread++)
        weigh_times_of(weighing, thread);
}
