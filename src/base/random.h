/* A small seeded generator (SplitMix64), for jitter and for tests. Not for secrets. */
#pragma once

#include "base/types.h"

static inline u64 random_next(u64 *state)
{
    u64 mixed = *state += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return mixed ^ mixed >> 31;
}

/* Uniform in [0, limit). */
static inline u64 random_below(u64 *state, u64 limit)
{
    return (u64)((u128)random_next(state) * limit >> 64);
}

/* Uniform in [0, 1). */
static inline double random_unit(u64 *state)
{
    return (double)(random_next(state) >> 11) * 0x1p-53;
}
