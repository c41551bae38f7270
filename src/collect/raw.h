/* The one stream of events that every source, and the perf.data reader, delivers in order of time. */
#pragma once

#include "profile/profile.h"
#include "symbols/binary.h"

enum raw_kind {
    RAW_TASK,      /* A thread begins, or is found already there. */
    RAW_EXEC,      /* The process now runs another program, as the one thread `tid`. Its mappings follow. */
    RAW_ARGUMENTS, /* The command line that came with the last exec. */
    RAW_NAME,      /* The thread is renamed. */
    RAW_EXIT,      /* The thread has ended. */
    RAW_MAP,       /* Executable memory appears, and replaces whatever it overlaps. */
    RAW_SAMPLE,    /* A sampling period ended. */
    RAW_SWITCH,    /* The thread changes state. */
    RAW_WAKE,      /* The thread is runnable, unless it is already running. */
    RAW_CLOCK,     /* A reading of the thread's scheduler totals. */
    RAW_COUNT,     /* A reading of the thread's total of an event. */
    RAW_WAIT,      /* Where the thread is blocked. Follows its switch to STATE_BLOCKED. */
    RAW_WAKER,     /* Who ends the thread's wait. Precedes its switch out of STATE_BLOCKED. */
    RAW_LOST,      /* Records were dropped. */
};

/* Where a thread was. Chains are innermost first, and hold return addresses after their first entry. */
struct raw_stack {
    const u64 *kernel_chain;
    u32 kernel_depth;
    u64 kernel_link; /* The link register, or 0. A chain of frame records skips the caller of a leaf function. */
    /* User space: registers, with bytes to unwind unless only the address is wanted; or a ready chain; or neither. */
    const struct registers *registers;
    struct stack_copy copy;
    const u64 *user_chain;
    u32 user_depth;
    bool in_hidden_kernel; /* It was in the kernel, which this user may not look into. */
};

struct raw_task {
    u32 parent_pid, parent_tid; /* A new process starts with its parent's mappings, name and command line. */
    const char *name;           /* Or NULL for the parent's. */
    bool existing;              /* It was running before recording began: its first clock reading is the baseline. */
    u32 process_flags;          /* PROCESS_KERNEL or PROCESS_IDLE. */
};

struct raw_exec {
    const char *name;
    struct bytes arguments; /* NUL-separated. If there are none, the recorder tries /proc. */
    u32 old_tid;            /* The thread that called exec, or 0 for the same. */
};

struct raw_map {
    struct mapped_file file; /* `path` is "" for anonymous memory. The recorder fills in `pid` and `root_fd`. */
    u64 file_offset;
};

struct raw_sample {
    struct raw_stack stack;
    u32 event, periods; /* `event` is 0 for time, and otherwise counts from 1 in the order of the options. */
    u16 flags;          /* enum sample_flags */
};

/* The kernel's own totals since the thread was created, as in /proc/TID/schedstat. Any but the first may be 0. */
struct raw_clock {
    u64 cpu_ns, runnable_ns, switches;
    bool final; /* The thread runs no more. */
};

struct raw_count {
    u64 total; /* Since the thread was first seen. */
    u32 event;
    bool scaled;
};

struct raw_wait {
    struct raw_stack stack;
    long syscall;     /* -1 outside a system call. */
    u64 arguments[3]; /* Its first three. */
    u32 odds;         /* One in this many such waits is reported. */
    bool uninterruptible;
    u32 file_mode; /* The st_mode of the descriptor that it waits on, if the source knows; else 0. */
    u64 file_inode;
    const char *file_name; /* The last part of its path, in case it is closed before /proc is asked; or NULL. */
};

struct raw_waker {
    struct raw_stack stack;
    u32 pid, tid; /* 0 for an interrupt, or a task that is not being recorded. */
};

struct raw_lost {
    u64 since; /* The gap runs from here to the event's time. */
    u64 records;
    bool tasks_or_maps; /* Such events may be among them, so the recorder looks at /proc again. */
};

/* Everything that it points to lasts only for the call that delivers it. */
struct raw_event {
    enum raw_kind kind;
    u64 time;     /* CLOCK_MONOTONIC. */
    u32 pid, tid; /* As seen from spent's PID namespace. */
    u32 cpu;
    union {
        struct raw_task task;
        struct raw_exec exec;
        struct bytes arguments; /* NUL-separated. */
        const char *name;
        struct raw_map map;
        struct raw_sample sample;
        enum thread_state state;
        struct raw_clock clock;
        struct raw_count count;
        struct raw_wait wait;
        struct raw_waker waker;
        struct raw_lost lost;
    };
};

struct raw_sink {
    void (*deliver)(void *context, const struct raw_event *event);
    void *context;
};

static inline void raw_deliver(const struct raw_sink *sink, const struct raw_event *event)
{
    sink->deliver(sink->context, event);
}
