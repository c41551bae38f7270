#include "collect/stream.h"

static bool is_ready(struct stream *stream, u64 until)
{
    return stream->peek(stream) && stream->time < until;
}

static void sift_down(stream_vec *heap, size_t at)
{
    for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
        struct stream **items = heap->items;
        child += child + 1 < heap->count && items[child + 1]->time < items[child]->time;
        if (items[at]->time <= items[child]->time)
            return;
        struct stream *swapped = items[at];
        items[at] = items[child];
        items[child] = swapped;
    }
}

void streams_merge(const stream_vec *streams, u64 until)
{
    AUTO(vec_free) stream_vec heap = {0};
    vec_each (stream, streams)
        if (is_ready(*stream, until))
            vec_push(&heap, *stream);
    for (size_t at = heap.count / 2; at-- > 0;)
        sift_down(&heap, at);
    while (heap.count) {
        heap.items[0]->take(heap.items[0]);
        if (!is_ready(heap.items[0], until))
            heap.items[0] = heap.items[--heap.count];
        sift_down(&heap, 0);
    }
}
