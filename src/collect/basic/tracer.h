/*
 * The basic source: ptrace on a clock of its own. All of this runs on the one thread that traces.
 *
 *   tracer.c    attaches, waits for stops, and passes signals on
 *   tasks.c     follows threads, their clocks and their mappings
 *   sampler.c   stops the threads that are running, and copies their stacks
 *   restart.c   hides the EINTR that a stop causes
 *   transfer.c  finishes the read or write that a stop cut short
 *   aside.c     lets go of programs that cannot work while traced
 */
#pragma once

#include <stdatomic.h>

#include "collect/basic/queue.h"
#include "collect/basic/tracee.h"
#include "collect/procfs.h"
#include "collect/source.h"

struct traced_process {
    u32 pid, thread_count;
    VEC(struct known_map {
        u64 start;
        u64 end;
        u64 identity;
    }) maps;
    u64 scanned_at, scan_cost, scan_allowed_at, layout;
    bool leaving; /* Its threads are to be let go at their next stop. */
};

struct task {
    u32 tid, cpu;
    struct traced_process *process;
    char name[sizeof((struct task_status *)0)->name];
    bool announced; /* The launched process is not, until its exec. */
    bool traced;    /* If not, only its clock is followed. */

    int clock_fd; /* Or -1. */
    struct raw_clock clock;
    u64 changed_at, reported_at, reported_cpu_ns;
    u64 blocked_since; /* When it was seen asleep with this clock; or 0. */
    u64 preemptions;
    bool reported_blocked;

    bool interrupted;   /* A stop has been asked for. */
    u64 sampled_at;     /* The tick that asked for it, or 0. */
    bool shares_cpu;    /* With the tracer, at that tick. */
    bool catching_up;   /* It was preempted, and is owed samples. */
    u64 sampled_cpu_ns; /* Its clock at its last sample. */
    u32 missed_ticks;   /* Since then. */
    u64 stack_top;      /* Or 0 until it is known. */
    bool newborn;       /* A new thread before its first stop. */
    bool must_restart;  /* Its program is to be started again, untraced, at its next stop. */

    /* A call with a timeout that was restarted, and so must be ended on time. */
    struct restarted_call {
        u64 deadline, sp;
        bool entered;
    } restarted;
    u64 handler_ran_at;
};

enum aside_reason {
    ASIDE_NONE,
    ASIDE_PRIVILEGED,
    ASIDE_DEBUGGER,
    ASIDE_SANITIZER,
    ASIDE_UNREADABLE,
};

struct file_identity {
    u64 device, inode, changed_ns;
};

struct tracer {
    const struct source_request *request; /* Only while attaching. */
    u32 launched;
    bool stacks;
    u64 period_ns;

    /* Shared with the recording thread. */
    struct event_queue queue;
    struct raw_sink sink;
    atomic_bool paused, stopping;
    VEC(char *) warnings; /* Under the queue's lock. */

    MAP(u32, struct task *) tasks;
    MAP(u32, struct traced_process *) processes;
    MAP(struct file_identity, enum aside_reason) programs;
    VEC(struct transfer *) transfers;
    u32 spare_descriptors, warning_count;
    u64 random, ticks, gap_ns;
    u32 awaited; /* A thread on another CPU that is about to stop, or 0. */
    u8 *scratch; /* STACK_LIMIT bytes. */
};

enum {
    STACK_LIMIT = 4 << 20
};

/* tracer.c */
#define TRACER_SIGNAL SIGRTMAX /* Wakes the thread. It needs a handler. */
MUST_USE struct error *tracer_attach(struct tracer *tracer);
/* Returns when told to stop, or when the launched process ends. The thread's exit then lets go of every task. */
void tracer_run(struct tracer *tracer);
void tracer_interrupt(struct task *task);
/* Lets a stopped task go on, with this signal or 0. */
void tracer_resume(struct task *task, int signal);

/* tasks.c */
struct task *task_find(struct tracer *tracer, u32 tid);
struct task *task_add(struct tracer *tracer, u32 pid, u32 tid);
/* Adds a task that the kernel has attached for us. `creator` may be NULL, and so may the result. */
struct task *task_adopt(struct tracer *tracer, u32 tid, const struct task *creator);
/* Reports an exec by the thread that was `old_tid` and now leads its process. */
struct task *task_exec(struct tracer *tracer, u32 pid, u32 old_tid);
/* Reports its last totals and its end, and forgets it. */
void task_end(struct tracer *tracer, struct task *task);
void tasks_free(struct tracer *tracer);
void task_emit(struct tracer *tracer, const struct task *task, struct raw_event event);
bool task_read_clock(struct tracer *tracer, struct task *task, struct raw_clock *clock);
void task_report_clock(struct tracer *tracer, struct task *task, u64 now);
/* Reads its state, and reports a change of name. */
bool task_read_status(struct tracer *tracer, struct task *task, struct task_status *status);
bool process_knows_address(const struct traced_process *process, u64 address);
/* Reports new mappings. Unless `forced`, it looks only as often as is cheap. */
void process_scan_maps(struct tracer *tracer, struct traced_process *process, bool forced);

/* sampler.c */
void sampler_tick(struct tracer *tracer);

/* A sample is taken while its thread is stopped, and reported once it runs again. */
struct taken_sample {
    struct raw_sample sample;
    struct registers registers;
};
bool sampler_take(struct tracer *tracer, struct task *task, const struct stopped *stopped, struct taken_sample *taken);
void sampler_report(struct tracer *tracer, struct task *task, const struct taken_sample *taken);

/* restart.c */
/* At a stop for `signal`, or for 0: sees to it that the call fails with EINTR only if a handler runs. */
void restart_call(struct tracer *tracer, struct task *task, struct stopped *stopped, int signal);
/* At the start or the end of a call, while `task->restarted` has a deadline. */
void restart_follow(struct task *task, const struct stopped *stopped);

/* transfer.c */
/* Returns true if it takes charge of the stopped task, which it will resume. */
bool transfer_begin(struct tracer *tracer, const struct stopped *stopped, int signal);
/* Waits briefly, and moves what it can. */
void transfers_advance(struct tracer *tracer);
/* Resumes their tasks with what has been moved so far. */
void transfers_abandon(struct tracer *tracer);

/* aside.c */
/* Each of these marks the process as leaving if need be, and says why in a warning. */
void aside_check_program(struct tracer *tracer, struct task *task, bool just_started);
void aside_check_library(struct tracer *tracer, struct traced_process *process, const char *path);
/* Makes a task that is stopped before its first instruction call exec again. */
void aside_restart_program(struct stopped *stopped);
