/* A process's executable mappings over time. */
#pragma once

#include "symbols/binary.h"

struct mapping {
    struct code_region region;
    u64 since, until;      /* Timestamps. `until` is 0 while it is current. */
    struct binary *binary; /* NULL for anonymous memory. */
    u32 module;            /* Its row, once a frame has needed one. */
};

/* Shared by a fork with its parent until either changes. NULL is an empty space. */
struct space;

struct space *space_share(struct space *space);
void space_release(struct space *space);

/* Replaces whatever the mapping overlaps, from its `since` on. Returns false if that changes nothing. */
bool space_map(struct space **space, struct mapping mapping);

/* The mapping that held the address at that time, or else the one that holds it now, or NULL. */
struct mapping *space_find(struct space *space, u64 time, u64 address);

/* Likewise, for an address in any part of a mapped file, its data included. */
struct mapping *space_find_data(struct space *space, u64 time, u64 address);
