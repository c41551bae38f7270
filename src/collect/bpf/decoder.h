/* Turns the BPF programs' records into raw events. */
#pragma once

#include "collect/bpf/counters.h"
#include "collect/lateness.h"

struct decoder {
    const struct raw_sink *sink;
    u64 timer_period_ns; /* 0 if a counter drives sampling. */
    bool stacks;

    VEC(struct decoder_cpu {
        struct task_id running;
        u64 since;
        bool counters_tainted; /* See `struct counters_reading`. */
        u64 cpu_ns;            /* The last reading of the running thread's clock. */
        u64 idle_ns;           /* Up to `since`. The scheduler keeps no clock for idle tasks. */

        /* A thread that wakes an idle CPU is charged from its wake-up, not from the switch. That time is not idle. */
        u64 first_cpu_ns;   /* The running thread's clock at `since`. */
        i64 overcharged_ns; /* By how much clocks have outrun their turns since the CPU was last idle. */
        u64 waking_ns;      /* The sum of those excesses. */
        u64 idle_clock;     /* As last delivered, so that it never runs backwards. */
    }) cpus;
    struct lateness lateness;
    struct counters counters;
};

void decoder_decode(struct decoder *decoder, const struct record *record, u32 cpu);

/* Brings the clock of each CPU's idle task up to `time`. */
void decoder_finish(struct decoder *decoder, u64 time);
void decoder_free(struct decoder *decoder);
