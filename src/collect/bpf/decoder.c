#include "collect/bpf/decoder.h"

#define SWITCH_NS (50 * NS_PER_US)

static void deliver_state(struct decoder *decoder, struct raw_event event, enum thread_state state)
{
    event.kind = RAW_SWITCH;
    event.state = state;
    raw_deliver(decoder->sink, &event);
}

static void deliver_clock(struct decoder *decoder, struct raw_event event, u64 cpu_ns, bool final)
{
    struct decoder_cpu *cpu = &decoder->cpus.items[event.cpu];
    cpu->cpu_ns = cpu_ns;
    if (event.tid >= IDLE_TID) {
        cpu_ns = max_u64(excess(cpu->idle_ns + excess(event.time, cpu->since), cpu->waking_ns), cpu->idle_clock);
        cpu->idle_clock = cpu_ns;
    }
    event.kind = RAW_CLOCK;
    event.clock = (struct raw_clock){.cpu_ns = cpu_ns, .final = final};
    raw_deliver(decoder->sink, &event);
}

static void begin_turn(struct decoder *decoder, struct raw_event event, struct task_id task, u64 cpu_ns)
{
    struct decoder_cpu *cpu = &decoder->cpus.items[event.cpu];
    if (cpu->running.tid >= IDLE_TID)
        cpu->idle_ns += excess(event.time, cpu->since);
    if (task.tid >= IDLE_TID) {
        cpu->waking_ns += cpu->overcharged_ns > 0 ? (u64)cpu->overcharged_ns : 0;
        cpu->overcharged_ns = 0;
    }
    cpu->first_cpu_ns = cpu_ns;
    cpu->running = task;
    cpu->since = event.time;
    event.pid = task.pid;
    event.tid = task.tid;
    if (task.tid) {
        deliver_clock(decoder, event, cpu_ns, false);
        deliver_state(decoder, event, STATE_RUNNING);
    }
}

static struct raw_stack decode_stack(const struct stack_record *record, struct registers *registers)
{
    const u64 *chain = (const u64 *)(record + 1);
    struct raw_stack stack = {.kernel_chain = chain, .kernel_depth = record->kernel_depth};
    if (record->has_registers) {
        registers_from_pt_regs(registers, ARCH_NATIVE, record->registers);
        stack.registers = registers;
        stack.copy = (struct stack_copy){record->base, {(const u8 *)(chain + record->kernel_depth), record->size}};
    }
    return stack;
}

/*
 * Some kernels report no switch away from certain tasks. A record that comes at once after a switch proves nothing, as
 * an NMI can still find the task that is leaving.
 */
static bool missed_switch(const struct decoder_cpu *cpu, const struct raw_event *event)
{
    return cpu->since && cpu->running.tid != event->tid && event->time > cpu->since + SWITCH_NS;
}

static void decode_counters(struct decoder *decoder, const struct counters_record *record, struct raw_event *event)
{
    struct decoder_cpu *cpu = &decoder->cpus.items[event->cpu];
    bool tainted = cpu->counters_tainted || missed_switch(cpu, event);
    cpu->counters_tainted = false;
    counters_charge(&decoder->counters, (struct counters_reading){record->values, record->cpu_ns, tainted}, event,
                    decoder->sink);
}

static void decode_sample(struct decoder *decoder, const struct sample_record *record, struct raw_event *event)
{
    struct decoder_cpu *cpu = &decoder->cpus.items[event->cpu];
    /* A thread may have been running since before recording began. Its clock moves only at ticks. */
    bool missed = missed_switch(cpu, event);
    cpu->counters_tainted |= missed;
    if (!cpu->since || missed)
        begin_turn(decoder, *event, record->header.task, record->cpu_ns);
    else if (cpu->running.tid == event->tid && (record->cpu_ns != cpu->cpu_ns || event->tid >= IDLE_TID))
        deliver_clock(decoder, *event, record->cpu_ns, false);

    struct registers registers;
    struct raw_sample *sample = &event->sample;
    event->kind = RAW_SAMPLE;
    *sample = (struct raw_sample){decode_stack(&record->stack, &registers), (u32)record->event, .periods = 1};
    sample->stack.kernel_link = record->link;
    bool in_kernel = record->stack.kernel_depth;
    if (decoder->timer_period_ns && !record->event) {
        lateness_judge(&decoder->lateness, record->late_ns, excess(event->time, cpu->since), decoder->timer_period_ns,
                       sample);
        if (in_kernel && code_unmasks_interrupts(record->code_before))
            sample->flags |= SAMPLE_AFTER_UNMASK;
    }
    if (in_kernel && !decoder->stacks && !sample->flags)
        sample->stack.kernel_depth = 1;
    sample->flags |= in_kernel ? SAMPLE_KERNEL : 0;
    raw_deliver(decoder->sink, event);
}

