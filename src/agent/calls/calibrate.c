/* Calls an empty function with its probe and without. Of each, the quickest round is the one that nothing disturbed. */
#include "agent/calls/probes.h"

enum {
    ROUNDS = 15,
    CALLS = 500,
};

/* The mean time of a call, as its caller sees it. */
static __attribute__((noinline)) u64 time_calls(void (*function)(void))
{
    u64 start = fine_ticks();
    for (int call = 0; call < CALLS; call++)
        function();
    return (fine_ticks() - start) / CALLS;
}

void calibrate(void)
{
    /* Even if recording is paused, these calls must go the whole way. Nothing else has been called yet. */
    calls_recording = &(const u32){1};
    struct shared_timing unused, *timing = calls_flags & CALLS_TIMED ? &calls_shared->timings[1] : &unused;
    u64 plain = UINT64_MAX, probed = UINT64_MAX, inner = 0;
    for (int round = 0; round < ROUNDS; round++) {
        plain = min_u64(plain, time_calls(probe_idle));
        timing->total = 0;
        u64 mean = time_calls(probe_calibration);
        if (mean < probed) {
            probed = mean;
            inner = (u64)timing->total / CALLS;
        }
    }
    calls_recording = &agent.header->recording;
    timing_set_cost(excess(probed, plain), inner);
    calls_shared->code.added_percent = (u32)(excess(probed, plain) * 100 / max_u64(probed, 1));
}
