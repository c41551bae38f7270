/* Loads the BPF programs that time the kernel's locks, and maps their tables. */
#pragma once

#include "base/error.h"
#include "record/kernel_locks/shared.h"

struct lock_probes {
    struct kernel_locks_bpf *programs;
    struct kernel_lock_control *control; /* Nothing is counted until `recording` is set. */
    const struct kernel_site *sites;
    const struct kernel_lock *locks;
    const struct kernel_use *uses;
    const struct kernel_interval *ring;
    char *gap; /* NULL, or a sentence that says which hold times are unavailable, and why. */
};

/* `probes` starts as all zeros, and must be closed even if this fails. */
MUST_USE struct error *lock_probes_open(struct lock_probes *probes);
void lock_probes_close(struct lock_probes *probes);

/* How many times a program could not run, because it was an interrupt that came while the same one was running. */
u64 lock_probes_missed(const struct lock_probes *probes);
