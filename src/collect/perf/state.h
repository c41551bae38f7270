/* The perf source's insides, shared by the files that make it up. */
#pragma once

#include "collect/lateness.h"
#include "collect/perf/event.h"
#include "collect/perf/poller.h"
#include "collect/perf/ring.h"
#include "collect/perf/totals.h"

enum {
    /*
     * The most that a record can hold. The kernel trims the copy to fit, but forgets the link register that follows it
     * on arm64, and the record's size overflows. There, the copy leaves room for everything else.
     */
    STACK_COPY_BYTES = ARCH_NATIVE == ARCH_ARM64 ? 62 << 10 : 65528,
};

/* Apart, so that no flood of samples or switches pushes out a mapping, and only tasks and mappings wake spent. */
enum {
    SAMPLES,
    SWITCHES,
    SIDE_BAND,
    RING_COUNT
};

struct perf_cpu {
    struct perf_ring rings[RING_COUNT];
    u64 since;    /* When the running thread's turn began. */
    u64 next_due; /* When the running thread's timer should fire, or 0. */
    u32 left_tid; /* The last thread to leave, and when. */
    u64 left;
};

struct perf_source {
    struct source base;
    const struct source_request *request;
    const struct raw_sink *sink;
    struct event_spec clock;
    struct perf_event_attr layout;
    bool shared; /* Events belong to CPUs, not to tasks. */
    bool surveyed;

    u32_vec cpu_numbers;
    struct perf_cpu *cpus;
    stream_vec streams;
    fd_vec fds;
    VEC(struct open_event {
        int fd;
        u32 number; /* 0 for the clock. */
    }) events;
    MAP(u64, u32) numbers; /* By the kernel's id. */
    MAP(u32, bool) attached;

    struct poller poller;
    u64 opened, next_poll;
    struct totals totals;
    struct lateness lateness;
};

/* handlers.c: records become raw events. `context` is the source. */
void perf_source_forward(void *context, const struct raw_event *event);
void perf_source_take_sample(void *context, struct perf_ring *ring, struct perf_record *record);
void perf_source_take_side_band(void *context, struct perf_ring *ring, struct perf_record *record);

/* setup.c: what is asked of the kernel. */
MUST_USE struct error *perf_source_watch(struct perf_source *source, struct perf_target target);
/* A thread that has just ended is no failure. */
MUST_USE struct error *perf_source_attach_thread(struct perf_source *source, u32 tid);
MUST_USE struct error *perf_source_attach(struct perf_source *source);
void perf_source_close_rings(struct perf_source *source);
/* Asks for the kernel's frames only if this user may have them. */
MUST_USE struct error *perf_source_choose_layout(struct perf_source *source);
/* As large as the limits on locked memory allow, up to about an eighth of a second of samples. */
MUST_USE struct error *perf_source_open_rings(struct perf_source *source);
