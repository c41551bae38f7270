/*
 * The one data model: what was observed, as tables of integers. docs/format.md specifies how it is stored.
 *
 * Rows refer to each other by index, and a field that does is named for the table that it refers to. Row 0 of a table
 * that others refer to is all zeros and means "none". Text is an id in `strings`. Times are nanoseconds since the
 * start of the run. After loading, every reference is in range and parents come before their children.
 */
#pragma once

#include "base/strings.h"
#include "profile/calls.h"
#include "profile/locks.h"

/* The rows that are not functions. */
#define ROW_UNSAMPLED "[unsampled]"
#define ROW_KERNEL "[kernel]"
#define ROW_TRUNCATED "[truncated]"
#define ROW_ALL_BLOCKED "[all blocked]"
#define ROW_LOST "[lost]"
#define ROW_IDLE "[idle]"
#define ROW_INTERRUPTS "[interrupts]"
#define ROW_UNKNOWN "[unknown]"
#define ROW_INTERRUPTS_OFF "[interrupts off] in "

enum run_flags {
    RUN_FINISHED = 1 << 0,      /* The recorder ended it in good order. */
    RUN_STACKS = 1 << 1,        /* Samples have stacks, not only an address. */
    RUN_KERNEL_HIDDEN = 1 << 2, /* Ticks in the kernel were dropped: a sample is one period, the rest is [kernel]. */
    RUN_PER_CPU = 1 << 3,       /* The sampling clock runs across tasks, so brief ones are sampled fairly. */
    RUN_NMI = 1 << 4,           /* Samples arrive even when interrupts are off. */
    RUN_LAUNCHED = 1 << 5,      /* spent started the program. */
    RUN_WHOLE_SYSTEM = 1 << 6,
    RUN_WAITS = 1 << 7, /* --waits */
    RUN_LOCKS = 1 << 8,
    RUN_KERNEL_LOCKS = 1 << 9,
    RUN_CALLS = 1 << 10,
    RUN_TIMED = 1 << 11,
    RUN_UARCH = 1 << 12,
    RUN_PRECISE = 1 << 13, /* The sampled address has no skid. */
    RUN_RANKED = 1 << 14,  /* `rank` is set. */
    RUN_EXITED = 1 << 15,  /* The program ended while recording, so `exit_status` is set. */
};

/* One run on one host. Repeats and merged files have several. */
struct run {
    u64 started_unix_ns, duration, paused_ns;
    u64 period_ns;                                                /* The mean time between samples on a busy CPU. */
    u32 program, command, host, kernel, cpu_model, source, clock; /* Text. `clock` is the event that drove sampling. */
    u32 arch;
    u32 cpus;   /* How many the program could use. */
    u32 repeat; /* From 0. Tables divide by the number of repeats, and add up ranks and hosts. */
    u32 rank, exit_status, flags;
};

/* A figure by which a run accounts for itself, such as "stacks.no_rule" or "lost.records". */
struct tally {
    u64 count;
    u32 run, name;
};

enum note_level {
    NOTE_HINT,    /* What more privilege or another option would add. */
    NOTE_WARNING, /* Something is missing from the recording. */
};

/* A sentence for the summary. */
struct note {
    u32 run, text, level;
};

enum event_flags {
    EVENT_SCALED = 1 << 0,     /* It shared a counter, so its totals are scaled up from part of the time. */
    EVENT_COUNT_ONLY = 1 << 1, /* It has no samples of its own: CPU-time samples divide it. */
    EVENT_AUTOMATIC = 1 << 2,  /* spent added it; the user did not name it. */
};

/* Something counted and sampled. Event 0 is CPU time. */
struct event {
    u64 period;
    u32 name, flags;
};

enum module_kind {
    MODULE_FILE,
    MODULE_KERNEL, /* The kernel, or one of its modules. */
    MODULE_JIT,
    MODULE_NONE, /* Holds bracketed rows. */
};

