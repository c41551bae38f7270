#include "collect/procfs.h"
#include "record/state.h"

/* A look costs a file for each thread, so a recorder that is already behind must not take many. */
#define LOOK_INTERVAL_NS (200 * NS_PER_MS)

void losses_add(struct recorder *recorder, const struct raw_event *event)
{
    u64 start = recorder_time(recorder, event->lost.since);
    recorder_tally(recorder, "lost.records", event->lost.records);
    vec_push(&recorder->profile->markers,
             {start, excess(recorder_time(recorder, event->time), start), recorder->run, .kind = MARKER_LOST});
    if (!event->lost.tasks_or_maps || !recorder->live)
        return;
    recorder->needs_look = true;
    for (size_t i = 0; i < recorder->live_threads.count; i++) {
        struct live_thread *thread = recorder->live_threads.items[i];
        accounts_switch(recorder, thread, event->lost.since, STATE_UNKNOWN);
        programs_rescan(recorder, thread->process, event->time);
    }
}

static struct sighting sight(struct live_thread *thread)
{
    struct task_status status = {0};
    bool alive = procfs_status(thread->process->pid, thread->tid, &status) && !procfs_has_ended(&status);
    return (struct sighting){thread, alive, procfs_state(&status)};
}

void losses_check_for_silent_end(struct recorder *recorder)
{
    if (recorder->recording->options->request.pids.count && recorder->live_threads.count)
        recorder->needs_look |= !sight(recorder->live_threads.items[0]).alive;
}

void losses_look(struct recorder *recorder)
{
    if (!recorder->needs_look || recorder->latest < recorder->last_look + LOOK_INTERVAL_NS)
        return;
    recorder->needs_look = false;
    recorder->last_look = recorder->latest;
    vec_each (thread, &recorder->live_threads)
        if ((*thread)->process->pid)
            vec_push(&recorder->sightings, sight(*thread));
}

void losses_recover(struct recorder *recorder, u64 known)
{
    vec_each (sighting, &recorder->sightings) {
        struct live_thread *thread = sighting->thread;
        if (thread->end)
            continue;
        if (!sighting->alive) {
            /* It may have ended long ago, so a turn that is still open proves nothing. */
            accounts_switch(recorder, thread, thread->totals.time, STATE_UNKNOWN);
            tasks_end(recorder, thread, known);
            CALL_INSTRUMENTS(recorder, observe,
                             &(struct raw_event){RAW_EXIT, known, thread->process->pid, .tid = thread->tid});
        } else if (thread->state == STATE_UNKNOWN) {
            accounts_switch(recorder, thread, known, sighting->state);
        }
    }
    recorder->sightings.count = 0;
}
