/*
 * Decides how to probe a module's functions: which entries can be patched, and with what trampolines. Nothing here
 * touches a file or a process. Addresses are ELF addresses, and the trampolines are assembled as if they lay at 0.
 *
 * A trampoline counts the call or calls a probe, runs the instructions that the patch displaced, and jumps back. It
 * never puts its own address on the stack of the program's code, so exceptions and backtraces need not know of it.
 */
#pragma once

#include "agent/calls/patch.h"
#include "arch/arch.h"
#include "profile/calls.h"

struct probe_segment {
    u64 address;
    struct bytes bytes;
    bool executable;
};

struct probe_function {
    u64 start, size;
    const char *name; /* As in the symbol table; or NULL if only an unwind entry says that code starts here. */
    bool wanted;      /* The others are there to say where instructions start. */
    u8 probe;         /* enum probe_kind */
    u8 skipped;       /* enum skip_reason */
};

struct probe_module {
    enum arch arch;
    VEC(struct probe_segment) segments;
    VEC(struct probe_function) functions; /* In order of `start`, no two with the same. */
};

enum step_kind {
    STEP_DISPLACED,       /* The program's own instruction. */
    STEP_COUNT,           /* Ours, at the function's entry. The CPU runs it alongside the program's own instructions. */
    STEP_PROBE,           /* Ours, with the return address where a call leaves it. */
    STEP_PROBE_LINK_IN_17 /* Ours, with the return address in x17. */
};

/* From `offset` to the next step, the stack and the registers are as they would be at the address `original`. */
struct probe_step {
    u64 original;
    u32 offset, kind;
};

struct probe_plan {
    u8_vec code;
    VEC(struct probe_fixup) fixups;
    VEC(struct probe_patch) patches; /* In order of address. */
    VEC(struct probe_step) steps;    /* In order of offset. */
    u64 lowest, highest;             /* Every trampoline must lie within `reach` bytes of both. */
    u64 reach;
};

/*
 * Plans a patch for each wanted function that is not yet skipped, or else sets its `skipped`. A nameless one that turns
 * out to be a piece of another is no longer wanted, and one that reads its return address is not timed. Function N of
 * the module gets the number `first_number + N`.
 */
void probe_plan_make(struct probe_plan *plan, struct probe_module *module, u32 first_number);
void probe_plan_free(struct probe_plan *plan);

static inline void cleanup_probe_plan_free(struct probe_plan *plan)
{
    probe_plan_free(plan);
}

/* The step that covers an offset in the code, or NULL. */
const struct probe_step *probe_plan_step(const struct probe_plan *plan, u64 offset);
