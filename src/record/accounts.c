#include "record/state.h"

/* A thread's totals are written this often while it runs. Its samples divide each step. */
#define WINDOW_NS (100 * NS_PER_MS)

static void write_state(struct recorder *recorder, const struct live_thread *thread, u64 time, enum thread_state state)
{
    vec_push(&recorder->profile->switches, {recorder_time(recorder, time), thread->row, (u16)thread->cpu, state});
}

void accounts_switch(struct recorder *recorder, struct live_thread *thread, u64 time, enum thread_state state)
{
    if (state == thread->state && state != STATE_BLOCKED)
        return;
    time = max_u64(time, thread->state_since);
    waits_end(recorder, thread, time);
    thread_clock_switch(&thread->clock, time, state);
    thread->has_run |= state == STATE_RUNNING;
    thread->state = state;
    thread->state_since = time;
    if (!recorder->paused)
        write_state(recorder, thread, time, state);
}

static u64 time_in_life(const struct recorder *recorder, const struct live_thread *thread, u64 time)
{
    return recorder_time(recorder, thread->end ? min_u64(time, thread->end) : time);
}

static void write_clock(struct recorder *recorder, struct live_thread *thread)
{
    struct clock row = thread->totals;
    row.time = time_in_life(recorder, thread, row.time);
    row.thread = thread->row;
    vec_push(&recorder->profile->clocks, row);
    thread->totals_written = thread->totals.time;
}

static void write_counts(struct recorder *recorder, struct live_thread *thread, u64 time)
{
    for (u32 i = 0; thread->counts && i < recorder->event_rows.count; i++) {
        struct thread_count *count = &thread->counts[i];
        if (count->total != count->written)
            vec_push(&recorder->profile->counts, {time_in_life(recorder, thread, time), count->total, thread->row,
                                                  accounts_event_row(recorder, i + 1)});
        count->written = count->total;
    }
    thread->counts_written = time;
}

static void advance(struct recorder *recorder, struct live_thread *thread, u64 time)
{
    thread_clock_take(&thread->clock, time, recorder->paused ? NULL : &thread->totals);
    thread->totals.time = max_u64(thread->totals.time, time);
}

void accounts_write(struct recorder *recorder, struct live_thread *thread)
{
    if (thread->totals.time != thread->totals_written)
        write_clock(recorder, thread);
    write_counts(recorder, thread, max_u64(thread->totals.time, thread->counts_written));
}

void accounts_settle(struct recorder *recorder, struct live_thread *thread, u64 time)
{
    advance(recorder, thread, time);
    write_clock(recorder, thread);
    write_counts(recorder, thread, time);
}

static bool is_polled(const struct recorder *recorder, const struct live_thread *thread)
{
    return recorder->source && !recorder->source->exact_exits && thread->has_run;
}

void accounts_read_clock(struct recorder *recorder, struct live_thread *thread, const struct raw_event *event)
{
    /* After a long sleep, the time used before it must not be spread over it. */
    if (event->time > thread->totals.time + WINDOW_NS && !thread->end)
        accounts_write(recorder, thread);
    thread_clock_read(&thread->clock, event->time, event->clock, is_polled(recorder, thread));
    advance(recorder, thread, event->time);
    if (thread->end || thread->totals.time >= thread->totals_written + WINDOW_NS)
        write_clock(recorder, thread);
}

u32 accounts_event_row(struct recorder *recorder, u32 event)
{
    if (!event || event > recorder->event_rows.count)
        return 0;
    u32 *row = &recorder->event_rows.items[event - 1];
    if (*row)
        return *row;
    struct profile *profile = recorder->profile;
    const struct event_spec *spec = &recorder->recording->options->request.events.items[event - 1];
    u32 name = profile_string(profile, spec->name);
    for (*row = 1; *row < profile->events.count; ++*row)
        if (profile->events.items[*row].name == name)
            return *row;
    return (u32)vec_push(&profile->events, {spec->period, name, spec->flags});
}

void accounts_read_count(struct recorder *recorder, struct live_thread *thread, const struct raw_event *event)
{
    u32 row = accounts_event_row(recorder, event->count.event);
    if (!row)
        return;
    if (!thread->counts)
        thread->counts = NEW_ARRAY(struct thread_count, recorder->event_rows.count);
    struct thread_count *count = &thread->counts[event->count.event - 1];
    count->total = max_u64(count->total, excess(event->count.total, count->origin));
    if (event->count.scaled) {
        recorder->profile->events.items[row].flags |= EVENT_SCALED;
        writer_touch(recorder->recording->writer, &recorder->profile->events, row);
    }
    /* A reading of several events comes as several raw events, which belong in one window. */
    if (thread->end || !recorder->live || event->time == thread->counts_written ||
        event->time >= thread->counts_written + WINDOW_NS)
        write_counts(recorder, thread, event->time);
}

void accounts_set_paused(struct recorder *recorder, u64 time, bool paused)
{
    if (paused == recorder->paused)
        return;
    vec_each (slot, &recorder->live_threads) {
        struct live_thread *thread = *slot;
        u64 when = max_u64(time, thread->state_since);
        accounts_settle(recorder, thread, when);
        waits_end(recorder, thread, when);
        write_state(recorder, thread, when, paused ? STATE_PAUSED : thread->state);
        thread->state_since = when;
    }
    recorder->paused = paused;
    if (paused) {
        recorder->paused_since = time;
        return;
    }
    u64 start = recorder_time(recorder, recorder->paused_since), duration = recorder_time(recorder, time) - start;
    run_row(recorder)->paused_ns += duration;
    vec_push(&recorder->profile->markers, {start, duration, recorder->run, .kind = MARKER_PAUSED});
}

/* What goes unseen is an exit, and a little at each switch. An exit costs about this many switches. */
static u64 share_of_unseen(const struct live_thread *thread)
{
    enum {
        EXIT_IN_SWITCHES = 32
    };
    return thread->clock.last.final || thread->carried_on ? 0 : EXIT_IN_SWITCHES + thread->clock.turns;
}

void accounts_reconcile(struct recorder *recorder, u64 reaped_cpu_ns)
{
    u64 counted = 0, shares = 0;
    vec_each (thread, &recorder->all_threads) {
        if ((*thread)->process->launched && !(*thread)->process->live_threads) {
            counted += (*thread)->totals.cpu_ns;
            shares += share_of_unseen(*thread);
        }
    }
    u64 unseen = excess(reaped_cpu_ns, counted);
    vec_each (slot, &recorder->all_threads) {
        struct live_thread *thread = *slot;
        u64 share = thread->process->launched && !thread->process->live_threads ? share_of_unseen(thread) : 0;
        if (!share || !shares || !unseen)
            continue;
        u64 part = scale_u64(unseen, share, shares);
        thread->totals.cpu_ns += part;
        thread->totals.kernel_ns += part;
        write_clock(recorder, thread);
        unseen -= part;
        shares -= share;
    }
}
