/* The little statistics that intervals and verdicts need. */
#pragma once

#include "base/types.h"

#define Z_95 1.959964

/* Rounded down, and held in range, as the figures in a damaged file may not be. */
static inline u64 whole_number(double value)
{
    return value >= 0x1p64 ? UINT64_MAX : value > 0 ? (u64)value : 0;
}

struct interval {
    double low, high;
};

/* Wilson's 95% interval for `part` of an exactly known `whole`, estimated from samples that are worth `unit` each. */
struct interval sampling_interval(double part, double whole, double unit);

/* A running mean and variance. All zeros is an empty one. */
struct moments {
    double count, mean, squares;
};

static inline void moments_add(struct moments *moments, double value)
{
    double step = value - moments->mean;
    moments->mean += step / ++moments->count;
    moments->squares += step * (value - moments->mean);
}

/* Of one value; 0 with fewer than two. */
static inline double moments_variance(const struct moments *moments)
{
    return moments->count > 1 ? moments->squares / (moments->count - 1) : 0;
}

/* The chance that Student's t is further from 0 than this, on either side. `freedom` may be INFINITY. */
double student_tail(double t, double freedom);

/* The t whose tail that is. */
double student_limit(double tail, double freedom);
