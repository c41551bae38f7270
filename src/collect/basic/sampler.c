#include <sched.h>

#include "base/clock.h"
#include "collect/basic/tracer.h"

enum {
    REPORT_EVERY_NS = 20000000,
    RECENT_NS = 100000000, /* A thread that ran this recently is looked at on every tick. */
    IDLE_PER_TICK = 32,    /* The others take turns. */
    STALE_NS = 12000000,   /* A running thread's clock moves at each scheduler tick, at least 100 times a second. */
    LATE_NS = 20000,       /* Allows for the time that stopping takes. */
    FOREIGN_STACK = 65536, /* What is copied of a stack that is not the thread's own: a fiber's, a goroutine's. */
    ABOVE_TOP = 64,
    SMALLEST_PAGE = 4096,
};

static void report_state(struct tracer *tracer, struct task *task, bool blocked)
{
    if (task->reported_blocked != blocked)
        task_emit(tracer, task, (struct raw_event){RAW_SWITCH, .state = blocked ? STATE_BLOCKED : STATE_UNKNOWN});
    task->reported_blocked = blocked;
}

static void request_sample(struct tracer *tracer, struct task *task, u64 due)
{
    if (!task->traced || !task->announced || task->restarted.deadline || tracer->paused)
        return;
    tracer_interrupt(task);
    task->sample_due = task->interrupted ? due : 0;
    task->missed_ticks = 0;
    if (task->interrupted && (int)task->cpu != sched_getcpu())
        tracer->awaited = task->tid;
}

/* Returns false if the task is gone. */
static bool look_at(struct tracer *tracer, struct task *task, u64 due, u64 now)
{
    struct raw_clock clock = {0};
    if (!task_read_clock(tracer, task, &clock))
        return false;
    if (clock.cpu_ns != task->clock.cpu_ns || clock.switches != task->clock.switches) {
        task->changed_at = now;
        task->blocked_since = 0;
        report_state(tracer, task, false);
    }
    task->clock = clock;
    /* A sleeping thread is never stopped: that would interrupt its system call. */
    struct task_status status = {.state = 'S'};
    if (!task->blocked_since && !task_read_status(tracer, task, &status))
        return false;
    if (status.state == 'R' && now - task->changed_at < STALE_NS)
        request_sample(tracer, task, due);
    if (clock.cpu_ns != task->reported_cpu_ns && now - task->reported_at >= REPORT_EVERY_NS)
        task_report_clock(tracer, task, now);
    if (status.state != 'R' && status.state != 't' && !task->blocked_since) {
        task->blocked_since = clock_now();
        report_state(tracer, task, true);
    }
    return status.state != 'Z';
}

void sampler_tick(struct tracer *tracer, u64 due)
{
    AUTO(vec_free) VEC(struct task *) ended = {0};
    u64 now = clock_now(), turns = tracer->tasks.count / IDLE_PER_TICK + 1, position = tracer->ticks++;
    map_each (slot, &tracer->tasks) {
        struct task *task = slot->value;
        bool its_turn = position++ % turns == 0;
        bool overdue = task->restarted.deadline && now >= task->restarted.deadline;
        if (task->interrupted)
            task->missed_ticks++;
        else if (task->traced && (task->process->leaving || overdue))
            tracer_interrupt(task);
        else if ((its_turn || now - task->changed_at < RECENT_NS) && !look_at(tracer, task, due, now) && !task->traced)
            vec_push(&ended, task);
    }
    vec_each (task, &ended)
        task_end(tracer, *task);
}

static struct stack_copy copy_stack(struct tracer *tracer, struct task *task, u64 sp)
{
    u64 base = max_u64(excess(sp, arch_facts(ARCH_NATIVE)->red_zone), sp - sp % SMALLEST_PAGE);
    /* The first copy finds the top: it ends at the next stack's guard page, or where memory does. */
    bool own = !task->stack_top || task->stack_top - base < 4 * (u64)STACK_LIMIT;
    size_t wanted = own ? min_u64(task->stack_top - base, STACK_LIMIT - ABOVE_TOP) + ABOVE_TOP : FOREIGN_STACK;
    size_t size = tracee_read(task->tid, base, tracer->scratch, wanted);
    if (!task->stack_top && size)
        task->stack_top = size < wanted ? base + size : UINT64_MAX;
    return (struct stack_copy){base, {tracer->scratch, size}};
}

bool sampler_take(struct tracer *tracer, struct task *task, const struct stopped *stopped, struct taken_sample *taken)
{
    struct raw_clock clock = {0};
    if (!stopped->valid || !task_read_clock(tracer, task, &clock))
        return false;
    /* /proc calls a thread that waits for a CPU running too. If it was waiting at the tick, it was not using one. */
    if (clock.runnable_ns - task->clock.runnable_ns > clock_now() - task->sample_due + LATE_NS)
        return false;
    /* A thread in a long system call stops only at its end. */
    u64 periods = 1 + min_u64(task->missed_ticks, (clock.cpu_ns - task->clock.cpu_ns) / tracer->period_ns);
    registers_from_pt_regs(&taken->registers, ARCH_NATIVE, stopped->words);
    taken->sample = (struct raw_sample){
        .stack = {.registers = &taken->registers, .in_hidden_kernel = stopped_call(stopped) >= 0},
        .periods = (u32)periods,
    };
    if (tracer->stacks)
        taken->sample.stack.copy = copy_stack(tracer, task, stopped->words[native_syscall()->sp]);
    /* Once it runs again, it may be gone before its mappings can be read. */
    if (!process_knows_address(task->process, taken->registers.pc))
        process_scan_maps(tracer, task->process, task->process->maps.count || !task->process->scanned_at);
    return true;
}

void sampler_report(struct tracer *tracer, struct task *task, const struct taken_sample *taken)
{
    process_scan_maps(tracer, task->process, false);
    task_emit(tracer, task, (struct raw_event){RAW_SAMPLE, .sample = taken->sample});
}
