#include "collect/perf/ring.h"

#include <sys/epoll.h>
#include <sys/mman.h>

#include "collect/perf/event.h"

enum {
    SMALL_RECORD_ROOM = 256 /* For a mapping with a path of the usual length. */
};

static bool peek(struct stream *stream)
{
    struct perf_ring *ring = (struct perf_ring *)stream;
    if (ring->peeked.size)
        return true;
    u64 tail = ring->control->data_tail, head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    if (tail == head)
        return false;
    u64 offset = tail & (ring->size - 1);
    struct bytes bytes = {ring->data + offset, ((const struct perf_event_header *)(ring->data + offset))->size};
    if (ring->size - (head - tail) <= max_u64(bytes.size, SMALL_RECORD_ROOM))
        ring->full_at = head;
    if (offset + bytes.size > ring->size) {
        size_t first = ring->size - offset;
        ring->unwrapped.count = 0;
        u8 *whole = (u8 *)vec_extend(&ring->unwrapped, bytes.size / sizeof(u64));
        memcpy(whole, bytes.data, first);
        memcpy(whole + first, ring->data, bytes.size - first);
        bytes.data = whole;
    }
    if (!perf_record_parse(&ring->layout, ARCH_NATIVE, bytes, &ring->record))
        ring->record = (struct perf_record){0};
    ring->record.raw.cpu = ring->cpu;
    ring->peeked = bytes;
    stream->time = ring->record.raw.time;
    return true;
}

static void take(struct stream *stream)
{
    struct perf_ring *ring = (struct perf_ring *)stream;
    if (ring->record.type == PERF_RECORD_LOST)
        ring->record.raw.lost.since = ring->last_time;
    ring->handle(ring->context, ring, &ring->record);
    ring->last_time = stream->time;
    __atomic_store_n(&ring->control->data_tail, ring->control->data_tail + ring->peeked.size, __ATOMIC_RELEASE);
    ring->peeked.size = 0;
}

void perf_ring_report_overflow(struct perf_ring *ring, u64 now)
{
    if (!ring->full_at || ring->full_at != ring->control->data_tail || peek(&ring->stream))
        return;
    struct perf_record record = {.type = PERF_RECORD_LOST, .is_raw = true};
    record.raw = (struct raw_event){RAW_LOST, now, .cpu = ring->cpu, .lost = {ring->last_time, .records = 1}};
    ring->handle(ring->context, ring, &record);
    ring->last_time = now;
    ring->full_at = 0;
}

struct error *perf_ring_open(struct perf_ring *ring, size_t size, u32 watermark, int epoll_fd)
{
    /* The owner watches spent itself and is never enabled, so the buffer outlives every task that writes to it. */
    struct perf_event_attr owner = perf_dummy_attr();
    owner.disabled = owner.watermark = true;
    owner.wakeup_watermark = watermark;
    AUTO(close) int fd = -1;
    TRY(perf_open(&owner, (struct perf_target){.cpu = ring->cpu}, -1, &fd));
    size_t page = (size_t)getpagesize();
    void *memory = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return error_advise(error_errno("cannot lock %zu KB for a perf buffer", size >> 10),
                            "raise `ulimit -l` or kernel.perf_event_mlock_kb, or end another recording");
    ring->stream = (struct stream){.peek = peek, .take = take};
    ring->control = memory;
    ring->data = (const u8 *)memory + page;
    ring->size = size;
    ring->fd = fd;
    fd = -1;
    if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, ring->fd, &(struct epoll_event){.events = EPOLLIN}) < 0)
        return error_errno("cannot wait on a perf buffer");
    return NULL;
}

void perf_ring_close(struct perf_ring *ring)
{
    if (!ring->control)
        return;
    munmap(ring->control, (size_t)getpagesize() + ring->size);
    close(ring->fd);
    vec_free(&ring->unwrapped);
    ring->control = NULL;
}

void perf_acknowledge(int epoll_fd)
{
    /* Polling a ring clears its flag. */
    struct epoll_event ready[256];
    epoll_wait(epoll_fd, ready, COUNT_OF(ready), 0);
}
