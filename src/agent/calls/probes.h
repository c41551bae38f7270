/*
 * The agent of --calls. Its probes run at the entry of any function, libc's included, and in signal handlers: they
 * take no lock, leave errno and the vector registers alone, and make their own system calls.
 */
#pragma once

#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "agent/agent.h"
#include "agent/calls/cache.h"
#include "agent/calls/protocol.h"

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
    struct cache_entry entries[] __attribute__((aligned(CACHE_ENTRIES)));
};

_Static_assert(offsetof(struct cache, entries) == CACHE_ENTRIES && sizeof(struct cache_entry) == ENTRY_SIZE &&
                   offsetof(struct cache_entry, site) == ENTRY_SITE &&
                   offsetof(struct cache_entry, calls) == ENTRY_CALLS,
               "cache.h describes these");

struct calls_settings {
    u32 flags;
    char request_secret[AGENT_SECRET_LENGTH], reply_secret[AGENT_SECRET_LENGTH];
    struct sockaddr_un recorder;
    u32 recorder_size;
};

extern struct calls_settings calls_settings;
extern struct shared_calls *calls_shared;
extern const u32 *calls_step; /* What a call adds to its count: 1, or 0 while recording is paused. */
extern __thread struct cache *calls_cache;
extern __thread bool calls_in_agent; /* Calls are the agent's own. It is set only while signals are blocked. */

/* In assembly. Each of the first four is what a trampoline calls for one kind of probe. */
void probe_count(void), probe_time(void), probe_restore(void), probe_libraries(void);
void probe_return(void);
void probe_idle(void);        /* Returns at once. */
void probe_calibration(void); /* Likewise, but as if it were patched with PROBE_TIME. */
extern u8 stub_room[STUB_ROOM];

/* What the probes call. `slot` holds the function's return address, and `sp` is the caller's stack pointer. */
void on_uncached_call(u64 key, u64 *slot);
void on_timed_call(u64 key, u64 *slot, u64 sp);
void on_restored_call(u64 key, u64 *slot, u64 sp);
void on_return(u64 sp);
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

/* Writes the return address of each stub at its number. */
void timing_list_stubs(u64 *sites);

/* Returns the result, or minus the errno. */
static inline long system_call(long number, u64 a, u64 b, u64 c, u64 d, u64 e, u64 f)
{
#if defined(__x86_64__)
    register u64 r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
#else
    register u64 x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
    register u64 x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    return (long)x0;
#endif
}

#define SYSTEM_CALL_PADDED(number, a, b, c, d, e, f, ...) \
    system_call(number, (u64)(a), (u64)(b), (u64)(c), (u64)(d), (u64)(e), (u64)(f))
#define SYSTEM_CALL(name, ...) SYSTEM_CALL_PADDED(SYS_##name, __VA_ARGS__, 0, 0, 0, 0, 0, 0)

/* The next number below `limit`, counting from 1; or 0. */
u32 take_number(u32 *count, u32 limit);

/* Zeroed memory that is zero again in a forked child, or NULL. */
void *map_private(size_t size);

/* Brackets the agent's slower work. The first returns what the second needs. */
u64 enter_agent(void);
void leave_agent(u64 signals);

#pragma GCC visibility pop
