/* The profile's tables about locks. */
#pragma once

#include "base/lock_kind.h"
#include "base/vec.h"

enum lock_flags {
    LOCK_KERNEL = 1 << 0,
    LOCK_UNCOUNTED = 1 << 1, /* There were more instances than could be told apart. */
    LOCK_POOL = 1 << 2,
};

/* One lock of one process, or a pool of those that one call site took first. */
struct lock {
    u64 instances;
    u64 variable, offset; /* The ELF address of the variable that holds it, and where it is within that. */
    u32 process;          /* 0 for the kernel. */
    u32 symbol;           /* Text: the variable's name, or "". */
    u32 stack;            /* What took it first. */
    u32 kind, flags;
};

/* The totals of one thread at one call site of one lock. Times are nanoseconds. */
struct lock_use {
    u64 acquired;  /* For a condition, a semaphore or a barrier: waits that were satisfied. */
    u64 contended; /* Attempts that had to wait. */
    u64 failed;    /* Tries that found it taken, and waits that timed out. */
    u64 holds;     /* Differs from `acquired` by recursion, and by each return from a condition wait. */
    u64 wait_ns, wait_max_ns, hold_ns, hold_max_ns;
    u64 blamed_ns;   /* Others' waiting while this site held the lock. */
    u64 handover_ns; /* Anyone's waiting while the lock was free, before this site took it. */
    u32 lock, thread;
    u32 stack; /* Exact out to the user's function. Any further frames are those of the first call. */
};

/* How many waits or holds at a call site lasted from `low_ns` up to `high_ns`. */
struct lock_bucket {
    u64 low_ns, high_ns, count;
    u32 lock, stack, phase;
};

/*
 * A wait or a hold. Long ones are all kept. Brief ones are kept with a chance in proportion to their duration, and
 * `weight` is the time that this one stands for.
 */
struct lock_interval {
    u64 start, duration, weight;
    u32 lock, thread, stack;
    u32 holder_stack; /* For a wait: the site that held the lock when it began, or 0. */
    u32 phase;
};

struct lock_tables {
    VEC(struct lock) locks; /* Row 0 means none. */
    VEC(struct lock_use) uses;
    VEC(struct lock_bucket) buckets;
    VEC(struct lock_interval) intervals;
};
