/* The kernel's records in a perf.data file of either layout, decompressed and put in order of time. */
#pragma once

#include <zstd.h>

#include "formats/perf/header.h"

struct queued_record {
    u64 time, sequence;
    struct bytes bytes;
    u32 event;
    bool copied;
};

struct perf_stream {
    struct perf_header header; /* For a pipe, it is complete once the first record has been returned. */
    u64 first_time;            /* Likewise. perf describes what was already running in records with time 0. */
    u64 malformed;             /* How many records were skipped. */
    u64 hardware_traces;       /* Likewise. */
    const char *early_end;     /* Why the stream stopped before the file's end, or NULL. */

    /* The rest is private. */
    struct cursor file;
    ZSTD_DCtx *decompressor;
    ZSTD_inBuffer compressed;
    bool inflating;
    u8_vec inflated;
    size_t inflated_taken;
    u64 inflation_left;
    VEC(struct queued_record) queue;
    size_t taken, ready, copied_bytes;
    u64 sequence, latest_time, latest_time_before_round;
};

/* Borrows the bytes. The stream must be closed even if this fails. */
MUST_USE struct error *perf_stream_open(struct perf_stream *stream, struct bytes file);

/* Returns false at the end. The record lasts until the next call. `event` indexes the header's events. */
bool perf_stream_next(struct perf_stream *stream, struct perf_record *record, u32 *event);

/* The CPU that the file was recorded on, or 0 for one that spent does not know. */
enum arch perf_stream_arch(const struct perf_stream *stream);

void perf_stream_close(struct perf_stream *stream);

static inline void cleanup_perf_stream_close(struct perf_stream *stream)
{
    perf_stream_close(stream);
}
