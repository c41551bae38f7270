/* BUSY_FOR(ms) uses that much of the thread's CPU time, nearly all of it on the line where it is written. */
#pragma once

#include <time.h>

static __attribute__((noinline, unused)) long thread_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

#define BUSY_FOR(ms)                                          \
    for (long end_ = thread_ms() + (ms); thread_ms() < end_;) \
        for (int step_ = 0; step_ < 1000000; step_++)         \
    __asm__ volatile("nop")
