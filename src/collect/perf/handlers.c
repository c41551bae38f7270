#include "collect/perf/state.h"

void perf_source_forward(void *context, const struct raw_event *event)
{
    struct perf_source *source = context;
    poller_observe(&source->poller, event);
    if (event->kind == RAW_TASK || event->kind == RAW_EXEC)
        totals_add_thread(&source->totals, event->tid);
    raw_deliver(source->sink, event);
}

/* Gives idle tasks their tids. False for a task that has no number in spent's namespace. */
static bool identify(const struct perf_source *source, struct raw_event *event)
{
    if (!event->tid && source->request->whole_system)
        event->tid = SOURCE_IDLE_TID + event->cpu;
    return event->kind == RAW_LOST || (i32)event->tid > 0;
}

/* The kernel does not say when the timer was due, but it keeps its beat, and in user space nothing holds it off. */
static void judge_lateness(struct perf_source *source, struct perf_cpu *cpu, struct raw_event *event)
{
    u64 period = source->base.period_ns;
    bool may_be_late = event->sample.flags & SAMPLE_KERNEL && cpu->next_due;
    u64 due = may_be_late ? min_u64(cpu->next_due, event->time) : event->time;
    if (may_be_late)
        lateness_judge(&source->lateness, event->time - due, excess(event->time, cpu->since), period, &event->sample);
    cpu->next_due = due + event->sample.periods * period;
}

static void begin_turn(struct perf_source *source, struct perf_cpu *cpu, const struct raw_event *cause)
{
    /* A task's timer stands still while it is away. A newcomer's is due within a period. */
    if (!source->shared)
        cpu->next_due =
            cause->time + (cause->tid == cpu->left_tid ? excess(cpu->next_due, cpu->left) : source->base.period_ns);
    cpu->left_tid = 0;
    cpu->since = cause->time;
    perf_source_forward(source, &(struct raw_event){RAW_SWITCH, cause->time, cause->pid, cause->tid, cause->cpu,
                                                    .state = STATE_RUNNING});
}

static struct perf_cpu *cpu_of(const struct perf_source *source, const struct perf_ring *ring)
{
    return &source->cpus[((const u8 *)ring - (const u8 *)source->cpus) / sizeof(struct perf_cpu)];
}

void perf_source_take_sample(void *context, struct perf_ring *ring, struct perf_record *record)
{
    struct perf_source *source = context;
    struct perf_cpu *cpu = cpu_of(source, ring);
    struct raw_event *event = &record->raw;
    const u32 *number = map_find(&source->numbers, record->id);
    if (record->type == PERF_RECORD_THROTTLE)
        perf_note_throttling(&source->base);
    if (record->type == PERF_RECORD_READ && number && *number)
        totals_note_report(&source->totals, record, *number, source->sink);
    if (!record->is_raw || !identify(source, event))
        return;
    if (event->kind == RAW_SAMPLE) {
        event->sample.event = number ? *number : 0;
        if (source->layout.sample_regs_intr) /* Its one register ends the record. */
            memcpy(&event->sample.stack.kernel_link, ring->peeked.data + ring->peeked.size - sizeof(u64), sizeof(u64));
        if (!cpu->since)
            begin_turn(source, cpu, event);
        if (event->sample.event)
            totals_note_sample(&source->totals, event->tid, event->sample.event);
        else if (!(source->base.run_flags & (RUN_NMI | RUN_KERNEL_HIDDEN)))
            judge_lateness(source, cpu, event);
        if (!source->request->stacks && !(event->sample.flags & SAMPLE_LATE))
            event->sample.stack.kernel_depth = min_u64(event->sample.stack.kernel_depth, 1);
    } else {
        cpu->next_due = 0;
    }
    perf_source_forward(source, event);
}

/* A thread's totals come only when it exits. Its samples tell how much of them belongs to the program that it leaves.
 */
static void count_up_to_exec(struct perf_source *source, struct raw_event event)
{
    event.kind = RAW_COUNT;
    for (u32 number = 1; number <= source->totals.event_count; number++) {
        u64 period = source->request->events.items[number - 1].period;
        event.count = (struct raw_count){totals_samples(&source->totals, event.tid, number) * period, .event = number};
        if (event.count.total)
            raw_deliver(source->sink, &event);
    }
}

void perf_source_take_side_band(void *context, struct perf_ring *ring, struct perf_record *record)
{
    struct perf_source *source = context;
    struct perf_cpu *cpu = cpu_of(source, ring);
    struct raw_event *event = &record->raw;
    if (!record->is_raw || !identify(source, event))
        return;
    if (event->kind == RAW_SWITCH && event->state == STATE_RUNNING) {
        begin_turn(source, cpu, event);
        return;
    }
    if (event->kind == RAW_SWITCH) {
        cpu->left_tid = cpu->next_due ? event->tid : 0;
        cpu->left = event->time;
    }
    if (event->kind == RAW_LOST)
        event->lost.tasks_or_maps = true;
    if (event->kind == RAW_EXEC)
        count_up_to_exec(source, *event);
    perf_source_forward(source, event);
    if (event->kind == RAW_TASK) {
        if (source->request->pids.count)
            *map_at(&source->attached, event->tid) = true;
        event->kind = RAW_WAKE;
        perf_source_forward(source, event);
    } else if (event->kind == RAW_EXEC) {
        /* The first exec is what enables the events, so no switch came before it. */
        begin_turn(source, cpu, event);
    }
}
