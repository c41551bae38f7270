#include "collect/basic/tracer.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "collect/period.h"

enum {
    /* Never PTRACE_O_EXITKILL: the program must outlive spent. */
    OPTIONS =
        PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD,
    SYSCALL_TRAP = SIGTRAP | 0x80,
    OURS = __WALL | __WNOTHREAD,
    TICKS_PER_GAP = 100,
    SPIN_NS = 40000,
    WIND_UP_NS = 200000000,
};

static struct error *explain_refusal(u32 pid, u32 tid)
{
    struct error *error = error_errno("cannot trace process %u", pid);
    struct tracee_status status;
    i64 scope = 0;
    if (error->code == ESRCH || !tracee_status(tid, &status))
        return error;
    if (status.tracer)
        return error_advise(error, "process %u is tracing it already", status.tracer);
    if (status.effective_uid != geteuid())
        return error_advise(error, "it is another user's, so use sudo");
    if (file_read_number(&scope, "/proc/sys/kernel/yama/ptrace_scope") && scope > 0)
        return error_advise(error, "kernel.yama.ptrace_scope is %ld, so use sudo%s", scope,
                            scope == 1 ? ", or let spent start the program" : "");
    return error_advise(error, "the program or a security policy forbids ptrace");
}

/* Sets `found` if the thread is new. Seizing stops nothing, so it disturbs no system call. */
static struct error *attach_thread(struct tracer *tracer, u32 pid, u32 tid, bool *found)
{
    if (task_find(tracer, tid))
        return NULL;
    if (!tracee_request(PTRACE_SEIZE, tid, OPTIONS)) {
        AUTO(error_free) struct error *error = explain_refusal(pid, tid);
        struct tracee_status status;
        struct task_status state;
        /* It may have ended, or been born to a thread that is already ours. */
        bool harmless = !tracee_status(tid, &status) || status.tracer == (u32)gettid() ||
                        !procfs_status(pid, tid, &state) || state.state == 'Z' || state.state == 'X';
        return harmless ? NULL : TAKE(error);
    }
    *found = true;
    struct task *task = task_add(tracer, pid, tid);
    task->announced = procfs_deliver_thread(pid, tid, 0, &tracer->sink);
    return NULL;
}

static struct error *attach_process(struct tracer *tracer, u32 pid)
{
    AUTO(vec_free) u32_vec tids = {0};
    for (bool found = true; found;) {
        found = false;
        procfs_threads(pid, &tids);
        vec_each (tid, &tids)
            TRY(attach_thread(tracer, pid, *tid, &found));
    }
    struct task *leader = task_find(tracer, pid);
    struct traced_process **process = map_find(&tracer->processes, pid);
    if (leader)
        aside_check_program(tracer, leader, false);
    if (process)
        process_scan_maps(tracer, *process, true);
    return NULL;
}

struct error *tracer_attach(struct tracer *tracer)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    tracer->spare_descriptors = (u32)min_u64(files.rlim_cur / 4, 4096);
    AUTO(vec_free) u32_vec pids = {0};
    source_existing_processes(tracer->request, &pids);
    vec_each (pid, &pids)
        TRY(attach_process(tracer, *pid));
    if (!tracer->launched)
        return tracer->tasks.count ? NULL : error_new("the process has ended");
    if (!tracee_request(PTRACE_SEIZE, tracer->launched, OPTIONS))
        return explain_refusal(tracer->launched, tracer->launched);
    task_add(tracer, tracer->launched, tracer->launched);
    return NULL;
}

void tracer_interrupt(struct task *task)
{
    task->interrupted = tracee_request(PTRACE_INTERRUPT, task->tid, 0);
}

void tracer_resume(struct task *task, int signal)
{
    if (task->process->leaving && !task->interrupted)
        task->traced = !tracee_request(PTRACE_DETACH, task->tid, (u64)signal);
    else
        tracee_request(task->restarted.deadline ? PTRACE_SYSCALL : PTRACE_CONT, task->tid, (u64)signal);
}

