/* Tells call sites apart in a few loads, without unwinding. */
#pragma once

#include "agent/locks/index.h"

/* The state of a hook's caller. */
struct call {
    u64 return_address;
    const u8 *sp;
};

/* Only for use in the hook itself. */
#define THIS_CALL ((struct call){(u64)__builtin_return_address(0), (const u8 *)__builtin_dwarf_cfa()})

/* Makes the node for a return address. Returns 0 if there is no room. */
u32 site_add(const u8 *sp, u32 parent, u64 return_address);

INLINE u64 site_key(u32 parent, u64 return_address)
{
    return index_key(KEY_SITE, (return_address ^ (u64)parent << 48) * GOLDEN_RATIO >> 20);
}

INLINE u32 site_child(struct call call, u32 parent, u64 return_address)
{
    u32 site = index_value(shared()->by_key, KEY_INDEX_BITS, site_key(parent, return_address));
    return likely(site) ? site : site_add(call.sp, parent, return_address);
}

INLINE u32 site_of(struct call call)
{
    const struct shared_site *sites = shared()->sites;
    u32 site = site_child(call, 0, call.return_address);
    for (u32 offset; (offset = sites[site].caller_offset);) {
        u64 return_address = *(const u64 *)(call.sp + offset);
        u32 child = SHARED_READ(sites[site].first_child);
        if (unlikely(sites[child].return_address != return_address))
            child = site_child(call, site, return_address);
        if (unlikely(!child))
            break;
        site = child;
    }
    return site;
}
