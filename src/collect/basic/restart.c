/*
 * The kernel restarts most calls after a stop, but a few fail with EINTR though no handler ran: epoll_wait,
 * sigtimedwait, semop, sockets with a timeout. A traced thread is stopped not only for samples but for every signal,
 * even one that it ignores.
 */
#include <dirent.h>
#include <errno.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "collect/basic/tracer.h"

enum {
    RESTART_UNLESS_HANDLED = 514, /* The kernel's ERESTARTNOHAND. */
    HANDLER_NS = 100000000,
};

DEFINE_CLEANUP(DIR, closedir)

static const struct timed_call {
    const char *name;
    u8 argument;
    bool in_milliseconds; /* Otherwise it points to a timespec. */
    int result;           /* When the time is up. */
} timed_calls[] = {
    {"epoll_wait", 3, true, 0},        {"epoll_pwait", 3, true, 0},
    {"epoll_pwait2", 3, false, 0},     {"rt_sigtimedwait", 2, false, -EAGAIN},
    {"semtimedop", 3, false, -EAGAIN}, {"io_getevents", 4, false, 0},
};

static const struct timed_call *find_timed_call(long number)
{
    const char *name = arch_syscall_name(ARCH_NATIVE, number);
    for (size_t at = 0; name && at < COUNT_OF(timed_calls); at++)
        if (strcmp(name, timed_calls[at].name) == 0)
            return &timed_calls[at];
    return NULL;
}

/* Returns false if it waits for ever. */
static bool read_timeout(const struct stopped *stopped, const struct timed_call *call, u64 *timeout)
{
    u64 argument = stopped_argument(stopped, call->argument);
    struct timespec time = {(i32)argument / 1000, (long)((i32)argument % 1000 * (i64)NS_PER_MS)};
    if (call->in_milliseconds ? (i32)argument < 0 : !tracee_read(stopped->tid, argument, &time, sizeof time))
        return false;
    *timeout = (u64)time.tv_sec * NS_PER_S + (u64)time.tv_nsec;
    return time.tv_sec < INT32_MAX;
}

/* A time by which the call had certainly begun. */
static u64 waiting_since(struct tracer *tracer, struct task *task, u64 now)
{
    struct raw_clock clock;
    bool slept_throughout =
        task->blocked_since && task_read_clock(tracer, task, &clock) && clock.switches == task->clock.switches + 1;
    return slept_throughout ? task->blocked_since : now;
}

/* The process's epoll descriptor if it has just one; else -1. */
static int only_epoll(u32 tid)
{
    AUTO(free) char *path = text_format("/proc/%u/fd", tid);
    AUTO(closedir) DIR *folder = opendir(path);
    int found = -1, count = 0;
    for (struct dirent *entry; folder && count < 2 && (entry = readdir(folder));) {
        char target[32] = "";
        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) > 0 &&
            strcmp(target, "anon_inode:[eventpoll]") == 0) {
            found = (int)strtol(entry->d_name, NULL, 10);
            count++;
        }
    }
    return count == 1 ? found : -1;
}

/*
 * On arm64 the result has overwritten the first argument, and the kernel has forgotten that there was a call. So
 * only epoll can be helped: by finding its descriptor again, or else by waking it early with no events.
 */
static bool rewind_epoll(struct task *task, struct stopped *stopped, int signal, bool timed)
{
    const struct syscall_layout *layout = native_syscall();
    struct tracee_status status;
    u64 now = clock_now();
    if (!tracee_status(task->tid, &status) || ((status.pending | signal_bit(signal)) & status.caught))
        task->handler_ran_at = now;
    /* The return from a handler looks just like the return from the call, and its EINTR is the program's due. */
    if (task->handler_ran_at && now - task->handler_ran_at < HANDLER_NS)
        return false;
    int epoll = only_epoll(task->tid);
    if (epoll >= 0)
        stopped->words[layout->pc] -= layout->instruction.size;
    if (epoll >= 0 || timed)
        stopped_set_result(stopped, epoll >= 0 ? epoll : 0);
    return epoll >= 0;
}

void restart_call(struct tracer *tracer, struct task *task, struct stopped *stopped, int signal)
{
    long number = stopped->valid && stopped_result(stopped) == -EINTR ? stopped_call(stopped) : -1;
    if (number < 0 || number == SYS_close) /* The descriptor is closed whatever the result. */
        return;
    const struct timed_call *call = find_timed_call(number);
    u64 now = clock_now(), timeout = 0, deadline = task->restarted.deadline;
    bool timed = call && read_timeout(stopped, call, &timeout);
    task->restarted = (struct restarted_call){0};
    if (timed && deadline && now >= deadline) {
        stopped_set_result(stopped, call->result);
        return;
    }
    bool restarted = native_syscall()->remembered
                         ? stopped_set_result(stopped, -RESTART_UNLESS_HANDLED)
                         : call && strstr(call->name, "epoll") && rewind_epoll(task, stopped, signal, timed);
    /* The timeout starts again too. That is nothing to a sampled thread, which had only just made the call. */
    if (restarted && timed && !task->sampled_at)
        task->restarted = (struct restarted_call){deadline ?: waiting_since(tracer, task, now) + timeout,
                                                  stopped->words[native_syscall()->sp], false};
}

void restart_follow(struct task *task, const struct stopped *stopped)
{
    struct restarted_call *call = &task->restarted;
    bool same = stopped->valid && call->deadline && stopped->words[native_syscall()->sp] == call->sp;
    if (same && !call->entered)
        call->entered = true;
    else if (same && stopped_result(stopped) == -EINTR)
        tracer_interrupt(task); /* For a stop at which restart_call() can decide. */
    else
        *call = (struct restarted_call){0};
}
