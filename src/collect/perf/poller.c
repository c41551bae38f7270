#include "collect/perf/poller.h"

#include "base/clock.h"
#include "collect/procfs.h"

static bool peek(struct stream *stream)
{
    struct poller *poller = (struct poller *)stream;
    if (poller->next == poller->readings.count) {
        poller->next = poller->readings.count = 0;
        return false;
    }
    stream->time = poller->readings.items[poller->next].time;
    return true;
}

static void take(struct stream *stream)
{
    struct poller *poller = (struct poller *)stream;
    raw_deliver(poller->sink, &poller->readings.items[poller->next++]);
}

void poller_init(struct poller *poller)
{
    *poller = (struct poller){.stream = {.peek = peek, .take = take}};
}

void poller_free(struct poller *poller)
{
    map_free(&poller->threads);
    vec_free(&poller->readings);
}

void poller_observe(struct poller *poller, const struct raw_event *event)
{
    if (event->kind == RAW_TASK || event->kind == RAW_EXEC) {
        *map_at(&poller->threads, event->tid) = (struct polled_thread){event->pid, true, event->kind == RAW_EXEC};
    } else if (event->kind == RAW_EXIT) {
        map_remove(&poller->threads, event->tid);
    } else if (event->kind == RAW_SWITCH) {
        struct polled_thread *thread = map_find(&poller->threads, event->tid);
        if (thread) {
            thread->ran = true;
            thread->running = event->state == STATE_RUNNING || event->state == STATE_UNKNOWN;
        }
    }
}

void poller_poll(struct poller *poller)
{
    map_each (slot, &poller->threads) {
        struct polled_thread *thread = &slot->value;
        struct raw_event reading = {.kind = RAW_CLOCK, .pid = thread->pid, .tid = slot->key};
        if (!thread->ran || !procfs_clock(reading.pid, reading.tid, &reading.clock))
            continue;
        reading.time = clock_now();
        vec_push(&poller->readings, reading);
        thread->ran = thread->running;
    }
}
