/* Merges queues that are each in order of time. */
#pragma once

#include "base/vec.h"

/* Embedded as the first member of each kind of queue. */
struct stream {
    /* Sets `time` to that of the next record. False if there is none for now. */
    bool (*peek)(struct stream *stream);
    /* Handles and consumes that record. */
    void (*take)(struct stream *stream);
    u64 time;
};
typedef VEC(struct stream *) stream_vec;

/*
 * Takes every record from before `until`, which must already have passed. A record that is still being written may
 * be taken a call late, but nothing that it caused can come before it.
 */
void streams_merge(const stream_vec *streams, u64 until);
