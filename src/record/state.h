/* The recorder's insides, shared by the files that make it up. Times here are timestamps. */
#pragma once

#include "record/instrument.h"
#include "record/space.h"
#include "record/thread_clock.h"

/* These stay until the run ends, since instruments ask about the past. What they own goes when the task does. */
struct live_process {
    struct live_process *earlier; /* The last to have this pid. */
    struct space *space;
    u64 start, rescanned;
    u32 row, pid;
    u32 live_threads, all_threads;
    u32 map_version;  /* Changes with the mappings. */
    int root_fd;      /* The recorder's, or -1. */
    bool launched;    /* By spent, or by a process that was: its command line may be kept. */
    bool before_exec; /* It is still spent's own fork. */
    bool loading;     /* It is inside exec, so its registers may be the last program's. */
};

/* The thread's last stack, root first. The next one usually begins the same way. */
struct known_frame {
    u64 address;
    u32 stack;
};

struct thread_count {
    u64 origin, total, written;
};

struct live_thread {
    struct live_thread *earlier; /* The last to have this tid. */
    struct live_process *process;
    size_t live_index;
    u64 start, end; /* `end` is 0 while it lives. */
    u32 row, tid;
    bool keeps_name;
    bool carried_on; /* It ended in an exec, and its clock went on under another row. */

    enum thread_state state;
    u32 cpu;
    u64 state_since;
    bool has_run; /* It has been seen to go on to a CPU. */

    struct thread_clock clock;
    struct clock totals; /* As of `totals.time`, which may not yet be in the profile. */
    u64 totals_written, counts_written;
    struct thread_count *counts; /* By event, from 1; or NULL. */

    struct wait wait; /* The current one, if `odds` is set. */
    u64 wait_seen;    /* When /proc was asked about it, if it was. */
    VEC(struct known_frame) last_stack;
    u32 last_stack_version;
};

struct open_instrument {
    const struct instrument *kind;
    void *self;
};

struct root_key {
    u64 mount, inode;
};

struct recorder {
    struct recording *recording;
    struct profile *profile;
    struct source *source; /* NULL in an import. */
    u32 run;
    u64 origin;
    bool live, paused;
    u64 paused_since;
    VEC(struct pause_change {
        u64 time;
        bool paused;
    }) pause_changes; /* Those that the events have not yet reached. */
    u64 latest;       /* Of any event. */

    MAP(u32, struct live_process *) processes; /* By pid. */
    MAP(u32, struct live_process *) process_rows;
    MAP(u32, struct live_thread *) threads; /* By tid. */
    VEC(struct live_thread *) all_threads, live_threads;
    VEC(struct live_process *) awaiting_arguments;
    MAP(struct root_key, int) roots;

    VEC(struct open_instrument) instruments;
    MAP(struct binary *, u32) folded; /* To the frame that stands for all of its code. */
    unwound_frames frames;
    u32 truncated_frame, unknown_frame, kernel_frame; /* See recorder_bracketed(). */
    u64 stack_ends[STACK_END_COUNT];                  /* Not yet tallied. */
    u32_vec event_rows;                               /* By event, from 1. */

    bool needs_look; /* Records about tasks have been lost. */
    u64 last_look;
    VEC(struct sighting {
        struct live_thread *thread;
        bool alive;
        enum thread_state state;
    }) sightings;

    u64 last_naming;
    struct wait_names *wait_names;
    u64 last_probe, probe_gap; /* Of /proc, for blocked threads. */
    size_t next_probed;
};

static inline struct run *run_row(const struct recorder *recorder)
{
    return &recorder->profile->runs.items[recorder->run];
}

/* The frame of a bracketed row, which is made at its first use and kept in `frame`. */
static inline u32 recorder_bracketed(struct recorder *recorder, u32 *frame, const char *row)
{
    return *frame ? *frame : (*frame = profile_bracketed_frame(recorder->profile, row));
}

