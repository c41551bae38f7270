#include <sched.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "collect/basic/tracer.h"

enum {
    REPORT_EVERY_NS = 20000000,
    RECENT_NS = 100000000, /* A thread that ran this recently is looked at on every tick. */
    IDLE_PER_TICK = 32,    /* The others take turns. */
    STALE_NS = 12000000,   /* A running thread's clock moves at each scheduler tick, at least 100 times a second. */
    LATE_NS = 10000,       /* From taking a thread's CPU to the start of the tick. */
    FOREIGN_STACK = 65536, /* What is copied of a stack that is not the thread's own: a fiber's, a goroutine's. */
    OWED_PERIODS = 2,      /* Ticks are never this far apart. */
    ABOVE_TOP = 64,
    SMALLEST_PAGE = 4096,
};

static void report_state(struct tracer *tracer, struct task *task, bool blocked)
{
    if (task->reported_blocked != blocked)
        task_emit(tracer, task, (struct raw_event){RAW_SWITCH, .state = blocked ? STATE_BLOCKED : STATE_UNKNOWN});
    task->reported_blocked = blocked;
}

/* Since this was last asked. If not, it cannot be the thread whose CPU this one has just taken. */
static bool was_preempted(struct task *task)
{
    struct tracee_status status = {0};
    u64 before = task->preemptions;
    tracee_status(task->tid, &status);
    task->preemptions = status.preemptions;
    return task->preemptions != before;
}

static u64 periods_owed(const struct tracer *tracer, const struct task *task, const struct raw_clock *clock)
{
    return excess(clock->cpu_ns, task->sampled_cpu_ns) / tracer->period_ns;
}

/*
 * On an overloaded machine this thread seldom runs at the same moment as the program. A thread that has gone without
 * samples is then sampled where it was preempted, for all the time that it is owed.
 */
static void request_sample(struct tracer *tracer, struct task *task, u64 now)
{
    if (!task->sampled_cpu_ns || tracer->paused)
        task->sampled_cpu_ns = task->clock.cpu_ns;
    if (!task->traced || !task->announced || task->restarted.deadline || tracer->paused)
        return;
    task->shares_cpu = (int)task->cpu == sched_getcpu();
    bool fresh = now - task->changed_at < STALE_NS, owed = periods_owed(tracer, task, &task->clock) >= OWED_PERIODS;
    bool preempted = (owed || (fresh && task->shares_cpu)) && was_preempted(task);
    task->catching_up = owed && preempted;
    if (!preempted && (task->shares_cpu || !fresh))
        return;
    tracer_interrupt(task);
    task->sampled_at = task->interrupted ? now : 0;
    task->missed_ticks = 0;
    if (task->interrupted && !task->shares_cpu)
        tracer->awaited = task->tid;
}

/* Another thread that calls exec takes over the first one's id, and /proc shows its clock there before it stops. */
static bool has_been_replaced(const struct task *task)
{
    if (task->tid != task->process->pid || task->process->thread_count != 2 || !task->traced)
        return false;
    AUTO(free) char *path = text_format("/proc/%u/task", task->tid);
    struct stat folder;
    return stat(path, &folder) == 0 && folder.st_nlink == 3; /* Two links, and one for each thread. */
}

/* Returns false if the task is gone. */
static bool look_at(struct tracer *tracer, struct task *task, u64 now)
{
    struct raw_clock clock = {0};
    if (!task_read_clock(tracer, task, &clock))
        return false;
    if (clock.cpu_ns != task->clock.cpu_ns || clock.switches != task->clock.switches) {
        if (has_been_replaced(task))
            return true;
        task->changed_at = now;
        task->blocked_since = 0;
        report_state(tracer, task, false);
    }
    task->clock = clock;
    /* A sleeping thread is never stopped: that would interrupt its system call. */
    struct task_status status = {.state = 'S'};
    if (!task->blocked_since && !task_read_status(tracer, task, &status))
        return false;
    if (status.state == 'R')
        request_sample(tracer, task, now);
    if (clock.cpu_ns != task->reported_cpu_ns && now - task->reported_at >= REPORT_EVERY_NS)
        task_report_clock(tracer, task, now);
    if (status.state != 'R' && status.state != 't' && !task->blocked_since) {
        task->blocked_since = clock_now();
        if (task->traced && task->announced) /* The recorder unwinds its wait, though it may never be sampled. */
            process_scan_maps(tracer, task->process, false);
        report_state(tracer, task, true);
    }
    return status.state != 'Z';
}

void sampler_tick(struct tracer *tracer)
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
        else if ((its_turn || now - task->changed_at < RECENT_NS) && !look_at(tracer, task, now) && !task->traced)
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

static bool only_waits(long call)
{
    static const char *const words[] = {"wait", "poll", "select", "futex", "sleep", "accept", "sem"};
    const char *name = arch_syscall_name(ARCH_NATIVE, call);
    for (size_t at = 0; name && at < COUNT_OF(words); at++)
        if (strstr(name, words[at]))
            return true;
    return false;
}

/*
 * /proc says "running" of a thread that waits for a CPU too, and sampling those would charge time to wherever threads
 * wake. A thread was using a CPU at the tick if it has not had to get one since, or if it was in a long call; or if it
 * began to wait only when this thread took its CPU, and had not just been woken.
 */
static bool was_running(const struct tracer *tracer, const struct task *task, const struct raw_clock *clock, long call)
{
    if (clock->switches == task->clock.switches ||
        (task->missed_ticks && clock->cpu_ns - task->clock.cpu_ns > tracer->period_ns))
        return true;
    u64 waited = clock->runnable_ns - task->clock.runnable_ns;
    bool displaced = task->shares_cpu && waited <= clock_now() - task->sampled_at + LATE_NS;
    return (displaced || task->catching_up) && !only_waits(call);
}

bool sampler_take(struct tracer *tracer, struct task *task, const struct stopped *stopped, struct taken_sample *taken)
{
    struct raw_clock clock = {0};
    long call = stopped_call(stopped);
    if (!stopped->valid || !task_read_clock(tracer, task, &clock) || !was_running(tracer, task, &clock, call))
        return false;
    /* A thread in a long system call stops only at its end. */
    u64 periods = 1 + min_u64(task->missed_ticks, (clock.cpu_ns - task->clock.cpu_ns) / tracer->period_ns);
    if (task->catching_up)
        periods = periods_owed(tracer, task, &clock);
    task->sampled_cpu_ns = clock.cpu_ns;
    registers_from_pt_regs(&taken->registers, ARCH_NATIVE, stopped->words);
    taken->sample = (struct raw_sample){
        .stack = {.registers = &taken->registers, .in_hidden_kernel = call >= 0},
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
