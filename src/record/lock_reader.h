/* Turns one process's block of the locks agent into rows of the profile. Nothing in the block is trusted. */
#pragma once

#include "record/agents.h"

struct lock_reader;

struct lock_reader *lock_reader_new(struct recorder *recorder, struct agents *agents, struct agent_process *process);

/*
 * Takes the intervals that ended before the timestamp `known`, and returns how many there were. From now on, the agent
 * is to sample those that are shorter than `sample_ns`.
 */
size_t lock_reader_read(struct lock_reader *reader, u64 known, u64 sample_ns);

/* Forgets what the agent has counted so far. */
void lock_reader_discard(struct lock_reader *reader);

/* Brings the totals of running threads up to date. */
void lock_reader_flush(struct lock_reader *reader);

/* Stores the thread's totals, with the wait and the holds that it left open, and clears its area. */
void lock_reader_end_thread(struct lock_reader *reader, u32 area, u32 thread, u64 time);

/* Stores the histograms, once every thread has ended. */
void lock_reader_finish(struct lock_reader *reader);

void lock_reader_free(struct lock_reader *reader);
