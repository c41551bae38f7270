#include "base/clock.h"
#include "collect/sleeper.h"
#include "record/state.h"
#include "record/wait_names.h"

/* Where the source samples waits, one that lasts this long is looked up in /proc if it was passed over. */
#define LONG_WAIT_NS (50 * NS_PER_MS)
#define PROBE_INTERVAL_NS (20 * NS_PER_MS)
#define CLOSE_PROBE_INTERVAL_NS NS_PER_MS /* With --waits. */

enum {
    PROBES_AT_ONCE = 256
};

void waits_begin(struct recorder *recorder, struct live_thread *thread, const struct raw_event *event)
{
    if (recorder->paused || thread->state != STATE_BLOCKED || thread->process->before_exec)
        return;
    enum stack_end end;
    thread->wait.odds = event->wait.odds;
    thread->wait.stack = stacks_intern(recorder, thread->process, thread, event->time, &event->wait.stack, &end);
    wait_names_describe(recorder->wait_names, thread->process->row, event, &thread->wait);
}

void waits_note_waker(struct recorder *recorder, struct live_thread *thread, const struct raw_event *event)
{
    if (!thread->wait.odds)
        return;
    struct live_thread *waker = event->waker.tid ? tasks_last_thread(recorder, event->waker.tid) : NULL;
    if (waker && waker->end)
        waker = NULL;
    enum stack_end end;
    thread->wait.waker = waker ? waker->row : 0;
    thread->wait.waker_stack =
        stacks_intern(recorder, waker ? waker->process : NULL, waker, event->time, &event->waker.stack, &end);
}

static u32 odds_of(const struct recorder *recorder, const struct live_thread *thread, u64 duration)
{
    if (recorder->source && recorder->source->gives_waits)
        return duration >= 2 * LONG_WAIT_NS || thread->wait_seen ? 1 : thread->wait.odds;
    /* Looks that come at intervals find a wait in proportion to its length. */
    return thread->wait_seen ? (u32)min_u64(1 + recorder->probe_gap / (duration + 1), UINT32_MAX) : thread->wait.odds;
}

void waits_end(struct recorder *recorder, struct live_thread *thread, u64 time)
{
    /* What /proc showed after the wait had ended was a later one. */
    if (thread->wait.odds && (time >= thread->wait_seen || thread->end)) {
        struct wait *wait = &thread->wait;
        wait->thread = thread->row;
        wait->start = recorder_time(recorder, thread->state_since);
        wait->duration = recorder_time(recorder, time) - wait->start;
        wait->odds = odds_of(recorder, thread, wait->duration);
        vec_push(&recorder->profile->waits, *wait);
    }
    thread->wait = (struct wait){0};
    thread->wait_seen = 0;
}

static void probe(struct recorder *recorder, struct live_thread *thread, struct sleeper *sleeper)
{
    struct raw_event event = {RAW_WAIT, recorder->latest, thread->process->pid, .tid = thread->tid};
    u64 before = clock_now();
    bool found = sleeper_read(event.pid, event.tid, sleeper, &event.wait);
    thread->wait_seen = clock_now();
    if (!found)
        return;
    waits_begin(recorder, thread, &event);
    thread->wait.seen = recorder_time(recorder, before);
}

void waits_probe(struct recorder *recorder, u64 known)
{
    const struct source_request *request = &recorder->recording->options->request;
    bool sampled = recorder->source->gives_waits;
    u64 interval = request->waits && !sampled ? CLOSE_PROBE_INTERVAL_NS : PROBE_INTERVAL_NS;
    if (!request->stacks || recorder->paused || (request->whole_system && !request->waits) ||
        known < recorder->last_probe + interval)
        return;
    u64 gap = known - max_u64(recorder->last_probe, recorder->origin);
    recorder->probe_gap = recorder->probe_gap ? (recorder->probe_gap * 7 + gap) / 8 : gap;
    recorder->last_probe = known;

    AUTO(free) struct sleeper *sleeper = reallocate(NULL, 1, sizeof *sleeper);
    u32 probes = 0;
    for (size_t left = recorder->live_threads.count; left && probes < PROBES_AT_ONCE; left--) {
        struct live_thread *thread =
            recorder->live_threads.items[recorder->next_probed++ % recorder->live_threads.count];
        if (thread->state != STATE_BLOCKED || thread->wait.odds || thread->wait_seen || !thread->process->space ||
            (sampled && known < thread->state_since + LONG_WAIT_NS))
            continue;
        probe(recorder, thread, sleeper);
        probes++;
    }
}
