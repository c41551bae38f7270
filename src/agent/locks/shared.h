/*
 * The locks agent's memory. Totals are kept for each thread, lock and call site, so counting needs no atomic operation.
 * Every table has a fixed size; past it, locks are pooled and still counted. Times are in ticks.
 */
#pragma once

#include "agent/shared.h"
#include "base/lock_kind.h"

enum {
    SITE_LIMIT = 1 << 15,
    SITE_DEPTH_LIMIT = 8,
    CAPTURE_LIMIT = 1 << 12,
    SHARED_LOCK_LIMIT = 1 << 15,
    USE_LIMIT = 1 << 18,
    HISTOGRAM_LIMIT = 3 << 15,
    RING_SIZE = 1 << 15,
    HELD_LIMIT = 120,
    BUCKET_COUNT = 144,
    OTHER_LOCKS = 1, /* The pool of last resort. Lock 0 and site 0 mean none. */
};

/*
 * A node of the tree of call sites. A root is a call to a hook. If that call is in a small function, which may be a
 * wrapper such as std::mutex::lock, the node has a child for each of the function's callers, and so on.
 */
struct shared_site {
    u64 return_address;
    u32 caller_offset; /* Where the next return address is, from the stack pointer at the hook; 0 for a leaf. */
    u32 first_child;
    u64 ticks;
    u32 parent;
    u32 capture; /* One more than its index, or 0. */
    u32 depth, strays, own_locks;
};

/* The top of the stack at a site's first call, for the recorder to unwind. */
struct shared_capture {
    u64 pc, sp, fp, size;
    u8 bytes[4064];
};

enum shared_lock_flags {
    SHARED_POOL = 1 << 0,
    SHARED_STATIC = 1 << 1,
    SHARED_UNCOUNTED = 1 << 2,
    SHARED_FOREIGN = 1 << 3,     /* Another process may hold it. */
    SHARED_HANDED_OVER = 1 << 4, /* One thread takes it and another releases it, so no thread can be said to hold it. */
};

struct shared_lock {
    /* See waited_until(). The difference from `settled` is the waiting that no site has been blamed for yet. */
    u64 waiting, settled;
    u32 holder; /* The site that has it, or had it last. */
    u32 kind, flags, site;
    u64 address; /* For a pool, that of its first member. */
    u64 instances;
    u64 awaited; /* The member of a pool that was last waited for. */
    u64 ticks;   /* When it was made. Written last. */
    u32 splits;
    bool taken; /* For LOCK_CUSTOM. */
    char name[59];
} __attribute__((aligned(64)));

/*
 * One word holds the number of waiters in its low bits and, above them, the sum of the ends of waits less the sum of
 * their starts. So one atomic addition begins or ends a wait, and the total of all waiting so far follows from it.
 */
#define WAITER_BITS 16
#define WAITER_MASK ((1 << WAITER_BITS) - 1)

/* Added to the word when a wait begins, and subtracted, with the time then, when it ends. */
static inline u64 waiting_begun(u64 now)
{
    return 1 - (now << WAITER_BITS);
}

static inline u64 waited_until(u64 waiting, u64 now)
{
    return (waiting & ~(u64)WAITER_MASK) + ((waiting & WAITER_MASK) * now << WAITER_BITS);
}

static inline i64 waited_between(u64 earlier, u64 later)
{
    return (i64)(later - earlier) >> WAITER_BITS;
}

struct shared_totals {
    u64 acquired, contended, failed, holds;
    u64 total[2], longest[2]; /* By enum lock_phase. */
    i64 blamed, handover;
};

struct shared_use {
    struct shared_totals totals;
    u32 area, site;
    u32 lock;          /* Written last. */
    u32 histograms[2]; /* By phase; 0 until the first is timed, or if there was no room. */
} __attribute__((aligned(64)));

/* Four buckets to each power of two. */
static inline u32 bucket_of(u64 ticks)
{
    u32 shift = 61 - (u32)__builtin_clzll(ticks | 4);
    return (u32)min_u64((u64)shift * 4 + (ticks >> shift), BUCKET_COUNT - 1);
}

static inline u64 bucket_start(u32 bucket)
{
    return bucket < 4 ? bucket : (u64)(4 + bucket % 4) << (bucket / 4 - 1);
}

struct shared_interval {
    u64 turn; /* One more than its position in the ring's history. Written last. */
    u64 start, duration, weight;
    u32 tid;
    u16 lock, site, holder, phase;
};

/* Insert-only hash tables, which only the agent reads. Small tiers fill first, so few locks touch few pages. */
#define INDEX_SIZE(last_bits) ((1 << 11) + (1 << 15) + (1 << (last_bits)))
enum {
    KEY_INDEX_BITS = 19,
    ADDRESS_INDEX_BITS = 21,
};

struct shared_locks {
    u64 sample_ticks; /* Set by the recorder: waits and holds that are shorter are sampled. */
    u64 ring_read;    /* Likewise. */
    u64 ring_written __attribute__((aligned(64)));
    u32 site_count __attribute__((aligned(64))); /* Each count may pass its limit. */
    u32 capture_count, lock_count, use_count, histogram_count;
    u32 untimed_holds;

    u64 by_key[INDEX_SIZE(KEY_INDEX_BITS)] __attribute__((aligned(64)));
    u64 by_address[INDEX_SIZE(ADDRESS_INDEX_BITS)];
    struct shared_site sites[SITE_LIMIT];
    struct shared_capture captures[CAPTURE_LIMIT];
    struct shared_lock locks[SHARED_LOCK_LIMIT];
    struct shared_use uses[USE_LIMIT];
    u32 histograms[HISTOGRAM_LIMIT][BUCKET_COUNT];
    struct shared_interval ring[RING_SIZE];
};

struct shared_hold {
    u64 address, start;
    u64 waited; /* For a reader: waited_until() at `start`. */
    u32 use : 31, reading : 1;
    u16 lock, site;
};

struct shared_thread {
    u32 held_count;
    u32 wait_use;   /* One more than its index while the thread waits; otherwise 0. */
    u64 wait_start; /* The recorder counts waits and holds that never end, as in a deadlock. */
    u32 wait_holder;
    u64 until_sample[2], sample_period[2];
    struct shared_hold held[HELD_LIMIT];
} __attribute__((aligned(64)));

static const struct agent_layout locks_layout = {
    .process_size = sizeof(struct shared_locks),
    .thread_size = sizeof(struct shared_thread),
    .thread_count = AGENT_THREAD_LIMIT,
};