static void decode_switch(struct decoder *decoder, const struct switch_record *record, struct raw_event *event)
{
    struct decoder_cpu *cpu = &decoder->cpus.items[event->cpu];
    if (!cpu->since)
        begin_turn(decoder, *event, record->header.task, record->cpu_ns);
    if (event->tid < IDLE_TID && event->tid == cpu->running.tid)
        cpu->overcharged_ns += (i64)(record->cpu_ns - cpu->first_cpu_ns) - (i64)(event->time - cpu->since);
    if (event->tid) {
        deliver_clock(decoder, *event, record->cpu_ns, record->reason == SWITCH_DIED);
        if (record->reason == SWITCH_DIED) {
            event->kind = RAW_EXIT;
            raw_deliver(decoder->sink, event);
            counters_forget(&decoder->counters, event->tid);
        } else {
            bool blocked = record->reason == SWITCH_BLOCKED || event->tid >= IDLE_TID;
            deliver_state(decoder, *event, blocked ? STATE_BLOCKED : STATE_RUNNABLE);
        }
    }
    begin_turn(decoder, *event, record->next, record->next_cpu_ns);
}

static void decode_wait(struct decoder *decoder, const struct wait_record *record, struct raw_event *event)
{
    struct registers registers;
    const u64 *words = record->stack.registers;
    event->kind = RAW_WAIT;
    event->wait = (struct raw_wait){
        .stack = decode_stack(&record->stack, &registers),
        .syscall = (i32)words[WORD_SYSCALL],
        .arguments = {words[WORD_ARGUMENT_0], words[WORD_ARGUMENT_1], words[WORD_ARGUMENT_2]},
        .odds = record->odds,
        .uninterruptible = record->uninterruptible,
        .file_mode = record->file_mode,
        .file_inode = record->file_inode,
        .file_name = record->file_mode ? record->file_name : NULL,
    };
    if (record->stack.has_registers)
        raw_deliver(decoder->sink, event);
}

static void decode_waker(struct decoder *decoder, const struct waker_record *record, struct raw_event *event)
{
    struct registers registers;
    event->kind = RAW_WAKER;
    event->waker = (struct raw_waker){decode_stack(&record->stack, &registers), record->waker.pid, record->waker.tid};
    raw_deliver(decoder->sink, event);
}

void decoder_decode(struct decoder *decoder, const struct record *record, u32 cpu)
{
    struct raw_event event = {.time = record->time, .pid = record->task.pid, .tid = record->task.tid, .cpu = cpu};
    switch ((enum record_kind)record->kind) {
    case RECORD_SAMPLE:
        decode_sample(decoder, (const struct sample_record *)record, &event);
        break;
    case RECORD_SWITCH:
        decode_switch(decoder, (const struct switch_record *)record, &event);
        break;
    case RECORD_WAIT:
        decode_wait(decoder, (const struct wait_record *)record, &event);
        break;
    case RECORD_WAKER:
        decode_waker(decoder, (const struct waker_record *)record, &event);
        break;
    case RECORD_COUNTERS:
        decode_counters(decoder, (const struct counters_record *)record, &event);
        break;
    case RECORD_WAKE:
        event.kind = RAW_WAKE;
        raw_deliver(decoder->sink, &event);
        break;
    case RECORD_ARGUMENTS:
        event.kind = RAW_ARGUMENTS;
        event.arguments = (struct bytes){(const u8 *)(record + 1), record->size - sizeof *record};
        raw_deliver(decoder->sink, &event);
        break;
    case RECORD_DROPPED:
        break; /* Only the owner of the ring knows what kind of record it lost. */
    }
}

void decoder_finish(struct decoder *decoder, u64 time)
{
    for (u32 cpu = 0; cpu < decoder->cpus.count; cpu++) {
        u32 tid = decoder->cpus.items[cpu].running.tid;
        if (tid >= IDLE_TID)
            deliver_clock(decoder, (struct raw_event){.time = time, .tid = tid, .cpu = cpu}, 0, false);
    }
}

void decoder_free(struct decoder *decoder)
{
    vec_free(&decoder->cpus);
    counters_free(&decoder->counters);
}
