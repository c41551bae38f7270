/*
 * The recorder's side of an agent (agent/agent.h): preloads it, and keeps the block of each process that it runs in.
 * An instrument owns one `struct agents` and passes its own hooks on to it.
 *
 * A block stays mapped and keeps its size whatever the process does, but the process may write anything in it at any
 * moment. Read each word once, and check every index.
 */
#pragma once

#include "agent/shared.h"
#include "record/instrument.h"

struct agents;

/* One program in one process. A fork or an exec makes another. */
struct agent_process {
    struct agent_header *header; /* See agent_process_area() and agent_thread_area(). */
    u64 address;                 /* Of the block, in the process. */
    u64 start, end;              /* Timestamps. `end` is 0 until it has ended. */
    u32 pid, process;            /* `process` is its row. */
    void *state;                 /* The client's. */
};

/* Any callback may be NULL. They are called from agents_drain() and agents_finish(). */
struct agent_client {
    const char *name; /* As given to spent_agent() and agent_start(). */
    const struct agent_layout *layout;
    /* For example "--locks". If set, a note names each program that the agent did not get into, such as a static one.
     */
    const char *option;
    /* Whether to add it to LD_PRELOAD. If not, the client tells the program of agents_library() in its own way. */
    bool preload;
    const char *row; /* The bracketed row that stands for the library's frames in a stack, or NULL to keep them. */

    void (*attach)(void *context, struct agent_process *process);
    /* Called on each drain. The recorder knows every task and mapping from before the timestamp `known`. */
    void (*read)(void *context, struct agent_process *process, u64 known);
    /*
     * The thread that had area `index` is gone, or the process or the recording has ended. `thread` is its row, or 0.
     * The area then passes to another thread as this leaves it.
     */
    void (*thread_ended)(void *context, struct agent_process *process, u32 index, u32 thread, u64 time);
    /* Follows the last `read` and `thread_ended`. The block is then unmapped. */
    void (*detach)(void *context, struct agent_process *process);
};

/* `library` is EMBEDDED(agent_NAME). Borrows `client`. */
MUST_USE struct error *agents_open(struct recorder *recorder, environment *variables, const struct agent_client *client,
                                   struct bytes library, void *context, struct agents **agents);
int agents_fd(const struct agents *agents);
void agents_observe(struct agents *agents, const struct raw_event *event);
void agents_drain(struct agents *agents, u64 known);
void agents_pause(struct agents *agents, bool paused);
void agents_finish(struct agents *agents);
void agents_close(struct agents *agents);

/* The library's path, which any user may read and which has no space or colon. */
const char *agents_library(const struct agents *agents);

/* Calls `visit` for each attached process, as for an instrument's `flush`. */
void agents_each(struct agents *agents, void (*visit)(void *context, struct agent_process *process));

/* The attached process that has this row, or NULL. */
struct agent_process *agents_find(struct agents *agents, u32 process);

/* How many thread areas have been used. Never more than the layout has. */
u32 agents_thread_count(const struct agents *agents, const struct agent_process *process);

/* The row of the thread that has area `index`; or 0 if it is free, or the recorder has not yet heard of the thread. */
u32 agents_area_thread(struct agents *agents, struct agent_process *process, u32 index);

/* The row of the thread that the process knew as `tid` at a timestamp, or 0. */
u32 agents_thread(struct agents *agents, struct agent_process *process, u32 tid, u64 time);

/* A reading of agent_ticks() as a timestamp, and a difference of two as nanoseconds. */
u64 agents_timestamp(const struct agents *agents, u64 ticks);
u64 agents_duration(const struct agents *agents, u64 ticks);

/* The ticks in so many nanoseconds. */
u64 agents_ticks_in(const struct agents *agents, u64 ns);
