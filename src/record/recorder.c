#include "base/clock.h"
#include "record/state.h"
#include "record/wait_names.h"

/* Each hand-over wakes a thread, which costs more than a few names do. */
#define NAMING_INTERVAL_NS (20 * NS_PER_MS)

static const char *const stack_end_tallies[STACK_END_COUNT] = {
    [STACK_COMPLETE] = "stacks.complete",
    [STACK_COPY_ENDED] = "stacks.copy_ended",
    [STACK_NO_RULE] = "stacks.no_rule",
    [STACK_BAD_FRAME] = "stacks.bad_frame",
};

struct recorder *recorder_new(struct recording *recording, const struct run *run, u64 origin, bool live)
{
    struct recorder *recorder = NEW(struct recorder);
    *recorder =
        (struct recorder){.recording = recording, .profile = recording->profile, .origin = origin, .live = live};
    recorder->run = (u32)vec_push(&recording->profile->runs, *run);
    recorder->wait_names = wait_names_new(recorder);
    /* An event that the user named has its column even if it never happens. */
    const event_specs *events = &recording->options->request.events;
    vec_resize(&recorder->event_rows, events->count);
    for (u32 i = 0; i < events->count; i++)
        if (!(events->items[i].flags & EVENT_AUTOMATIC))
            accounts_event_row(recorder, i + 1);
    for (u32 row = 1; !live && row < recording->profile->events.count; row++)
        vec_push(&recorder->event_rows, row);
    return recorder;
}

void recorder_free(struct recorder *recorder)
{
    CALL_INSTRUMENTS(recorder, close);
    tasks_forget_all(recorder);
    wait_names_free(recorder->wait_names);
    vec_free(&recorder->instruments);
    vec_free(&recorder->pause_changes);
    vec_free(&recorder->sightings);
    vec_free(&recorder->frames);
    vec_free(&recorder->event_rows);
    map_free(&recorder->folded);
    free(recorder);
}

void recorder_start(struct recorder *recorder, struct source *source, u32 launched)
{
    struct run *run = run_row(recorder);
    run->source = profile_string(recorder->profile, source->kind->name);
    run->clock = profile_string(recorder->profile, source->clock);
    run->period_ns = source->period_ns;
    run->flags |= source->run_flags;
    run->started_unix_ns = clock_read(CLOCK_REALTIME);
    recorder->source = source;
    recorder->origin = clock_now();
    if (launched)
        tasks_expect_launch(recorder, launched);
}

static void add_sample(struct recorder *recorder, struct live_thread *thread, const struct raw_event *event)
{
    const struct raw_sample *sample = &event->sample;
    if (recorder->paused || (thread->process->before_exec && !sample->stack.kernel_depth))
        return;
    if (thread->state == STATE_UNKNOWN && thread->has_run) /* Its switch was lost. */
        accounts_switch(recorder, thread, event->time, STATE_RUNNING);
    enum stack_end end = STACK_END_COUNT;
    u32 stack = stacks_intern(recorder, thread->process, thread, event->time, &sample->stack, &end);
    if (end != STACK_END_COUNT)
        recorder->stack_ends[end]++;
    naming_keep_code(recorder->recording->naming, recorder->profile->stacks.items[stack].frame);
    u16 flags = sample->flags | (stacks_kernel_link(&sample->stack) ? SAMPLE_LINK_FRAME : 0);
    vec_push(&recorder->profile->samples, {recorder_time(recorder, event->time), thread->row, stack,
                                           (u16)min_u64(max_u64(sample->periods, 1), UINT16_MAX), (u16)event->cpu,
                                           (u16)accounts_event_row(recorder, sample->event), flags});
}

static void apply_to_thread(struct recorder *recorder, const struct raw_event *event)
{
    /* Totals may come after the thread's end. */
    bool is_total = event->kind == RAW_COUNT || (event->kind == RAW_CLOCK && event->clock.final);
    struct live_thread *thread = is_total ? tasks_last_thread(recorder, event->tid) : NULL;
    if (!thread && !(thread = tasks_thread(recorder, event)))
        return;
    switch (event->kind) {
    case RAW_SAMPLE:
        add_sample(recorder, thread, event);
        break;
    case RAW_SWITCH:
        thread->cpu = event->cpu;
        accounts_switch(recorder, thread, event->time, event->state);
        break;
    case RAW_WAKE:
        if (thread->state != STATE_RUNNING)
            accounts_switch(recorder, thread, event->time, STATE_RUNNABLE);
        break;
    case RAW_CLOCK:
        accounts_read_clock(recorder, thread, event);
        break;
    case RAW_COUNT:
        accounts_read_count(recorder, thread, event);
        break;
    case RAW_WAIT:
        waits_begin(recorder, thread, event);
        break;
    case RAW_WAKER:
        waits_note_waker(recorder, thread, event);
        break;
    case RAW_NAME:
        tasks_rename(recorder, thread, event->name);
        break;
    case RAW_ARGUMENTS:
        programs_set_arguments(recorder, thread->process, event->arguments);
        break;
    case RAW_EXIT:
        tasks_end(recorder, thread, event->time);
        CALL_INSTRUMENTS(recorder, observe, event);
        break;
    default:
        break;
    }
}

/* Brings the recorder's idea of the present up to `time`. */
static void reach(struct recorder *recorder, u64 time)
{
    __auto_type changes = &recorder->pause_changes;
    while (changes->count && changes->items[0].time <= time) {
        recorder->latest = max_u64(recorder->latest, changes->items[0].time);
        accounts_set_paused(recorder, recorder->latest, changes->items[0].paused);
        memmove(changes->items, changes->items + 1, --changes->count * sizeof *changes->items);
    }
    recorder->latest = max_u64(recorder->latest, time);
}

