/* Time. Every timestamp that is taken while recording is CLOCK_MONOTONIC, in nanoseconds. */
#pragma once

#include <time.h>

#include "base/types.h"

static inline u64 clock_read(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return (u64)time.tv_sec * NS_PER_S + (u64)time.tv_nsec;
}

static inline u64 clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

static inline double seconds_of(u64 ns)
{
    return (double)ns / (double)NS_PER_S;
}
