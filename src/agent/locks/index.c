#include "agent/locks/index.h"

u64 *index_entry(u64 *index, u32 last_bits, u64 key, bool add)
{
    const struct {
        u32 bits, probes;
    } tiers[] = {{11, 4}, {15, 4}, {last_bits, 64}};
    u64 hash = index_hash(key);
    for (size_t tier = 0; tier < COUNT_OF(tiers); tier++) {
        u64 size = UINT64_C(1) << tiers[tier].bits, first = hash >> (64 - tiers[tier].bits);
        for (u32 probe = 0; probe < tiers[tier].probes; probe++) {
            u64 *entry = &index[(first + probe) & (size - 1)];
            u64 found = SHARED_READ(*entry);
            if (!found && !add)
                return NULL;
            if (!found)
                found = __sync_val_compare_and_swap(entry, 0, key);
            if (!found || (found ^ key) <= VALUE_MASK)
                return entry;
        }
        index += size;
        hash = (hash ^ hash >> 32) * GOLDEN_RATIO;
    }
    return NULL;
}
