/* Copies one process's counters from its shared block into the profile. The block may hold anything. */
#pragma once

#include "record/agents.h"
#include "record/calls/targets.h"

/* What every process's counts need. */
struct count_context {
    struct recorder *recorder;
    struct agents *agents;
    struct call_targets *targets;
    struct agent_layout layout;
    bool timed;
    double ns_per_tick;
    u64 known; /* The recorder knows every mapping from before this timestamp. */
};

struct call_counts;

struct call_counts *call_counts_new(void);
void call_counts_free(struct call_counts *counts);

/* Brings the rows of a thread area up to date. If its thread has ended, clears the area for the next. */
void call_counts_read(struct call_counts *counts, const struct count_context *context, struct agent_process *process,
                      u32 area, u32 thread, bool ended);
