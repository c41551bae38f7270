/*
 * --timed. A timed function returns through a stub, which notes the time and jumps to the true return address.
 *
 * There is one stub for each call site, with the address written in it, and the stubs' CFI says where. So the program
 * finds its way back, and an unwinder its caller, with no state that an exception, a longjmp, a signal or a switch of
 * stacks could put out of step. Start times are filed by stack pointer: one that is lost costs only a measurement.
 */
#include <sys/mman.h>

#include "agent/calls/probes.h"

enum {
    FRAME_COUNT = 1 << 18, /* Calls that are 2 MB of stack apart share a place. */
    TAIL_CALL_LIMIT = 3,
    STUB_INDEX_SIZE = 2 * STUB_LIMIT,
};

/* A call, and the tail calls that it made: they all return at once. */
struct open_calls {
    u64 sp; /* 0 once they have returned. */
    u32 count, stub;
    struct open_call {
        u64 start;
        struct shared_timing *timing;
    } calls[TAIL_CALL_LIMIT];
};

_Static_assert(STUB_ROOM >= STUB_LIMIT * STUB_SIZE + 2 * AGENT_ALIGNMENT, "the stubs fit however they are aligned");

static u8 *stubs;
static u32 stub_index[STUB_INDEX_SIZE]; /* A hash table, by site. */
static u32 stub_count;

static struct caller_range {
    u64 start, end;
} callers[PLACEMENT_LIMIT];
static u32 caller_count;
static bool stopped;

/* The parts of a probe's cost that fall within the call that it times, and outside it. */
static u64 inner_cost, outer_cost;

static inline u64 stub_address(u32 stub)
{
    return (u64)stubs + (u64)stub * STUB_SIZE;
}

static inline u64 stub_site(u32 stub)
{
    return *(const u64 *)(stub_address(stub) + STUB_SITE);
}

/* The stub at an address, or 0. */
static inline u32 stub_at(u64 address)
{
    u64 stub = (address - (u64)stubs) / STUB_SIZE;
    return stub < STUB_LIMIT ? (u32)stub : 0;
}

static void write_stub(u32 stub, u64 site)
{
    u64 *words = (u64 *)stub_address(stub);
    u64 distance = (u64)probe_return - (u64)words;
#if defined(__x86_64__)
    /* call probe_return; jmp *SITE(%rip) */
    words[0] = 0xe8 | (u64)(u32)(distance - 5) << 8 | (0x25ffULL | (STUB_SITE - 11) << 16) << 40;
#else
    /* bl probe_return; ldr x16, SITE; ret x16 */
    words[0] = 0x94000000 | (distance / 4 & 0x03ffffff) | (0x58000010ULL | (STUB_SITE - 4) / 4 << 5) << 32;
    words[1] = 0xd65f0200;
#endif
    words[STUB_SITE / sizeof *words] = site;
    __builtin___clear_cache((char *)words, (char *)words + STUB_SIZE);
    calls_shared->code.stub_sites[stub] = site;
}

void timing_allow_callers(u64 start, u64 end)
{
    for (u32 i = 0; i < caller_count; i++)
        if (callers[i].start == start && callers[i].end == end)
            return;
    if (start < end && caller_count < PLACEMENT_LIMIT) {
        callers[caller_count] = (struct caller_range){start, end};
        SHARED_WRITE(caller_count, caller_count + 1);
    }
}

void timing_stop(void)
{
    SHARED_WRITE(stopped, true);
}

/*
 * Any other return address is left alone. It may be in generated code, whose runtime walks the stack; or it may be
 * data, under a function that was returned to, as at the end of a makecontext() stack.
 */
static bool is_allowed_caller(u64 site)
{
    for (u32 i = 0; i < SHARED_READ(caller_count) && !SHARED_READ(stopped); i++)
        if (site > callers[i].start && site <= callers[i].end)
            return true;
    return false;
}

u32 timing_stub(u64 site)
{
    for (u32 at = (u32)(site * CACHE_MULTIPLIER >> CACHE_SHIFT), fresh = 0;; at++) {
        u32 *place = &stub_index[at % STUB_INDEX_SIZE];
        if (!SHARED_READ(*place)) {
            if (!fresh && is_allowed_caller(site) && (fresh = take_number(&stub_count, STUB_LIMIT)))
                write_stub(fresh, site);
            if (!fresh || SHARED_REPLACE(*place, 0, fresh))
                return fresh;
        }
        if (stub_site(SHARED_READ(*place)) == site)
            return *place;
    }
}

