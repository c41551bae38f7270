/* Carries raw events from the tracing thread to the recording thread. */
#pragma once

#include <pthread.h>

#include "collect/raw.h"

struct event_queue {
    pthread_mutex_t lock;
    u8_vec filling, draining;
    u64 dropped, dropped_since;
    int fd; /* Readable once a good deal is waiting. */
};

void event_queue_init(struct event_queue *queue);
void event_queue_free(struct event_queue *queue);

/* A sink's function. It copies the event and stamps it with the present time, which keeps the stream in order. */
void event_queue_add(void *context, const struct raw_event *event);

/* Delivers what is waiting, and returns a time before which nothing more will come. */
u64 event_queue_drain(struct event_queue *queue, const struct raw_sink *sink);
