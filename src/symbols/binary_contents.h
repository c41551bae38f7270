/* What the rest of this layer may read of a binary. None of it changes after opening, so any thread may. */
#pragma once

#include <stdatomic.h>

#include "symbols/binary.h"
#include "symbols/image.h"

/* What every search for debug info shares. */
struct debug_search {
    struct symbol_paths paths;
    atomic_bool offline; /* A debuginfod server has stalled, or nobody is waiting any more: download nothing else. */
};

struct binary_contents {
    struct binary_identity identity;
    struct image image; /* Empty if there is a problem. */
    int root_fd;        /* The root directory that `identity.path` is under; -1 for our own. */
    u32 owner;          /* A user id. */
    struct debug_search *search;
};

const struct binary_contents *binary_contents(const struct binary *binary);

/* False once the file has been overwritten in place: what is read from its image then means nothing. */
bool binary_is_intact(const struct binary *binary);
