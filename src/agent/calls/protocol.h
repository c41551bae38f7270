/*
 * What the agent of --calls and the recorder agree on. The agent asks for a plan for each module over its
 * channel, applies it, and counts in its shared block.
 */
#pragma once

#include "agent/calls/patch.h"
#include "agent/shared.h"

/* The channel's variable. Its setting is `enum calls_flags`, as one digit. */
#define CALLS_VARIABLE "SPENT_CALLS"

enum calls_flags {
    CALLS_TIMED = 1 << 0,
    CALLS_LIBRARIES = 1 << 1, /* Modules other than the executable may be wanted. */
};

enum module_role {
    MODULE_IS_PROGRAM,
    MODULE_IS_LIBRARY,
    MODULE_IS_LOADER,
    MODULE_IS_AGENT,
};

struct plan_request {
    u64 bias;
    u64 hook; /* The one function to patch: in the loader, what it calls for debuggers; in the agent, for calibration.
               */
    u32 role;
    char name[256]; /* The last part of the name by which it was loaded. */
};

/*
 * Unless there are no patches, a file comes with it that holds, end to end: the ranges, the patches, the fixups and
 * the code.
 */
struct plan_reply {
    u64 callers_start, callers_end; /* Code of the module whose calls may be timed, by runtime address. */
    u64 lowest, highest, reach;     /* See struct probe_plan. */
    u32 stop_timing;                /* The module could not live with return stubs anywhere in the process. */
    u32 plan;
    u32 range_count, patch_count, fixup_count, code_size;
};

/* The ELF addresses of an executable segment, and its PROT_ flags. */
struct plan_range {
    u64 start, end, protection;
};

enum {
    PLACEMENT_LIMIT = 4096,
    CHANGED_LIMIT = 4096,
    EDGE_LIMIT = 1 << 21,
    TIMING_LIMIT = 1 << 16,
    STUB_LIMIT = 1 << 18,
    STUB_SIZE = 32,
    TICK_FRACTION_BITS = 8,
    BUCKETS_PER_OCTAVE = 8,
    BUCKET_COUNT = 44 * BUCKETS_PER_OCTAVE,
};

/* Where a plan's code lies in a process. It stays there for good. */
struct placement {
    u64 bias, code;
    u64 text_start, text_end; /* The runtime addresses of the module's own code. */
    u32 plan;
    i32 error; /* The errno that kept the module from being patched, or 0. */
};

/*
 * Edges and timings belong to a thread area, which lists them from the latest; a later thread carries on with them.
 * Number 0 of each is not used.
 */
struct shared_edge {
    u64 calls, tag;
    u64 site; /* The return address. */
    u64 time; /* The timestamp of the first call. */
    u32 function, previous;
};

/* In ticks. A call that seems to take less than its probes cost counts as 0, except in the total. */
struct shared_timing {
    u64 calls, longest;
    u64 inverse_shortest; /* Its complement, so that all zeros means no call. */
    i64 total;            /* With TICK_FRACTION_BITS. */
    u32 function, previous;
    u32 buckets[BUCKET_COUNT]; /* They wrap. */
};

struct shared_call_thread {
    u32 latest_edge, latest_timing;
} __attribute__((aligned(64)));

/* What a forked child inherits. */
struct shared_code {
    u64 idle_probe;    /* The address of a function in the agent, with nothing on its stack yet. */
    u64 stubs;         /* The address of stub 0. */
    u32 added_percent; /* How much of the time of a counted call of an empty function is due to counting it. */
    u32 placement_count;
    struct placement placements[PLACEMENT_LIMIT];
    u64 stub_sites[STUB_LIMIT]; /* The return address that each stub stands for. */
};

struct shared_calls {
    u64 uncounted;        /* Calls for which there was no room. */
    u32 unplaced_modules; /* Likewise. */
    u32 edge_count, timing_count, changed_count;
    u32 changed[CHANGED_LIMIT]; /* Functions whose bytes in memory were not those in the file. */
    struct shared_code code;
    struct shared_edge edges[EDGE_LIMIT];
    struct shared_timing timings[]; /* TIMING_LIMIT of them if calls are timed. */
};

static inline struct agent_layout calls_layout(bool timed)
{
    return (struct agent_layout){
        .process_size = sizeof(struct shared_calls) + (timed ? TIMING_LIMIT * sizeof(struct shared_timing) : 0),
        .thread_size = sizeof(struct shared_call_thread),
        .thread_count = AGENT_THREAD_LIMIT,
    };
}

/* Each of the first sixteen buckets holds one value. After that, there are eight to each doubling. */
static inline u32 bucket_of(u64 ticks)
{
    u32 shift = 60 - (u32)__builtin_clzll(ticks | BUCKETS_PER_OCTAVE);
    return (u32)min_u64((u64)shift * BUCKETS_PER_OCTAVE + (ticks >> shift), BUCKET_COUNT - 1);
}

static inline u64 bucket_middle(u32 bucket)
{
    u32 shift = bucket < BUCKETS_PER_OCTAVE ? 0 : bucket / BUCKETS_PER_OCTAVE - 1;
    return ((u64)(bucket - shift * BUCKETS_PER_OCTAVE) << shift) + (UINT64_C(1) << shift) / 2;
}
