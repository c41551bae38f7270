/* What the planner and the code for each CPU ask of one another. For this folder only. */
#pragma once

#include "record/probes/plan.h"

struct planner {
    struct probe_plan *plan;
    struct probe_module *module;
    u32 first_number;
    u64 text_start, text_size;
    u8 *watched; /* A bit for each byte of text: a branch that lands there may rule out a patch. */
};

struct probe_machine {
    u64 reach;
    /* Emits whatever the trampolines share. May be NULL. */
    void (*begin)(struct planner *planner);
    /* Whether the function seems to look at its own return address. `code` is the function's. */
    bool (*reads_return_address)(struct bytes code);
    /* Emits a trampoline and fills in the patch. `code` runs from the function's start to the next function's. */
    enum skip_reason (*build)(struct planner *planner, const struct probe_function *function, struct bytes code,
                              struct probe_patch *patch);
    /* Calls planner_see_branch() for at least every branch of the segment that lands on a watched address. */
    void (*find_branches)(struct planner *planner, const struct probe_segment *segment);
};

extern const struct probe_machine probe_machine_x86_64, probe_machine_arm64;

/* The bytes from an address to the end of its segment, or none. */
struct bytes planner_bytes(const struct planner *planner, u64 address);

/* The function that holds an address, or NULL. */
struct probe_function *planner_function(const struct planner *planner, u64 address);

void planner_watch(struct planner *planner, u64 address);

static inline bool planner_is_watched(const struct planner *planner, u64 address)
{
    u64 at = address - planner->text_start;
    return at < planner->text_size && planner->watched[at / 8] >> at % 8 & 1;
}

enum branch_kind {
    BRANCH_CALL,
    BRANCH_JUMP,
    BRANCH_CONDITIONAL,
};

/* Whether such a branch would rule out a patch. */
bool planner_minds_branch(const struct planner *planner, u64 from, u64 to, enum branch_kind kind);
void planner_see_branch(struct planner *planner, u64 from, u64 to, enum branch_kind kind);

static inline u32 planner_offset(const struct planner *planner)
{
    return (u32)planner->plan->code.count;
}

static inline void planner_emit(struct planner *planner, const void *bytes, size_t size)
{
    vec_append(&planner->plan->code, bytes, size);
}

/* Pads the code up to this many bytes past a multiple of 16. */
void planner_align(struct planner *planner, u32 remainder, u8 padding);

/* Says what the code from here on stands for. */
void planner_step(struct planner *planner, enum step_kind kind, u64 original);

/* Says that the four bytes at `offset` hold a distance to `target`. */
void planner_fixup(struct planner *planner, u32 offset, enum fixup_kind kind, u64 target);