static u32 event_message(u32 tid)
{
    unsigned long message = 0;
    ptrace(PTRACE_GETEVENTMSG, tid, 0, &message);
    return (u32)message;
}

/* Takes a report off the list, which for an ended task also hands it to its parent. */
static void consume(u32 tid, int kind)
{
    siginfo_t info;
    waitid(P_PID, tid, &info, kind | WNOHANG | OURS);
}

static void handle_exec(struct tracer *tracer, u32 pid)
{
    /* A thread that has taken over its leader's id accepts no request until this report is taken. */
    consume(pid, WSTOPPED);
    struct task *task = task_exec(tracer, pid, event_message(pid));
    struct stopped stopped;
    stopped_read(&stopped, pid);
    task->stack_top = stopped.valid ? stopped.words[native_syscall()->sp] : 0;
    aside_check_program(tracer, task, true);
    /* Registers that are set now would be overwritten by exec's result. */
    if (task->must_restart)
        tracer_interrupt(task);
    tracer_resume(task, 0);
}

/* The stop is in the kernel's signal code, on the way back to the program. */
static void handle_return(struct tracer *tracer, struct task *task, struct stopped *stopped, int signal)
{
    if (task->must_restart) {
        task->must_restart = false;
        aside_restart_program(stopped);
    } else {
        restart_call(tracer, task, stopped, signal);
        if (transfer_begin(tracer, stopped, signal)) {
            consume(task->tid, WSTOPPED);
            return;
        }
    }
    tracer_resume(task, signal);
}

static void dispatch(struct tracer *tracer, struct task *task, struct stopped *stopped, int event, int signal)
{
    if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) { /* Job control: it stays stopped until SIGCONT. */
        tracee_request(PTRACE_LISTEN, task->tid, 0);
    } else if (event == PTRACE_EVENT_STOP || (!event && signal != SYSCALL_TRAP)) {
        handle_return(tracer, task, stopped, event ? 0 : signal);
    } else if (!event) {
        restart_follow(task, stopped);
        tracer_resume(task, 0);
    } else {
        u32 child = event_message(task->tid);
        tracer_resume(task, 0);
        if (!task_find(tracer, child))
            task_adopt(tracer, child, task);
    }
}

static void handle_stop(struct tracer *tracer, u32 tid, int status)
{
    int event = status >> 8;
    if (event == PTRACE_EVENT_EXEC) {
        handle_exec(tracer, tid);
        return;
    }
    /* A new task may stop before its creator does. */
    struct task *task = task_find(tracer, tid) ?: task_adopt(tracer, tid, NULL);
    if (!task) {
        tracee_request(PTRACE_DETACH, tid, event ? 0 : (u64)status);
        return;
    }
    struct stopped stopped;
    struct taken_sample taken;
    stopped_read(&stopped, tid);
    if (task->newborn && stopped.valid)
        task->stack_top = stopped.words[native_syscall()->sp];
    task->newborn = false;
    bool sampled = task->sampled_at && sampler_take(tracer, task, &stopped, &taken);
    task->interrupted = false; /* Any stop satisfies the request. */
    dispatch(tracer, task, &stopped, event, status & 0xff);
    task->sampled_at = 0;
    task->blocked_since = 0;
    if (sampled)
        sampler_report(tracer, task, &taken);
}

static void handle_end(struct tracer *tracer, u32 tid)
{
    struct task *task = task_find(tracer, tid) ?: task_adopt(tracer, tid, NULL);
    if (task)
        task_end(tracer, task);
    /* The launched process is the recorder's to reap. Until then it hides other reports, so tracing ends here. */
    if (tid == tracer->launched)
        tracer->stopping = true;
    else
        consume(tid, WEXITED);
}

/*
 * Handles one report, from this thread or for 0 from any. The report is only looked at, never taken: a signal that
 * it announces then survives if spent is killed, and an ended task's totals can still be read.
 */
