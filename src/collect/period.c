#include "collect/period.h"

#include <math.h>

#include "base/random.h"

enum {
    CANDIDATES = 64,
    LARGEST_DENOMINATOR = 32
};

/* Timers, ticks, frames and audio buffers, in hertz. */
static const double common_rates[] = {20000, 10000, 8000, 5000, 4000, 2000, 1024, 1000, 750, 500,
                                      375,   300,   250,  200,  144,  120,  100,  60,   50};

/* Near 0 when the ratio is close to a simple fraction, so that samples keep to a few phases. */
static double distance_from_simple(double ratio)
{
    double least = 1;
    for (int denominator = 1; denominator <= LARGEST_DENOMINATOR; denominator++) {
        double scaled = ratio * denominator;
        double distance = denominator * fabs(scaled - round(scaled));
        least = distance < least ? distance : least;
    }
    return least;
}

u64 period_choose(u64 wanted_ns, u64 *random_state)
{
    u64 best = wanted_ns;
    double best_distance = -1;
    for (int i = 0; i < CANDIDATES; i++) {
        u64 period = wanted_ns - wanted_ns / 20 + random_below(random_state, wanted_ns / 10);
        double distance = 1;
        for (size_t rate = 0; rate < COUNT_OF(common_rates); rate++)
            distance = fmin(distance, distance_from_simple((double)period * common_rates[rate] / NS_PER_S));
        if (distance > best_distance) {
            best = period;
            best_distance = distance;
        }
    }
    return best;
}
