/* Keeps the number of recorded waits and holds within a bound, by choosing the duration below which they are sampled.
 */
#pragma once

#include "base/clock.h"

#define LOCK_INTERVALS_PER_SECOND 10000
#define LOCK_SHORTEST_SAMPLE_NS (2 * NS_PER_US)

struct lock_rate {
    u64 sample_ns;
    u64 window_start, window_intervals;
};

static inline struct lock_rate lock_rate_start(void)
{
    return (struct lock_rate){.sample_ns = LOCK_SHORTEST_SAMPLE_NS, .window_start = clock_now()};
}

/* Call it often, after adding to `window_intervals`. */
static inline void lock_rate_adjust(struct lock_rate *rate)
{
    u64 now = clock_now(), window = now - rate->window_start;
    if (window < 40 * NS_PER_MS)
        return;
    u64 allowed = scale_u64(LOCK_INTERVALS_PER_SECOND, window, NS_PER_S), sample_ns = rate->sample_ns;
    if (rate->window_intervals > allowed)
        sample_ns = min_u64(scale_u64(sample_ns, rate->window_intervals, allowed), NS_PER_S);
    else if (rate->window_intervals < allowed / 2)
        sample_ns = max_u64(sample_ns / 4 * 3, LOCK_SHORTEST_SAMPLE_NS);
    *rate = (struct lock_rate){.sample_ns = sample_ns, .window_start = now};
}
