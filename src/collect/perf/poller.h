/* Reads the scheduler's clocks from /proc for the threads that have run, as a stream of raw events. */
#pragma once

#include "collect/raw.h"
#include "collect/stream.h"

struct polled_thread {
    u32 pid;
    bool ran, running;
};

struct poller {
    struct stream stream;
    const struct raw_sink *sink;
    MAP(u32, struct polled_thread) threads; /* By tid. */
    VEC(struct raw_event) readings;
    size_t next;
};

void poller_init(struct poller *poller);
void poller_free(struct poller *poller);

/* Sees each event on its way to the recorder. */
void poller_observe(struct poller *poller, const struct raw_event *event);

/* Queues a reading, with its own time, of each thread that has run since its last. */
void poller_poll(struct poller *poller);
