/* What the BPF programs and spent say to each other. The includer defines u8, u16, u32 and u64. */
#pragma once

enum {
    PAGE_BYTES = 4096,
    MAX_STACK_BYTES = 2 << 20,        /* A deeper stack is not worth copying: it would still be cut short. */
    MAX_SHORT_STACK_BYTES = 64 << 10, /* For stacks with no known top, and for copies under the run queue's lock. */
    MAX_KERNEL_DEPTH = 127,
    MAX_COUNTERS = 32,
    MAX_ARGUMENT_BYTES = 8192,
    MAX_PID = 1 << 22,
    IDLE_TID = MAX_PID, /* Plus the CPU's number. */
#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
    REGISTER_WORDS = 36, /* Of struct pt_regs. */
    WORD_SP = 31,
    WORD_PC = 32,
    WORD_SYSCALL = 35,
    WORD_ARGUMENT_0 = 34,
    WORD_ARGUMENT_1 = 1,
    WORD_ARGUMENT_2 = 2,
    RED_ZONE = 0,
#else
    REGISTER_WORDS = 21,
    WORD_SP = 19,
    WORD_PC = 16,
    WORD_SYSCALL = 15,
    WORD_ARGUMENT_0 = 14,
    WORD_ARGUMENT_1 = 13,
    WORD_ARGUMENT_2 = 12,
    RED_ZONE = 128,
#endif
};

/*
 * One writer and one reader. Each CPU has a ring for samples and one for the scheduler, so a writer is never
 * interrupted by another and takes no lock. Positions only grow. A record that reaches the end of `data` runs on into
 * spare room, so that it can be used where it lies, and the next one starts a new lap.
 */
struct ring {
    u64 head;
    u64 dropped, dropped_since;
    u64 rung; /* The doorbell has been rung since the reader last came. */
    u64 tail __attribute__((aligned(64)));
    u8 data[] __attribute__((aligned(64)));
};

static inline u64 ring_after(u64 position, u64 record_size, u64 ring_size)
{
    u64 lap_end = (position | (ring_size - 1)) + 1;
    return position + record_size < lap_end ? position + record_size : lap_end;
}

enum record_kind {
    RECORD_SAMPLE,
    RECORD_SWITCH,
    RECORD_WAKE,
    RECORD_WAIT,
    RECORD_WAKER,
    RECORD_COUNTERS,
    RECORD_DROPPED,
    RECORD_ARGUMENTS,
};

/* A tid of 0 is a task that is not being followed. */
struct task_id {
    u32 pid, tid;
};

struct record {
    u32 size, kind;
    u64 time;
    struct task_id task;
};

/* Ends a record. `kernel_depth` addresses follow it, then `size` bytes of the user stack. */
struct stack_record {
    u64 registers[REGISTER_WORDS];
    u64 base;
    u32 size;
    u16 kernel_depth, has_registers;
};

struct sample_record {
    struct record header;
    u64 cpu_ns;
    u64 late_ns; /* After its timer was due. */
    u64 event;
    u64 link;           /* On arm64, the link register. */
    u8 code_before[16]; /* What precedes a kernel address. */
    struct stack_record stack;
};

enum switch_reason {
    SWITCH_PREEMPTED,
    SWITCH_BLOCKED,
    SWITCH_DIED,
};

struct switch_record {
    struct record header;
    u64 cpu_ns, next_cpu_ns;
    struct task_id next;
    u64 reason;
};

struct wait_record {
    struct record header;
    u32 odds;
    u16 uninterruptible, file_mode;
    u64 file_inode;
    char file_name[64];
    struct stack_record stack;
};

struct waker_record {
    struct record header;
    struct task_id waker;
    struct stack_record stack;
};

/* The CPU's counters. What they gained since the last such record belongs to the header's task. */
struct counters_record {
    struct record header;
    u64 cpu_ns;
    struct counter_value {
        u64 value, enabled_ns, running_ns;
    } values[MAX_COUNTERS];
};

struct dropped_record {
    struct record header;
    u64 since, count;
};

struct arguments_record {
    struct record header;
    char text[MAX_ARGUMENT_BYTES];
};

/* Room after a ring's end, for the largest record that can start just before it. */
enum {
    SMALL_RECORD_BYTES = 4096, /* Any record, short of its user stack. */
    SAMPLE_RING_SPARE = MAX_STACK_BYTES + 4 * PAGE_BYTES,
    SWITCH_RING_SPARE = MAX_SHORT_STACK_BYTES + 4 * PAGE_BYTES,
};

/* Fixed before the programs are loaded, so that the verifier drops what is not needed. */
struct sampler_settings {
    u64 sample_ring_size, switch_ring_size; /* Powers of two. */
    u64 cgroup;                             /* The id of the one to follow, or 0. */
    u64 tracepoint_periods[MAX_COUNTERS + 1];
    u32 pid_namespace; /* Its inode, or 0 for the first. */
    u32 counter_count, cpu_count;
    u32 free_waits; /* How many of a thread's waits in each window are all kept. */
    u8 whole_system, stacks, timer, untimed_counters;
};
