/* Clocks in nanoseconds, for programs that measure themselves. */
#pragma once

#include <time.h>

static inline __attribute__((always_inline)) long nanoseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

#define WALL_NS() nanoseconds(CLOCK_MONOTONIC)
#define CPU_NS() nanoseconds(CLOCK_THREAD_CPUTIME_ID)

/* Uses that much of the thread's CPU time, nearly all of it in the function where it is written. */
#define BURN_NS(ns)                                     \
    for (long end_ = CPU_NS() + (ns); CPU_NS() < end_;) \
        for (int step_ = 0; step_ < 50000; step_++)     \
    __asm__ volatile("nop")