static void deliver(void *context, const struct raw_event *event)
{
    struct recorder *recorder = context;
    reach(recorder, event->time);
    switch (event->kind) {
    case RAW_TASK:
        tasks_begin(recorder, event);
        CALL_INSTRUMENTS(recorder, observe, event);
        break;
    case RAW_EXEC:
        tasks_exec(recorder, event);
        CALL_INSTRUMENTS(recorder, observe, event);
        break;
    case RAW_MAP:
        programs_map(recorder, event);
        break;
    case RAW_LOST:
        losses_add(recorder, event);
        break;
    default:
        apply_to_thread(recorder, event);
    }
}

struct raw_sink recorder_sink(struct recorder *recorder)
{
    return (struct raw_sink){deliver, recorder};
}

void recorder_descriptors(struct recorder *recorder, pollfd_vec *descriptors)
{
    vec_push(descriptors, {recorder->source->fd, .events = POLLIN});
    vec_each (instrument, &recorder->instruments)
        if (instrument->kind->fd)
            vec_push(descriptors, {instrument->kind->fd(instrument->self), .events = POLLIN});
}

u64 recorder_drain(struct recorder *recorder, bool last)
{
    struct source *source = recorder->source;
    struct raw_sink sink = recorder_sink(recorder);
    /* First, so that a pause that the program asked for is known before the samples that follow it. */
    if (recorder->recording->options->itt)
        CALL_INSTRUMENTS(recorder, drain, recorder->latest);
    losses_look(recorder);
    u64 known = source->kind->drain(source, &sink, last);
    reach(recorder, known);
    losses_recover(recorder, known);
    waits_probe(recorder, known);
    programs_find_arguments(recorder);
    CALL_INSTRUMENTS(recorder, drain, known);
    vec_each (note, &source->notes) {
        profile_note(recorder->profile, recorder->run, note->level, "%s", note->text);
        free(note->text);
    }
    source->notes.count = 0;
    if (known >= recorder->last_naming + NAMING_INTERVAL_NS) {
        recorder->last_naming = known;
        naming_update(recorder->recording->naming, recorder->run);
    }
    return known;
}

static void update_run(struct recorder *recorder, u64 now)
{
    for (size_t end = 0; end < STACK_END_COUNT; end++)
        if (recorder->stack_ends[end])
            recorder_tally(recorder, stack_end_tallies[end], recorder->stack_ends[end]);
    memset(recorder->stack_ends, 0, sizeof recorder->stack_ends);
    run_row(recorder)->duration = recorder_time(recorder, now);
    writer_touch(recorder->recording->writer, &recorder->profile->runs, recorder->run);
}

struct error *recorder_flush(struct recorder *recorder, u64 now)
{
    vec_each (thread, &recorder->live_threads)
        accounts_write(recorder, *thread);
    losses_check_for_silent_end(recorder);
    CALL_INSTRUMENTS(recorder, flush);
    naming_update(recorder->recording->naming, recorder->run);
    update_run(recorder, now);
    return writer_flush(recorder->recording->writer);
}

void recorder_finish(struct recorder *recorder, u64 now, u64 reaped_cpu_ns)
{
    reach(recorder, now);
    CALL_INSTRUMENTS(recorder, finish);
    accounts_set_paused(recorder, now, false);
    if (recorder->source && !recorder->source->exact_exits && !run_row(recorder)->paused_ns)
        accounts_reconcile(recorder, reaped_cpu_ns);
    /* A run whose tasks have all ended is as long as they were, however late spent heard of it. */
    u64 end = recorder->live_threads.count || !recorder->all_threads.count ? now : 0;
    vec_each (thread, &recorder->all_threads)
        end = max_u64(end, (*thread)->end);
    while (recorder->live_threads.count)
        tasks_end(recorder, *vec_last(&recorder->live_threads), now);
    run_row(recorder)->flags |= RUN_FINISHED;
    update_run(recorder, end);
    recorder->source = NULL;
}

void recorder_pause(struct recorder *recorder, u64 now, bool paused)
{
    vec_push(&recorder->pause_changes, {now, paused});
    CALL_INSTRUMENTS(recorder, pause, paused);
    if (recorder->source)
        recorder->source->kind->pause(recorder->source, paused);
}

bool recorder_is_paused(const struct recorder *recorder)
{
    return recorder->pause_changes.count ? vec_last(&recorder->pause_changes)->paused : recorder->paused;
}

bool recorder_has_tasks(const struct recorder *recorder)
{
    return recorder->live_threads.count;
}

void recorder_mark(struct recorder *recorder, u64 now, const char *name)
{
    vec_push(&recorder->profile->markers, {recorder_time(recorder, now), .run = recorder->run,
                                           .name = profile_string(recorder->profile, name), .kind = MARKER_USER});
}

struct recording *recorder_recording(struct recorder *recorder)
{
    return recorder->recording;
}

u32 recorder_run(const struct recorder *recorder)
{
    return recorder->run;
}

u64 recorder_time(const struct recorder *recorder, u64 timestamp)
{
    return excess(timestamp, recorder->origin);
}

void recorder_tally(struct recorder *recorder, const char *name, u64 count)
{
    struct profile *profile = recorder->profile;
    u32 text = profile_string(profile, name);
    for (size_t row = profile->tallies.count; row-- > 0 && profile->tallies.items[row].run == recorder->run;) {
        if (profile->tallies.items[row].name == text) {
            profile->tallies.items[row].count += count;
            writer_touch(recorder->recording->writer, &profile->tallies, (u32)row);
            return;
        }
    }
    vec_push(&profile->tallies, {count, recorder->run, text});
}
