/* Whose code a function is, and what it is for, as far as its name, file and module tell. */
#pragma once

#include "query/analysis.h"

enum function_kind {
    KIND_KERNEL = 1 << 0,
    KIND_SYSTEM = 1 << 1,   /* The kernel, libc, the language's standard library or runtime, or a bracketed row. */
    KIND_SPIN = 1 << 2,     /* CPU time in it is spent waiting for another thread. */
    KIND_OVERHEAD = 1 << 3, /* It belongs to a threading runtime. */
};

/* The kinds of every function, for the caller to free. */
u8 *function_kinds_new(const struct profile *profile);

/* The stack's innermost location that is not KIND_SYSTEM. Failing that, its innermost outside the kernel; or its leaf.
 */
u32 stack_user_location(const struct analysis *analysis, u32 stack, bool no_inline);

/* That location's function. Stack 0 gives function 0. */
u32 stack_user_function(const struct analysis *analysis, u32 stack, bool no_inline);

enum effort {
    EFFORT_EFFECTIVE,
    EFFORT_SPIN,
    EFFORT_OVERHEAD,
    EFFORT_COUNT,
};

/* What CPU time in each stack was for: an array of enum effort, for the caller to free. */
u8 *stack_efforts_new(const struct profile *profile, const u8 *function_kinds);

/* The wait's reason, with WAIT_FUTEX refined by the stack where that tells a lock from a condition or a join. */
enum wait_reason wait_refined_reason(const struct analysis *analysis, const struct wait *wait);

/* As the column `reason` has it. */
const char *wait_reason_name(enum wait_reason reason);
