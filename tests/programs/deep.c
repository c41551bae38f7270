/*
 * deep SECONDS [HZ]: spins under 61 frames and 20 KB of stack, with no frame pointers, and times each interruption.
 * With HZ it sets a sampling timer on itself that records nothing, which is the least that any sampler can cost.
 * It prints the seconds lost to interruptions, and its CPU seconds.
 */
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "clocks.h"

enum {
    SHORTEST_GAP_NS = 300,
    LONGEST_GAP_NS = 200000 /* A longer one is another task's turn. */
};

__attribute__((noipa)) static long leaf(long duration)
{
    long interrupted = 0;
    for (long last = WALL_NS(), now; duration > 0; last = now) {
        now = WALL_NS();
        if (now - last > LONGEST_GAP_NS)
            continue;
        duration -= now - last;
        interrupted += now - last > SHORTEST_GAP_NS ? now - last : 0;
    }
    return interrupted;
}

__attribute__((noipa)) static long descend(int depth, long duration)
{
    volatile char frame[300];
    frame[0] = 0;
    return (depth ? descend(depth - 1, duration) : leaf(duration)) + frame[0];
}

int main(int argc, char **argv)
{
    struct perf_event_attr timer = {.type = PERF_TYPE_SOFTWARE, .size = sizeof timer, .exclude_kernel = 1};
    timer.sample_period = argc > 2 ? 1000000000 / atol(argv[2]) : 0;
    if (argc < 2 || (argc > 2 && syscall(SYS_perf_event_open, &timer, 0, -1, -1, 0) < 0))
        return 1;
    long interrupted = descend(60, (long)(atof(argv[1]) * 1e9));
    printf("%.6f %.6f\n", interrupted * 1e-9, CPU_NS() * 1e-9);
}
