/* The writer's side of `struct ring`. */
#pragma once

#include "collect/bpf/kernel.h"

#include "collect/bpf/records.h"

/* Wakes spent, and carries the few records that come from where a writer can be preempted. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 20);
} doorbell SEC(".maps");

static __always_inline u64 ring_room(const struct ring *ring, u64 size)
{
    return size - (ring->head - *(const volatile u64 *)&ring->tail);
}

static __always_inline void *ring_start(struct ring *ring, u64 size, enum record_kind kind, u64 time,
                                        struct task_id task)
{
    struct record *record = (void *)(ring->data + (ring->head & (size - 1)));
    *record = (struct record){.kind = kind, .time = time, .task = task};
    return record;
}

static __always_inline void ring_commit(struct ring *ring, u64 size, struct record *record, u64 record_size)
{
    record->size = (record_size + 7) & ~7;
    u64 head = ring_after(ring->head, record->size, size);
#ifdef __TARGET_ARCH_arm64
    __sync_lock_test_and_set(&ring->head, head); /* For its barrier. */
#else
    barrier();
    ring->head = head;
#endif
    if (!ring->rung && ring_room(ring, size) < size - size / 8) {
        struct record nothing = {0};
        ring->rung = !bpf_ringbuf_output(&doorbell, &nothing, sizeof nothing, BPF_RB_FORCE_WAKEUP);
    }
}

/* Starts a record with room for SMALL_RECORD_BYTES, or counts it as dropped and returns NULL. */
static __always_inline void *ring_reserve(struct ring *ring, u64 size, enum record_kind kind, u64 time,
                                          struct task_id task)
{
    if (ring_room(ring, size) < 2 * SMALL_RECORD_BYTES) {
        if (!ring->dropped++)
            ring->dropped_since = time;
        return NULL;
    }
    if (ring->dropped) {
        struct dropped_record *record = ring_start(ring, size, RECORD_DROPPED, time, task);
        record->since = ring->dropped_since;
        record->count = ring->dropped;
        ring->dropped = 0;
        ring_commit(ring, size, &record->header, sizeof *record);
    }
    return ring_start(ring, size, kind, time, task);
}
