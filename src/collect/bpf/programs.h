/* Loads the BPF programs, and hooks them to the scheduler and to each CPU's perf events. */
#pragma once

#include "collect/perf/event.h"
#include "collect/perf/ring.h"

#include "collect/bpf/records.h"

/* A ring for each CPU. */
struct ring_array {
    u8 *memory;
    size_t stride, count;
    u64 ring_size;
};

struct programs {
    struct sampler_bpf *object;
    struct ring_array samples, switches;
    int doorbell_fd;
    fd_vec clocks;
    fd_vec counters; /* By event, then by CPU; -1 where there is none. */
    fd_vec links;
    bool untimed_counters; /* Their readings do not say for how long they were counting. */
};

static inline struct ring *ring_array_at(const struct ring_array *rings, u32 cpu)
{
    return (struct ring *)(rings->memory + cpu * rings->stride);
}

/*
 * Covers the CPUs numbered below `cpu_count`: a small virtual machine may have hundreds that are merely possible.
 * `programs` starts as zeros, and needs closing even after a failure.
 */
MUST_USE struct error *programs_load(struct programs *programs, const struct source_request *request, bool timer,
                                     u32 cpu_count);

/* Starts the clock and the request's events on the CPU of `side_band`, which will hear of any throttling. */
MUST_USE struct error *programs_sample_cpu(struct programs *programs, const struct source_request *request,
                                           const struct event_spec *clock, const struct perf_ring *side_band,
                                           struct source *source);

/* The process and all that it starts. */
void programs_follow(struct programs *programs, u32 pid);
bool programs_follows(const struct programs *programs, u32 pid);
void programs_pause(struct programs *programs, bool paused);
void programs_close(struct programs *programs);
