/* Kernel addresses in a perf.data file. They can be named only if this machine is running the same kernel. */
#pragma once

#include "collect/raw.h"

/* All zeros is a kernel that is not known. */
struct perf_kernel {
    bool is_running;
    u64 start, end; /* Its own code, as recorded. */
    u64 moved_by;   /* Since then, by a reboot. */
    u64_vec chain;
};

/* Learns from perf's record of the kernel's own mapping; others are ignored. `same_release` stands in for no build-id.
 */
void perf_kernel_map(struct perf_kernel *kernel, const struct raw_map *map, bool same_release);

/* Gives the stack the running kernel's addresses, or hides its kernel part. Returns false if it hid anything. */
bool perf_kernel_translate(struct perf_kernel *kernel, struct raw_stack *stack);
