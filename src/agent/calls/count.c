/* The first call along each edge in each thread, which gives the edge a counter and an entry in the cache. */
#include <signal.h>
#include <sys/mman.h>

#include "agent/calls/probes.h"

enum {
    FIRST_CAPACITY = 256,
    TIMING_SITE = 1, /* Stands for every site, in the entry that finds a function's timing. */
};

#if defined(__x86_64__)
#define NUMBER_DISTANCE PROBE_NUMBER_DISTANCE_X86_64
#else
#define NUMBER_DISTANCE PROBE_NUMBER_DISTANCE_ARM64
#endif

static union {
    struct cache cache;
    u8 room[CACHE_ENTRIES + ENTRY_SIZE];
} empty;

__thread struct cache *calls_cache = &empty.cache;
__thread bool calls_in_agent;

/* By thread area. */
static struct cache *caches[AGENT_THREAD_LIMIT];

void *map_private(size_t size)
{
    long address = SYSTEM_CALL(mmap, 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    if (address < 0)
        return NULL;
    SYSTEM_CALL(madvise, address, size, MADV_WIPEONFORK);
    SYSTEM_CALL(madvise, address, size, MADV_NOHUGEPAGE);
    return (void *)address;
}

u64 enter_agent(void)
{
    u64 all = UINT64_MAX, signals = 0;
    SYSTEM_CALL(rt_sigprocmask, SIG_SETMASK, &all, &signals, sizeof signals);
    calls_in_agent = true;
    return signals;
}

void leave_agent(u64 signals)
{
    calls_in_agent = false;
    SYSTEM_CALL(rt_sigprocmask, SIG_SETMASK, &signals, NULL, sizeof signals);
}

/* The old cache is kept, since this may be a signal handler that interrupted a search of it. */
static struct cache *cache_grow(const struct cache *old)
{
    u64 old_capacity = old->mask ? old->mask / ENTRY_SIZE + 1 : 0;
    u64 capacity = max_u64(old_capacity * 4, FIRST_CAPACITY);
    struct cache *cache = map_private(CACHE_ENTRIES + capacity * ENTRY_SIZE);
    if (!cache)
        return NULL;
    cache->mask = (capacity - 1) * ENTRY_SIZE;
    cache->count = old->count;
    cache->stolen = old->stolen;
    cache->frames = old->frames || !(calls_flags & CALLS_TIMED) ? old->frames : timing_new_frames();
    for (const struct cache_entry *entry = old->entries; entry < old->entries + old_capacity; entry++)
        if (entry->key)
            *cache_find(cache, entry->key, entry->site) = *entry;
    return cache;
}

/* The cache of the thread's area, with room for two more entries; or NULL. */
static struct cache *cache_with_room(void)
{
    struct cache *cache = caches[agent_own_index] ? caches[agent_own_index] : &empty.cache;
    if ((cache->count + 2) * 2 * ENTRY_SIZE > cache->mask && !(cache = cache_grow(cache)))
        return NULL;
    return calls_cache = caches[agent_own_index] = cache;
}

u32 take_number(u32 *count, u32 limit)
{
    u32 number = SHARED_READ(*count) < limit ? SHARED_ADD(*count, 1) + 1 : 0;
    return number < limit ? number : 0;
}

static u32 function_number(u64 key)
{
    return *(const u32 *)(key - NUMBER_DISTANCE);
}

static u32 find_timing(struct cache *cache, struct shared_call_thread *thread, u64 key)
{
    struct cache_entry *entry = cache_find(cache, key, TIMING_SITE);
    u32 number = entry->key ? entry->timing : take_number(&calls_shared->timing_count, TIMING_LIMIT);
    if (number && !entry->key) {
        calls_shared->timings[number].function = function_number(key);
        calls_shared->timings[number].previous = thread->latest_timing;
        SHARED_WRITE(thread->latest_timing, number);
        *entry = (struct cache_entry){.key = key, .site = TIMING_SITE, .timing = number};
        cache->count++;
    }
    return number;
}

static const struct cache_entry *add_edge(u64 key, u64 site)
{
    struct shared_call_thread *thread = agent_thread();
    struct cache *cache = thread ? cache_with_room() : NULL;
    if (!cache)
        return NULL;
    struct cache_entry *entry = cache_find(cache, key, site);
    if (entry->key)
        return entry;
    u32 number = take_number(&calls_shared->edge_count, EDGE_LIMIT);
    if (!number)
        return NULL;

    struct timespec now = {0};
    SYSTEM_CALL(clock_gettime, CLOCK_MONOTONIC, &now);
    struct shared_edge *edge = &calls_shared->edges[number];
    *edge = (struct shared_edge){.tag = function_tag(function_number(key)) + site,
                                 .site = site,
                                 .time = (u64)now.tv_sec * NS_PER_S + (u64)now.tv_nsec,
                                 .function = function_number(key),
                                 .previous = thread->latest_edge};
    SHARED_WRITE(thread->latest_edge, number);

    u32 timing = cache->frames ? find_timing(cache, thread, key) : 0, stub = timing ? timing_stub(site) : 0;
    entry = cache_find(cache, key, site);
    *entry = (struct cache_entry){key, site, &edge->calls, stub ? timing : 0, stub};
    cache->count++;
    return entry;
}

const struct cache_entry *cache_add(u64 key, u64 site)
{
    if (calls_in_agent || !*agent.attached || !SHARED_READ(*calls_recording))
        return NULL;
    u64 signals = enter_agent();
    const struct cache_entry *entry = add_edge(key, site);
    if (!entry)
        SHARED_ADD(calls_shared->uncounted, 1);
    leave_agent(signals);
    return entry;
}

void on_uncached_call(u64 key, u64 *slot)
{
    const struct cache_entry *entry = cache_add(key, *slot);
    if (entry)
        ++*entry->calls;
}
