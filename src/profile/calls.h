/* The profile's tables about calls. A function appears as the frame of its first instruction. */
#pragma once

#include "base/vec.h"

/* The row for the time that counting and timing take. */
#define ROW_PROBES "[probes]"

/* How often one thread called `callee` from the instruction `site`. Rows with the same three add up. */
struct call_edge {
    u64 calls;
    u32 thread;
    u32 site, callee; /* Frames. After a tail call, `site` is the call that the callee will return to. */
};

/* The elapsed times of one thread's calls of a function, of those that returned, less the probes' own cost. */
struct call_timing {
    u64 calls, total_ns, min_ns, max_ns;
    u32 thread, callee;
};

/* How many of a timing's calls took about `ns`: within 7% of it. */
struct call_duration {
    u64 ns, calls;
    u32 timing;
};

/* Recordings store these numbers. */
enum skip_reason {
    SKIP_NONE,
    SKIP_TOO_SHORT,
    SKIP_BRANCH_INTO_PATCH,
    SKIP_LOOPS_TO_ENTRY,
    SKIP_CANNOT_MOVE,
    SKIP_NOT_CALLED_NORMALLY,
    SKIP_CHANGED_IN_MEMORY,
    SKIP_REASON_COUNT,
};

/* A function that was asked for, but that could not be patched safely. */
struct call_skip {
    u32 callee, reason;
};

/* A piece that the compiler split off a function (NAME.part.N). A call of the function may or may not enter it. */
struct call_part {
    u32 callee;
    u32 name; /* Text. */
};

/* A module whose calls were counted, and how many of its functions were patched. */
struct call_module {
    u32 module, patched;
};

struct call_tables {
    VEC(struct call_timing) timings;

    /* Nothing refers to these, so they have no row 0. */
    VEC(struct call_edge) edges;
    VEC(struct call_duration) durations;
    VEC(struct call_skip) skips;
    VEC(struct call_part) parts;
    VEC(struct call_module) modules;
};

/* A phrase for people. */
const char *skip_reason_text(u32 reason);
