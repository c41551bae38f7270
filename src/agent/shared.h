/*
 * What every agent and the recorder agree on. Each process makes one block of shared memory for each agent: a header,
 * an area for the process, and an area for each thread. It hands the block to the recorder over a socket and keeps no
 * descriptor. The block has no name, so it goes away with the last of the two.
 */
#pragma once

#include "base/clock.h"

/* "CLOCK SECRET SOCKET" is in the environment variable of this name, followed by the agent's name. */
#define AGENT_VARIABLE_PREFIX "SPENT_AGENT_"

enum {
    AGENT_SECRET_LENGTH = 16,
    AGENT_THREAD_LIMIT = 8192,
    AGENT_ALIGNMENT = 65536, /* The largest page. */
};

/* Both sides are compiled with the same one. */
struct agent_layout {
    size_t process_size, thread_size; /* `thread_size` is a multiple of 64. */
    u32 thread_count;                 /* At most AGENT_THREAD_LIMIT. */
};

/* The one message. The block's descriptor comes with it, unless `error` says why there is none. */
struct agent_greeting {
    char secret[AGENT_SECRET_LENGTH];
    u64 ticks;
    u64 address; /* Of the block, in the process. */
    u32 pid;     /* In its own PID namespace. */
    i32 error;
};

/* The owner of a thread area that the recorder is taking back. */
#define AGENT_OWNER_RECORDER UINT32_MAX

struct agent_header {
    u32 recording; /* Cleared by the recorder while it is paused, and once it has finished. */
    u32 threads_used __attribute__((aligned(64))); /* No area at or past this index was ever claimed. */
    u32 threads_refused;                           /* Threads that found every area taken. */
    u32 owners[AGENT_THREAD_LIMIT];                /* Thread ids in the process's own namespace; 0 for a free area. */
};

_Static_assert(sizeof(struct agent_header) <= AGENT_ALIGNMENT, "the process area follows the header");

static inline size_t agent_thread_offset(const struct agent_layout *layout, u32 index)
{
    size_t process_size = (layout->process_size + AGENT_ALIGNMENT - 1) / AGENT_ALIGNMENT * AGENT_ALIGNMENT;
    return AGENT_ALIGNMENT + process_size + index * layout->thread_size;
}

static inline size_t agent_block_size(const struct agent_layout *layout)
{
    return agent_thread_offset(layout, layout->thread_count);
}

static inline void *agent_process_area(struct agent_header *header)
{
    return (u8 *)header + AGENT_ALIGNMENT;
}

static inline void *agent_thread_area(struct agent_header *header, const struct agent_layout *layout, u32 index)
{
    return (u8 *)header + agent_thread_offset(layout, index);
}

/* For a word that the other side, or another thread, may change at any moment. */
#define SHARED_READ(word) __atomic_load_n(&(word), __ATOMIC_ACQUIRE)
#define SHARED_WRITE(word, value) __atomic_store_n(&(word), value, __ATOMIC_RELEASE)
#define SHARED_ADD(word, value) __atomic_fetch_add(&(word), value, __ATOMIC_ACQ_REL)
#define SHARED_REPLACE(word, old, value) __sync_bool_compare_and_swap(&(word), old, value)

/* The CPU's own counter where the kernel trusts it to keep time, and otherwise CLOCK_MONOTONIC. */
static inline u64 agent_read_ticks(bool use_counter)
{
    if (__builtin_expect(!use_counter, 0))
        return clock_now();
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#else
    u64 ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#endif
}