struct module {
    u64 size, modified_ns;
    u32 name, path, build_id; /* Text. `name` is the path's last part; `build_id` is raw bytes. */
    u32 arch, kind;
    u32 instance; /* Tells apart JIT modules of the same name, whose addresses mean different things. */
};

enum function_flags {
    FUNCTION_NAMELESS = 1 << 0,  /* MODULE+0xSTART */
    FUNCTION_BRACKETED = 1 << 1, /* A row that is not a function. */
};

/* A function in the source. Its clones, cold parts and inlined copies within one module all share the row. */
struct function {
    u32 name; /* Demangled. C++ keeps its parameter types, so that overloads differ. */
    u32 module;
    u32 file, line; /* Where it is declared; text and a number. */
    u32 flags;
};

/* A source position. If the code was inlined, `caller` is the position of the call, and so on outwards. */
struct location {
    u32 function, file, line;
    u32 caller; /* A location. */
};

/* An instruction. */
struct frame {
    u64 address; /* The ELF address of a byte in it. */
    u32 module;
    u32 location; /* 0 until it is named; never 0 after loading. */
};

/* A node of the stack tree: `frame`, called from the stack `parent`. */
struct stack {
    u32 parent, frame;
};

/* The machine code of a sampled function, or of one part of it. */
struct code {
    u64 address;
    u32 function, bytes; /* `bytes` is text. */
};

/* From `address` to the next row of the same code, instructions come from `location`. */
struct code_line {
    u64 address;
    u32 code, location;
};

/* The name of an address that recorded code calls. */
struct code_target {
    u64 address;
    u32 module, name;
};

/* What a source file held when its module was built or recorded, so that a change shows. */
struct source_file {
    u32 module, path, digest; /* `path` and `digest` are text. */
    u32 flags;
};

enum process_flags {
    PROCESS_EXECED = 1 << 0, /* It began with an exec: `parent` is the row that it had before. */
    PROCESS_KERNEL = 1 << 1, /* A kernel thread. */
    PROCESS_IDLE = 1 << 2,   /* The CPUs' idle tasks, in a whole-system run. */
};

/* One program in one process. An exec starts a new row. */
struct process {
    u64 start, end;
    u32 run, pid, ppid;
    u32 parent;        /* A process. */
    u32 name, command; /* Text. `command` is quoted as for a shell, and is "" where it is left out. */
    u32 flags;
};

/* A thread within one process row. Its clocks and counts start from 0 at `start`. */
struct thread {
    u64 start, end; /* Its observed life. */
    u32 process, tid, name;
};

enum sample_flags {
    SAMPLE_KERNEL = 1 << 0,       /* It landed in the kernel. */
    SAMPLE_AFTER_UNMASK = 1 << 1, /* The code just before its address looks as if it turns interrupts on. */
    SAMPLE_LATE = 1 << 2,         /* It came well after its timer was due. */
    SAMPLE_LINK_FRAME = 1 << 3,   /* Its second frame is from the link register, and stale if in the same function. */
};

/* Samples, clocks, counts and switches are each in order of time within a thread. */
struct sample {
    u64 time;
    u32 thread, stack;
    u16 periods; /* How many periods of its event it stands for. At least 1. */
    u16 cpu, event, flags;
};

/* A thread's totals so far. They never decrease. */
struct clock {
    u64 time;
    u64 cpu_ns;      /* What the scheduler charged. */
    u64 kernel_ns;   /* The part of cpu_ns that is known to be kernel time which sampling could not see. */
    u64 runnable_ns; /* Time waiting for a CPU, where switches alone cannot tell it from being blocked. */
    u64 switches;    /* Likewise, where there are no switch rows. */
    u32 thread;
};

/* A thread's total so far of an event other than 0. */
struct count {
    u64 time, total;
    u32 thread, event;
};

enum thread_state {
    STATE_RUNNING,
    STATE_RUNNABLE,
    STATE_BLOCKED, /* Without wake-up rows, this includes the wait for a CPU that follows: see `clock.runnable_ns`. */
    STATE_UNKNOWN, /* Records were lost, or the source cannot tell. */
    STATE_PAUSED,  /* Recording was paused. */
};

