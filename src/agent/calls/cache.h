/* The layout of a thread's cache of edges, for C and for assembly. */
#pragma once

#define CACHE_MASK 0
#define CACHE_RECENT 64
#define CACHE_ENTRIES (CACHE_RECENT + RECENT_MASK + 4)

#define ENTRY_KEY 0
#define ENTRY_SITE 8
#define ENTRY_CALLS 16
#define ENTRY_SIZE 32

/* The place in `recent` of the edge with some tag is at the offset tag & RECENT_MASK. */
#define RECENT_MASK 0x3ffc
#define EDGE_TAG 8

/* An entry's first place is at the offset ((u32)(key ^ site) * CACHE_MULTIPLIER >> CACHE_SHIFT) & mask. */
#define CACHE_MULTIPLIER 0x61c88647
#define CACHE_SHIFT 20

/* Room for the return stubs and for aligning them, and where in a stub its return address lies. */
#define STUB_ROOM (8 * 1024 * 1024 + 2 * 65536)
#define STUB_SITE 16
