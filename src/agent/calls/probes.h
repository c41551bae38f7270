/*
 * The agent of --calls. Its probes run at the entry of any function, libc's included, and in signal handlers: they
 * take no lock, leave errno and the vector registers alone, and make their own system calls.
 */
#pragma once

#include "agent/agent.h"
#include "agent/calls/cache.h"
#include "agent/calls/protocol.h"
#include "agent/channel.h"
#include "agent/system_call.h"

#pragma GCC visibility push(hidden)

/* A function's key is the address in its trampoline to which the probe returns. */
struct cache_entry {
    u64 key, site; /* `key` is 0 in a free entry. */
    u64 *calls;
    u32 timing, stub; /* Both 0 if the call is not timed. */
};

/* Private to one thread, and at most half full. A forked child sees all zeros, which is a cache with nothing in it. */
struct cache {
    u64 mask; /* Of byte offsets into `entries`. */
    u64 count;
    u64 stolen;                /* What the thread's probes have cost so far, in ticks with TICK_FRACTION_BITS. */
    struct open_calls *frames; /* See timing.c. */
    /* For trampolines that count by themselves: the offsets in the shared block of edges that were lately counted. */
    u32 recent[RECENT_MASK / sizeof(u32) + 1] __attribute__((aligned(CACHE_RECENT)));
    struct cache_entry entries[];
};

_Static_assert(offsetof(struct cache, recent) == CACHE_RECENT && offsetof(struct shared_edge, tag) == EDGE_TAG &&
                   offsetof(struct agent_header, recording) == 0 && offsetof(struct cache, entries) == CACHE_ENTRIES &&
                   sizeof(struct cache_entry) == ENTRY_SIZE && offsetof(struct cache_entry, site) == ENTRY_SITE &&
                   offsetof(struct cache_entry, calls) == ENTRY_CALLS,
               "cache.h describes these");

extern struct channel calls_channel;
extern u32 calls_flags;
extern struct shared_calls *calls_shared;
extern const u32 *calls_recording; /* What a call adds to its count: 1, or 0 while recording is paused. */
extern u8 *calls_block;
extern __thread struct cache *calls_cache;
extern __thread bool calls_in_agent; /* Calls are the agent's own. It is set only while signals are blocked. */

/* In assembly. Each of the first four is what a trampoline calls for one kind of probe. */
void probe_count(void), probe_time(void), probe_restore(void), probe_libraries(void);
void probe_return(void);
void probe_idle(void);        /* Returns at once. */
void probe_calibration(void); /* Likewise, but it is patched. */
extern u8 stub_room[STUB_ROOM];

/* What the probes call. `slot` holds the function's return address, and `sp` is the caller's stack pointer. */
void on_uncached_call(u64 key, u64 *slot);
void on_timed_call(u64 key, u64 *slot, u64 sp);
void on_restored_call(u64 key, u64 *slot, u64 sp);
void on_return(u64 within_stub, u64 sp);
void on_libraries_changed(void);

/* The entry for an edge, or the free one where it belongs. */
static inline struct cache_entry *cache_find(struct cache *cache, u64 key, u64 site)
{
    for (u64 offset = (u64)(u32)(key ^ site) * CACHE_MULTIPLIER >> CACHE_SHIFT;; offset += ENTRY_SIZE) {
        struct cache_entry *entry = (struct cache_entry *)((u8 *)cache->entries + (offset & cache->mask));
        if ((entry->key == key && entry->site == site) || !entry->key)
            return entry;
    }
}

/* Adds an edge to the thread's cache. Returns NULL if its calls are not to be counted, or cannot be. */
const struct cache_entry *cache_add(u64 key, u64 site);

/* Each returns false, or 0, if there is no room. */
bool timing_start(void);
struct open_calls *timing_new_frames(void);
u32 timing_stub(u64 site);

/* Lets calls from these runtime addresses be timed. */
void timing_allow_callers(u64 start, u64 end);

/* From now on, only calls that are already being timed will be. */
void timing_stop(void);

/* Says what a timed call costs, and how much of that falls within the time that it measures. */
void timing_set_cost(u64 whole, u64 inner);

/* Measures what the probes cost, on probe_calibration(). */
void calibrate(void);

static inline u64 fine_ticks(void)
{
    return agent_read_ticks(true) << TICK_FRACTION_BITS;
}

/* Writes the return address of each stub at its number. */
void timing_list_stubs(u64 *sites);

/* The next number below `limit`, counting from 1; or 0. */
u32 take_number(u32 *count, u32 limit);

/* Zeroed memory that is zero again in a forked child, or NULL. */
void *map_private(size_t size);

/* Brackets the agent's slower work. The first returns what the second needs. */
u64 enter_agent(void);
void leave_agent(u64 signals);

#pragma GCC visibility pop
