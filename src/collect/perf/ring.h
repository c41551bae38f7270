/* A perf ring buffer, as a stream of decoded records. */
#pragma once

#include "collect/perf/record.h"
#include "collect/stream.h"

struct perf_ring {
    struct stream stream;
    int fd; /* Of the event that owns the buffer. Others send their records to it. */
    u32 cpu;
    struct perf_event_attr layout; /* What every event that writes here has in common. */
    void (*handle)(void *context, struct perf_ring *ring, struct perf_record *record);
    void *context;

    struct perf_event_mmap_page *control;
    const u8 *data;
    u64 size;
    u64 last_time; /* Of the record before the one being handled. */
    u64 full_at;   /* The head when it was last found full, or 0. */
    struct perf_record record;
    struct bytes peeked; /* The record's, or none. */
    u64_vec unwrapped;
};

/*
 * Completes a ring whose `cpu`, `layout`, `handle` and `context` are set. `epoll_fd` becomes readable each time that
 * `watermark` more bytes are written. An error with the code EPERM means that too much memory is locked.
 */
MUST_USE struct error *perf_ring_open(struct perf_ring *ring, size_t size, u32 watermark, int epoll_fd);
void perf_ring_close(struct perf_ring *ring);

/* Call this after a merge up to `now`. The kernel reports a loss only with the next record, which may never come. */
void perf_ring_report_overflow(struct perf_ring *ring, u64 now);

/* Makes `epoll_fd` unreadable until a ring next passes its watermark. */
void perf_acknowledge(int epoll_fd);
