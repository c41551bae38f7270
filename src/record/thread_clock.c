#include "record/thread_clock.h"

#define LONGEST_TICK_NS (10 * NS_PER_MS)

static u64 turn_so_far(const struct thread_clock *clock, u64 time)
{
    return clock->running_since ? excess(time, clock->running_since) : 0;
}

static u64 estimate(const struct thread_clock *clock, u64 time)
{
    return clock->last.cpu_ns + clock->ran_ns + turn_so_far(clock, time);
}

void thread_clock_switch(struct thread_clock *clock, u64 time, enum thread_state state)
{
    bool running = state == STATE_RUNNING;
    clock->blind = state == STATE_UNKNOWN;
    clock->was_blind |= clock->blind;
    clock->ran_ns += turn_so_far(clock, time);
    clock->turns += running;
    clock->running_since = running ? time : 0;
}

void thread_clock_read(struct thread_clock *clock, u64 time, struct raw_clock reading, bool polled)
{
    u64 expected = estimate(clock, time);
    if (clock->needs_origin) {
        clock->origin = reading;
        clock->origin.cpu_ns = excess(reading.cpu_ns, expected);
        clock->needs_origin = false;
    }
    u64 cpu_ns = excess(reading.cpu_ns, clock->origin.cpu_ns);
    if (polled && !clock->was_blind)
        clock->unseen_ns += excess(cpu_ns, expected);
    /* The scheduler brings a running thread's clock up to date only at ticks. */
    clock->ran_ns = polled && clock->running_since ? min_u64(excess(expected, cpu_ns), LONGEST_TICK_NS) : 0;
    clock->turns = 0;
    clock->was_blind = clock->blind;
    if (clock->running_since)
        clock->running_since = time;
    clock->last = (struct raw_clock){cpu_ns, excess(reading.runnable_ns, clock->origin.runnable_ns),
                                     excess(reading.switches, clock->origin.switches), reading.final};
}

static u64 take(u64 *taken, u64 total)
{
    u64 gain = excess(total, *taken);
    *taken += gain;
    return gain;
}

void thread_clock_take(struct thread_clock *clock, u64 time, struct clock *totals)
{
    struct clock discarded = {0};
    if (!totals)
        totals = &discarded;
    u64 cpu_ns = take(&clock->taken_cpu_ns, estimate(clock, time));
    totals->cpu_ns += cpu_ns;
    totals->kernel_ns += min_u64(take(&clock->taken_unseen_ns, clock->unseen_ns), cpu_ns);
    totals->runnable_ns += take(&clock->taken_runnable_ns, clock->last.runnable_ns);
    totals->switches += take(&clock->taken_switches, clock->last.switches);
}
