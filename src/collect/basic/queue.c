#include "collect/basic/queue.h"

#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/cursor.h"

enum {
    WAKE_BYTES = 1 << 20,
    LIMIT_BYTES = 64 << 20, /* Beyond this, samples are dropped. */
};

/* Followed by its text with a NUL, and then its bytes. */
struct queued {
    struct raw_event event;
    struct registers registers;
    size_t bytes_size;
};

/* The members of an event that point elsewhere. */
struct attachments {
    const char **text;
    struct bytes *bytes;
};

static struct attachments attachments_of(struct raw_event *event)
{
    switch (event->kind) {
    case RAW_TASK:
        return (struct attachments){&event->task.name, NULL};
    case RAW_EXEC:
        return (struct attachments){&event->exec.name, &event->exec.arguments};
    case RAW_NAME:
        return (struct attachments){&event->name, NULL};
    case RAW_MAP:
        return (struct attachments){&event->map.file.path, NULL};
    case RAW_SAMPLE:
        return (struct attachments){NULL, &event->sample.stack.copy.bytes};
    default:
        return (struct attachments){0};
    }
}

void event_queue_init(struct event_queue *queue)
{
    *queue = (struct event_queue){.lock = PTHREAD_MUTEX_INITIALIZER, .fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
}

void event_queue_free(struct event_queue *queue)
{
    vec_free(&queue->filling);
    vec_free(&queue->draining);
    cleanup_close(&queue->fd);
}

static void append(u8_vec *buffer, const struct raw_event *event, u64 now)
{
    struct queued queued = {.event = *event};
    struct attachments attached = attachments_of(&queued.event);
    const char *text = attached.text && *attached.text ? *attached.text : "";
    struct bytes bytes = attached.bytes ? *attached.bytes : (struct bytes){0};
    queued.event.time = now;
    queued.bytes_size = bytes.size;
    if (event->kind == RAW_SAMPLE)
        queued.registers = *event->sample.stack.registers;
    vec_append(buffer, &queued, sizeof queued);
    vec_append(buffer, text, strlen(text) + 1);
    vec_append(buffer, bytes.data, bytes.size);
}

void event_queue_add(void *context, const struct raw_event *event)
{
    struct event_queue *queue = context;
    pthread_mutex_lock(&queue->lock);
    u64 now = clock_now();
    size_t before = queue->filling.count;
    if (event->kind != RAW_SAMPLE || before < LIMIT_BYTES)
        append(&queue->filling, event, now);
    else if (!queue->dropped++)
        queue->dropped_since = now;
    if (before < WAKE_BYTES && queue->filling.count >= WAKE_BYTES)
        eventfd_write(queue->fd, 1);
    pthread_mutex_unlock(&queue->lock);
}

u64 event_queue_drain(struct event_queue *queue, const struct raw_sink *sink)
{
    eventfd_t ignored;
    eventfd_read(queue->fd, &ignored);
    pthread_mutex_lock(&queue->lock);
    u64 now = clock_now();
    if (queue->dropped)
        append(&queue->filling, &(struct raw_event){RAW_LOST, .lost = {queue->dropped_since, queue->dropped, false}},
               now);
    queue->dropped = 0;
    u8_vec full = queue->filling;
    queue->filling = queue->draining;
    queue->filling.count = 0;
    queue->draining = full;
    pthread_mutex_unlock(&queue->lock);

    for (struct cursor cursor = cursor_over((struct bytes){full.items, full.count}); cursor_left(&cursor);) {
        struct queued queued;
        cursor_copy(&cursor, &queued, sizeof queued);
        const char *text = cursor_text(&cursor);
        struct bytes bytes = cursor_bytes(&cursor, queued.bytes_size);
        struct attachments attached = attachments_of(&queued.event);
        if (attached.text && *attached.text)
            *attached.text = text;
        if (attached.bytes)
            *attached.bytes = bytes;
        if (queued.event.kind == RAW_SAMPLE)
            queued.event.sample.stack.registers = &queued.registers;
        raw_deliver(sink, &queued.event);
    }
    return now;
}