/* The thread is in `state` from `time` to its next switch, or to its end. Before its first, the state is unknown. */
struct thread_switch {
    u64 time;
    u32 thread;
    u16 cpu, state;
};

enum wait_reason {
    WAIT_OTHER,
    WAIT_LOCK,
    WAIT_CONDITION,
    WAIT_FUTEX, /* A lock, a condition or a join: the stack may tell which. */
    WAIT_SLEEP,
    WAIT_DISK,
    WAIT_PIPE,
    WAIT_SOCKET,
    WAIT_POLL,
    WAIT_CHILD,
    WAIT_PAGE_FAULT,
    WAIT_TERMINAL,
};

/*
 * What is known about the blocked interval that starts at `start`. Not every interval has a row: this one was kept
 * with a chance of one in `odds`, so it also speaks for `odds - 1` like it.
 */
struct wait {
    u64 start, duration;
    u32 thread, stack;
    u32 syscall, object;    /* Text. */
    u32 waker, waker_stack; /* A thread and a stack. With a stack but no thread, an interrupt or a foreign task. */
    u32 odds, reason;
    u64 seen; /* When /proc showed it, or 0. A polled interval may hide several waits, and this is about one. */
};

enum marker_kind {
    MARKER_USER,  /* spent control mark */
    MARKER_TASK,  /* An ITT task. */
    MARKER_FRAME, /* An ITT frame. */
    MARKER_PAUSED,
    MARKER_LOST, /* Records were dropped. CPU time in it that no sample places is [lost]. */
};

/* A named moment or interval, of one thread or of the whole run. */
struct marker {
    u64 start, duration;
    u32 run, thread, name, kind;
};

struct profile {
    struct strings strings;
    VEC(struct run) runs;
    VEC(struct event) events;
    VEC(struct module) modules;
    VEC(struct function) functions;
    VEC(struct location) locations;
    VEC(struct frame) frames;
    VEC(struct stack) stacks;
    VEC(struct code) codes;
    VEC(struct process) processes;
    VEC(struct thread) threads;

    /* Nothing refers to these, so they have no row 0. */
    VEC(struct tally) tallies;
    VEC(struct note) notes;
    VEC(struct code_line) code_lines;
    VEC(struct code_target) code_targets;
    VEC(struct source_file) source_files;
    VEC(struct sample) samples;
    VEC(struct clock) clocks;
    VEC(struct count) counts;
    VEC(struct thread_switch) switches;
    VEC(struct wait) waits;
    VEC(struct marker) markers;

    struct lock_tables locks;
    struct call_tables calls;

    struct profile_index *index; /* For the interning functions below. */
};

struct profile *profile_new(void);
void profile_free(struct profile *profile);
DEFINE_CLEANUP(struct profile, profile_free)

static inline const char *profile_text(const struct profile *profile, u32 string)
{
    return strings_text(&profile->strings, string);
}

static inline u32 profile_string(struct profile *profile, const char *text)
{
    return strings_add(&profile->strings, text);
}

/* Each of these returns the row that equals its arguments, which it adds if need be. They work on loaded rows too. */
u32 profile_module(struct profile *profile, struct module module);
u32 profile_function(struct profile *profile, struct function function); /* Equal in name, module and file. */
u32 profile_location(struct profile *profile, struct location location);
u32 profile_frame(struct profile *profile, u32 module, u64 address);
u32 profile_stack(struct profile *profile, u32 parent, u32 frame);

/* The frame of a row that is not a function, such as ROW_TRUNCATED. It is already named. */
u32 profile_bracketed_frame(struct profile *profile, const char *name);

/* Adds a note, unless the run already has one with the same words. */
PRINTF_LIKE(4, 5) void profile_note(struct profile *profile, u32 run, enum note_level level, const char *format, ...);
