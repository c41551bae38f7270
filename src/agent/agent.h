/*
 * The side of an agent that runs in the profiled program. Each agent library has its own copy of this state. Nothing
 * here allocates, takes a lock, changes errno or waits for the recorder, which may be gone.
 */
#pragma once

#include "agent/shared.h"

#pragma GCC visibility push(hidden)

#define AGENT_EXPORT __attribute__((visibility("default")))

struct agent {
    /*
     * True while the block is this process's own. The kernel clears it in a forked child, until the fork handler has
     * made a new block; after a raw clone, for good.
     */
    const bool *attached;
    struct agent_header *header; /* NULL until agent_start() succeeds. It keeps its address across forks. */
    bool use_counter;
};

extern struct agent agent;
extern __thread void *agent_own_area; /* NULL until the thread has one. */
extern __thread u32 agent_own_index;

/*
 * Makes the block, all zeros, and hands it to the recorder. Returns false if nobody is recording. Only the first call
 * does anything, so hooks that may run before the agent's constructor can call it too. `layout` must last.
 *
 * A forked child gets a new block at the same address, in which its one thread has the area that it had. `inherit`
 * may be NULL; it is called in the child, just before the new block replaces the parent's, to copy what it needs.
 */
bool agent_start(const char *name, const struct agent_layout *layout,
                 void (*inherit)(struct agent_header *child, struct agent_header *parent));

static inline bool agent_is_recording(void)
{
    return *agent.attached && __atomic_load_n(&agent.header->recording, __ATOMIC_RELAXED);
}

/* The slow half of agent_thread(). */
void *agent_claim_thread(void);

/*
 * The calling thread's area, or NULL if none is left. It holds whatever the recorder left in it when an earlier thread
 * ended; or, if the recorder has fallen far behind, what that thread left.
 */
static inline void *agent_thread(void)
{
    return __builtin_expect(agent_own_area != NULL, 1) ? agent_own_area : agent_claim_thread();
}

static inline u64 agent_ticks(void)
{
    return agent_read_ticks(agent.use_counter);
}

/* Copies the process's own memory up to the first page that cannot be read, and returns how many bytes that was. */
size_t agent_read_memory(void *to, u64 address, size_t size);

#pragma GCC visibility pop
