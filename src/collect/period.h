/* Chooses a sampling period that cannot lock on to a program's rhythm. */
#pragma once

#include "base/types.h"

enum {
    DEFAULT_FREQUENCY = 1000
};

/* A random period within 5% of `wanted_ns` whose samples spread evenly over every phase of the usual loop rates. */
u64 period_choose(u64 wanted_ns, u64 *random_state);