static bool handle_report(struct tracer *tracer, u32 tid, bool block)
{
    siginfo_t info = {0};
    int flags = WEXITED | WSTOPPED | WNOWAIT | OURS | (block ? 0 : WNOHANG);
    if (waitid(tid ? P_PID : P_ALL, tid, &info, flags) < 0 && errno == ECHILD && block)
        pause();
    if (info.si_pid && info.si_code == CLD_TRAPPED)
        handle_stop(tracer, (u32)info.si_pid, info.si_status);
    else if (info.si_pid)
        handle_end(tracer, (u32)info.si_pid);
    return info.si_pid;
}

/* The stop comes within microseconds. Going to sleep would keep the thread waiting for this one to wake. */
static void await_stop(struct tracer *tracer)
{
    u64 limit = clock_now() + SPIN_NS;
    while (tracer->awaited && !handle_report(tracer, tracer->awaited, false) && clock_now() < limit) {
    }
    tracer->awaited = 0;
}

/* A short time slice lets this thread take a busy CPU when its timer fires, not at the scheduler's next tick. */
static void ask_for_prompt_wakeups(void)
{
    struct {
        u32 size, policy;
        u64 flags;
        i32 nice;
        u32 priority;
        u64 runtime, deadline, period;
    } attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) < 0 || attributes.policy != SCHED_OTHER)
        return;
    attributes.runtime = 300 * NS_PER_US;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

static timer_t start_clock(void)
{
    sigset_t wake;
    sigemptyset(&wake);
    sigaddset(&wake, TRACER_SIGNAL);
    pthread_sigmask(SIG_UNBLOCK, &wake, NULL);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TRACER_SIGNAL, ._sigev_un._tid = gettid()};
    timer_t timer = 0;
    timer_create(CLOCK_MONOTONIC, &event, &timer);
    return timer;
}

/* Even ticks at a well-chosen gap cover a loop's phases better than random ones. The gap keeps changing, so that it
 * cannot stay in step with any loop. */
static u64 schedule_tick(struct tracer *tracer, timer_t timer, u64 previous)
{
    if (tracer->ticks % TICKS_PER_GAP == 0)
        tracer->gap_ns = period_choose(tracer->period_ns, &tracer->random);
    u64 due = previous + (excess(clock_now(), previous) / tracer->gap_ns + 1) * tracer->gap_ns;
    /* It repeats, in case its signal comes just before the thread begins to wait. */
    struct itimerspec setting = {{.tv_nsec = NS_PER_MS}, {(time_t)(due / NS_PER_S), (long)(due % NS_PER_S)}};
    timer_settime(timer, TIMER_ABSTIME, &setting, NULL);
    return due;
}

/* Sees to every report that is waiting, and returns whether a stop that was asked for is still to come. */
static bool settle_tasks(struct tracer *tracer)
{
    AUTO(vec_free) u32_vec tids = {0};
    map_each (slot, &tracer->tasks)
        vec_push(&tids, slot->key);
    vec_each (tid, &tids)
        handle_report(tracer, *tid, false);
    transfers_abandon(tracer);
    map_each (slot, &tracer->tasks)
        if (slot->value->interrupted)
            return true;
    return false;
}

static void wind_up(struct tracer *tracer)
{
    for (u64 limit = clock_now() + WIND_UP_NS; settle_tasks(tracer) && clock_now() < limit;)
        usleep(200);
    map_each (slot, &tracer->tasks) {
        struct task_status status;
        task_read_status(tracer, slot->value, &status);
        task_read_clock(tracer, slot->value, &slot->value->clock);
        task_report_clock(tracer, slot->value, clock_now());
    }
}

void tracer_run(struct tracer *tracer)
{
    pthread_setname_np(pthread_self(), "spent-tracer");
    ask_for_prompt_wakeups();
    timer_t timer = start_clock();
    u64 due = schedule_tick(tracer, timer, 0);
    while (!tracer->stopping) {
        if (clock_now() >= due) {
            sampler_tick(tracer);
            await_stop(tracer);
            due = schedule_tick(tracer, timer, due);
        } else if (!handle_report(tracer, 0, !tracer->transfers.count) && tracer->transfers.count) {
            transfers_advance(tracer);
        }
    }
    timer_delete(timer);
    wind_up(tracer);
}