/* Calls a hook of each instrument that has it. */
#define CALL_INSTRUMENTS(recorder, hook, ...)        \
    vec_each (instrument_, &(recorder)->instruments) \
        if (instrument_->kind->hook)                 \
    instrument_->kind->hook(instrument_->self, ##__VA_ARGS__)

/* tasks.c: processes and threads begin, change and end. */
struct live_process *tasks_process(struct recorder *recorder, u32 row);
/* The thread that has the tid, or had it last; or NULL. */
struct live_thread *tasks_last_thread(struct recorder *recorder, u32 tid);
/* The event's thread, taken on if it is new; NULL if it has ended. */
struct live_thread *tasks_thread(struct recorder *recorder, const struct raw_event *event);
void tasks_expect_launch(struct recorder *recorder, u32 pid);
void tasks_begin(struct recorder *recorder, const struct raw_event *event);
void tasks_exec(struct recorder *recorder, const struct raw_event *event);
void tasks_rename(struct recorder *recorder, struct live_thread *thread, const char *name);
void tasks_end(struct recorder *recorder, struct live_thread *thread, u64 time);
void tasks_forget_all(struct recorder *recorder);

/* programs.c: what a process runs. */
void programs_set_arguments(struct recorder *recorder, struct live_process *process, struct bytes arguments);
/* Asks /proc for the command lines that no event has brought. */
void programs_find_arguments(struct recorder *recorder);
/* `tid` is a thread of its that is alive, which the first may not be. */
void programs_find_root(struct recorder *recorder, struct live_process *process, u32 tid);
void programs_map(struct recorder *recorder, const struct raw_event *event);
/* Asks /proc for mappings whose events may have been lost, unless it has just been asked. */
void programs_rescan(struct recorder *recorder, struct live_process *process, u64 time);

/* accounts.c: states, clocks and counts become rows. */
void accounts_switch(struct recorder *recorder, struct live_thread *thread, u64 time, enum thread_state state);
void accounts_read_clock(struct recorder *recorder, struct live_thread *thread, const struct raw_event *event);
void accounts_read_count(struct recorder *recorder, struct live_thread *thread, const struct raw_event *event);
u32 accounts_event_row(struct recorder *recorder, u32 event);
/* Writes the thread's totals as last read. */
void accounts_write(struct recorder *recorder, struct live_thread *thread);
/* Brings its totals up to `time` and writes them. */
void accounts_settle(struct recorder *recorder, struct live_thread *thread, u64 time);
void accounts_set_paused(struct recorder *recorder, u64 time, bool paused);
/* Gives ended threads the time that wait4 knows of and their clocks missed. */
void accounts_reconcile(struct recorder *recorder, u64 reaped_cpu_ns);

/* losses.c: what dropped records leave unknown is marked so, and then learnt again from /proc. */
void losses_add(struct recorder *recorder, const struct raw_event *event);
/* Before a drain, and after it: what the look showed holds only where no event has said more. */
void losses_look(struct recorder *recorder);
void losses_recover(struct recorder *recorder, u64 known);
/* A loss is reported with the next record, and none may come if the last tasks ended in it. Call this now and then. */
void losses_check_for_silent_end(struct recorder *recorder);

/* stacks.c: raw stacks become rows. `thread` may be NULL. `end` is left alone if nothing was unwound. */
u32 stacks_intern(struct recorder *recorder, struct live_process *process, struct live_thread *thread, u64 time,
                  const struct raw_stack *raw, enum stack_end *end);

/* The return address that only the kernel's link register holds, or 0. */
u64 stacks_kernel_link(const struct raw_stack *stack);

/* waits.c: where threads block, and who wakes them. */
void waits_begin(struct recorder *recorder, struct live_thread *thread, const struct raw_event *event);
void waits_note_waker(struct recorder *recorder, struct live_thread *thread, const struct raw_event *event);
void waits_end(struct recorder *recorder, struct live_thread *thread, u64 time);
/* Looks in /proc at blocked threads that have no stack. */
void waits_probe(struct recorder *recorder, u64 known);
