/* The pieces of a plan for probing one module. The recorder makes them, and the agent applies them. */
#pragma once

#include "agent/calls/cache.h"
#include "base/random.h"

/* What a trampoline calls. */
enum probe_kind {
    PROBE_COUNT,
    PROBE_TIME,      /* Counts, and leads the function's return through a stub. */
    PROBE_RESTORE,   /* Counts, and puts back the true return address, for a function that looks at it. */
    PROBE_LIBRARIES, /* The loader says that its list of libraries has changed. */
    PROBE_KIND_COUNT,
};

/* The start of a plan's code, which the agent fills in. */
struct probe_addresses {
    u64 probes[PROBE_KIND_COUNT];
    u64 block; /* The agent's shared block, whose first 32 bits are 1 while recording and otherwise 0. */
};

/* The function's 32-bit number lies this far before the address to which its probe returns. */
enum {
    PROBE_NUMBER_DISTANCE_X86_64 = 10,
    PROBE_NUMBER_DISTANCE_ARM64 = 12,
};

/* An edge's tag is this plus its return address. */
static inline u64 function_tag(u32 number)
{
    return random_next(&(u64){number});
}

enum fixup_kind {
    FIXUP_X86_64_RELATIVE, /* A 32-bit displacement. */
    FIXUP_X86_64_CACHE,    /* No distance, but the offset from %fs of the pointer to the thread's cache. */
    FIXUP_ARM64_BRANCH,    /* B */
    FIXUP_ARM64_PAGE,      /* ADRP */
};

/* Four bytes that hold a distance between the trampolines and the module. */
struct probe_fixup {
    u32 offset, kind;
};

enum {
    PATCH_SIZE_LIMIT = 9
};

/* The jump that replaces the start of a function. */
struct probe_patch {
    u64 address; /* An ELF address. */
    u32 number;
    u8 size, fixup_offset, fixup_kind;
    u8 before[PATCH_SIZE_LIMIT], after[PATCH_SIZE_LIMIT];
};

/* Lengthens a distance by a multiple of 4,096. Fields wrap, so only the final distance has to fit. */
static inline void fixup_apply(u8 *field, enum fixup_kind kind, i64 change)
{
    u32 word;
    __builtin_memcpy(&word, field, sizeof word);
    if (kind == FIXUP_X86_64_RELATIVE || kind == FIXUP_X86_64_CACHE) {
        word += (u32)change;
    } else if (kind == FIXUP_ARM64_BRANCH) {
        word = (word & 0xfc000000) | ((word + (u32)(change / 4)) & 0x03ffffff);
    } else {
        u32 pages = ((word >> 5 & 0x7ffff) << 2 | (word >> 29 & 3)) + (u32)(change / 4096);
        word = (word & 0x9f00001f) | (pages & 3) << 29 | (pages >> 2 & 0x7ffff) << 5;
    }
    __builtin_memcpy(field, &word, sizeof word);
}
