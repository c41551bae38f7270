/*
 * beat [HZ [SECONDS]]: a control loop that spends the first quarter of each cycle in one function. A sampler with the
 * same period always sees the same phase. It prints the CPU seconds of `quarter` and of `rest`.
 */
#include <stdio.h>
#include <stdlib.h>

#include "clocks.h"

__attribute__((noipa)) static long quarter(long until)
{
    while (WALL_NS() < until)
        for (volatile int i = 0; i < 300; i++) {
        }
    return CPU_NS();
}

__attribute__((noipa)) static long rest(long until)
{
    while (WALL_NS() < until)
        for (volatile int i = 0; i < 301; i++) {
        }
    return CPU_NS();
}

int main(int argc, char **argv)
{
    long period = (long)(1e9 / (argc > 1 ? atof(argv[1]) : 1000));
    long wanted = (long)(1e9 * (argc > 2 ? atof(argv[2]) : 2));
    long in_quarter = 0, in_rest = 0, tick = WALL_NS(), cpu = CPU_NS();
    while (in_quarter + in_rest < wanted) {
        long middle = quarter(tick + period / 4);
        in_quarter += middle - cpu;
        cpu = rest(tick += period);
        in_rest += cpu - middle;
    }
    printf("%.6f %.6f\n", in_quarter * 1e-9, in_rest * 1e-9);
}
