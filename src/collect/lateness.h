/* Judges whether a timer's sample was held off. */
#pragma once

#include "collect/raw.h"

/* Without stacks, a sample that may have been held off still keeps this many frames, to show whose section it was. */
enum {
    HELD_OFF_KERNEL_DEPTH = 4
};

struct lateness {
    u64 usual_ns; /* The delay of a timer that nothing holds off. It follows the quickest tenth of samples. */
};

/* Sets the sample's periods and SAMPLE_LATE. It came `late_ns` after it was due, `running_ns` into its thread's turn.
 */
void lateness_judge(struct lateness *lateness, u64 late_ns, u64 running_ns, u64 period_ns, struct raw_sample *sample);

/* Whether this CPU's instructions just before an address turn interrupts on. Chance bytes can look the same. */
bool code_unmasks_interrupts(const u8 before[16]);
