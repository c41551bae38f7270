/* A lock-free map from a key of 46 bits to a value of 18. An entry is one word, and keeps its key for ever. */
#pragma once

#include "agent/agent.h"
#include "agent/locks/shared.h"

#define INLINE static inline __attribute__((always_inline))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define VALUE_BITS 18
#define VALUE_MASK ((1 << VALUE_BITS) - 1)
#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

/* Sites, uses and pools share one index. */
enum key_kind {
    KEY_SITE = 1,
    KEY_USE,
    KEY_POOL,
};

INLINE struct shared_locks *shared(void)
{
    return agent_process_area(agent.header);
}

/* Keys are kept shifted above the value. `bits` has at most 44. */
INLINE u64 index_key(enum key_kind kind, u64 bits)
{
    return (bits << 2 | kind) << VALUE_BITS;
}

INLINE u64 index_hash(u64 key)
{
    return (key >> VALUE_BITS) * GOLDEN_RATIO;
}

/* The key's entry. If there is none: a new one with the value 0 if `add` and there is room, or else NULL. */
u64 *index_entry(u64 *index, u32 last_bits, u64 key, bool add);

/* The key's value, or 0. */
INLINE u32 index_value(u64 *index, u32 last_bits, u64 key)
{
    u64 value = SHARED_READ(index[index_hash(key) >> (64 - 11)]) ^ key;
    if (likely(value <= VALUE_MASK))
        return (u32)value;
    u64 *entry = index_entry(index, last_bits, key, false);
    return entry ? SHARED_READ(*entry) & VALUE_MASK : 0;
}

/* Replaces the value if it is still `old`, and returns the one that then stands. */
static inline u32 index_replace(u64 *entry, u32 old, u32 value)
{
    u64 key = SHARED_READ(*entry) & ~(u64)VALUE_MASK;
    u64 found = __sync_val_compare_and_swap(entry, key | old, key | value);
    return found == (key | old) ? value : found & VALUE_MASK;
}

/* Takes the next row of a table whose first `reserved` are not handed out; or returns 0 if it has `limit` rows. */
static inline u32 take_row(u32 *count, u32 reserved, u32 limit)
{
    if (SHARED_READ(*count) + reserved >= limit)
        return 0;
    u32 row = SHARED_ADD(*count, 1) + reserved;
    return row < limit ? row : 0;
}
