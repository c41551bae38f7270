/* The modules that --calls patches: which they are, the plan for each, and the numbers of their functions. */
#pragma once

#include "agent/calls/protocol.h"
#include "record/probes/plan.h"
#include "record/recorder.h"

struct call_target {
    const char *name;
    struct binary *binary;
    u32 number;
    struct probe_plan plan;
    VEC(struct plan_range) ranges;
};

struct call_targets;

MUST_USE struct error *call_targets_new(struct recorder *recorder, struct call_targets **targets);
void call_targets_free(struct call_targets *targets);

/*
 * The plan for the module that a waiting process asks about, or NULL to leave it alone. Each file is planned once.
 * Either way, this sets what `reply` says about timing.
 */
const struct call_target *call_targets_answer(struct call_targets *targets, u32 pid, const struct plan_request *request,
                                              struct plan_reply *reply);

/* The numbers that these take may be anything. They give NULL or 0 for one that means nothing to the user. */
const struct call_target *call_targets_find(const struct call_targets *targets, u32 number);
u32 call_targets_frame(struct call_targets *targets, u32 function);

/* Says that an agent found the function already patched. */
void call_targets_skip_changed(struct call_targets *targets, u32 function);

/* Notes each name that no module or function matched. */
void call_targets_finish(struct call_targets *targets);