void timing_list_stubs(u64 *sites)
{
    for (u32 stub = 1; stub <= stub_count && stub < STUB_LIMIT; stub++)
        sites[stub] = stub_site(stub);
}

struct open_calls *timing_new_frames(void)
{
    return map_private(FRAME_COUNT * sizeof(struct open_calls));
}

static inline struct open_calls *frame_at(const struct cache *cache, u64 sp)
{
    return &cache->frames[sp / sizeof(u64) % FRAME_COUNT];
}

static inline void end_call(const struct open_call *call, u64 now)
{
    struct shared_timing *timing = call->timing;
    i64 fine = (i64)(now - call->start);
    u64 ticks = fine > 0 ? (u64)fine >> TICK_FRACTION_BITS : 0;
    timing->total += fine;
    timing->longest = max_u64(timing->longest, ticks);
    timing->inverse_shortest = max_u64(timing->inverse_shortest, ~ticks);
    timing->buckets[bucket_of(ticks)]++;
    timing->calls++;
}

void on_return(u64 within_stub, u64 sp)
{
    u64 now = fine_ticks();
    struct cache *cache = calls_cache;
    if (!cache->frames)
        return;
    now -= cache->stolen += inner_cost;
    struct open_calls *frame = frame_at(cache, sp);
    if (frame->sp != sp || frame->stub != stub_at(within_stub))
        return;
    frame->sp = 0;
    for (u32 call = 0; call < frame->count; call++)
        end_call(&frame->calls[call], now);
}

static __attribute__((noinline)) const struct cache_entry *add_on_our_own_time(u64 key, u64 site)
{
    u64 start = fine_ticks();
    const struct cache_entry *entry = cache_add(key, site);
    if (entry)
        calls_cache->stolen += fine_ticks() - start;
    return entry;
}

/* Returns the edge's entry, or NULL if the call is not counted. */
static inline const struct cache_entry *count_call(u64 key, u64 site)
{
    const struct cache_entry *entry = cache_find(calls_cache, key, site);
    if (__builtin_expect(!entry->key, 0))
        entry = add_on_our_own_time(key, site);
    if (!entry || !SHARED_READ(*calls_recording))
        return NULL;
    ++*entry->calls;
    return entry;
}

void on_timed_call(u64 key, u64 *slot, u64 sp)
{
    u32 inherited = stub_at(*slot);
    const struct cache_entry *entry = count_call(key, inherited ? stub_site(inherited) : *slot);
    if (!entry || !entry->stub)
        return;
    struct cache *cache = calls_cache;
    struct open_calls *frame = frame_at(cache, sp);
    u32 earlier = frame->sp == sp && frame->stub == inherited ? frame->count : 0;
    if (earlier == TAIL_CALL_LIMIT) /* The chain may be endless, so its later links end where the next begins. */
        end_call(&frame->calls[--earlier], fine_ticks() - (cache->stolen += inner_cost));
    frame->calls[earlier].timing = &calls_shared->timings[entry->timing];
    frame->count = earlier + 1;
    frame->sp = sp;
    frame->stub = entry->stub;
    *slot = stub_address(entry->stub);
    frame->calls[earlier].start = fine_ticks() - (cache->stolen += outer_cost);
}

void on_restored_call(u64 key, u64 *slot, u64 sp)
{
    u32 inherited = stub_at(*slot);
    if (inherited) {
        on_return(*slot, sp);
        *slot = stub_site(inherited);
    }
    count_call(key, *slot);
}

void timing_set_cost(u64 whole, u64 inner)
{
    inner_cost = min_u64(inner, whole);
    outer_cost = whole - inner_cost;
}

bool timing_start(void)
{
    /* Stub 0 is not used, since an unwinder looks up the byte before a return address. */
    u64 start = ((u64)stub_room + AGENT_ALIGNMENT - 1) / AGENT_ALIGNMENT * AGENT_ALIGNMENT;
    if (SYSTEM_CALL(mprotect, start, STUB_LIMIT * STUB_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC) < 0)
        return false;
    stubs = (u8 *)start;
    calls_shared->code.stubs = start;
    return true;
}
