/* The tables that the BPF programs fill and the recorder maps. Whoever includes this has defined u8 to u64. */
#pragma once

enum {
    KERNEL_SITE_BITS = 14,
    KERNEL_LOCK_BITS = 18,
    KERNEL_USE_BITS = 15,
    KERNEL_PENDING_BITS = 16,
    KERNEL_RING_SIZE = 1 << 15,
    KERNEL_CHAIN_DEPTH = 8,
    KERNEL_BUCKET_COUNT = 64,
    KERNEL_PID_LIMIT = 1 << 22,
};

enum kernel_lock_kind {
    KERNEL_OTHER,
    KERNEL_SPINLOCK,
    KERNEL_MUTEX,
    KERNEL_RWSEM,
    KERNEL_RWLOCK,
};

/*
 * A lock's identity is its kind, and then either its row, if it is a variable, or the site that took it first.
 * Rows of every table are numbered from 1, and the first word of each is its key.
 */
#define IDENTITY_KIND_SHIFT 20
#define IDENTITY_VARIABLE (1U << 19)
#define IDENTITY_ROW_MASK (IDENTITY_VARIABLE - 1)

struct kernel_site {
    u64 key;
    u64 chain[KERNEL_CHAIN_DEPTH]; /* Return addresses, innermost first, up to the first 0. */
};

struct kernel_lock {
    u64 address;
    u32 identity;
    u16 holder;  /* The site that took it last. */
    u16 counted; /* A profiled task has used it. */
};

/* Totals for a key of identity << 32 | site << 16 | shard. CPUs add to different shards. Times are nanoseconds. */
struct kernel_use {
    u64 key;
    u64 acquired, contended, failed, holds, blamed;
    u64 total[2], longest[2]; /* Of waits, and of holds. */
    u32 buckets[2][KERNEL_BUCKET_COUNT];
};

/* Two buckets to each power of two. */
static inline u64 kernel_bucket_start(u32 bucket)
{
    return bucket < 2 ? bucket : (u64)(2 + bucket % 2) << (bucket / 2 - 1);
}

struct kernel_interval {
    u64 turn; /* One more than its position in the ring's history, or 0 while it is being written. */
    u64 start, duration, weight;
    u32 identity, tid;
    u16 site, holder, phase;
};

struct kernel_lock_control {
    u64 recording;
    u64 sample_ns; /* Shorter waits and holds are sampled. */
    u64 ring_written;
    u64 dropped; /* Events for which a table had no room. */
    u32 every_task, launcher;
    u64 followed[KERNEL_PID_LIMIT / 64]; /* A bit for each profiled process. */
};
