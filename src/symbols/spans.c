#include "symbols/spans.h"

/* A radix sort: a large library has a million symbols, and the first name waits for this. */
void spans_sort(span_index *index)
{
    u64 differing = 0;
    bool sorted = true;
    for (size_t i = 1; i < index->count; i++) {
        differing |= index->items[i].start ^ index->items[0].start;
        sorted &= index->items[i - 1].start <= index->items[i].start;
    }
    if (sorted)
        return;
    AUTO(vec_free) span_index spare = {0};
    vec_extend(&spare, index->count);
    for (unsigned shift = 0; shift < 64; shift += 8) {
        if (!(u8)(differing >> shift))
            continue;
        size_t next[257] = {0};
        vec_each (span, index)
            next[(u8)(span->start >> shift) + 1]++;
        for (size_t digit = 1; digit < 256; digit++)
            next[digit] += next[digit - 1];
        vec_each (span, index)
            spare.items[next[(u8)(span->start >> shift)]++] = *span;
        span_index emptied = *index;
        *index = spare;
        spare = emptied;
    }
}

/* Follows the links outwards from the span numbered `number`, counted from 1, to one that ends after the address. */
static u32 still_open(const span_index *index, u32 number, u64 address)
{
    while (number && index->items[number - 1].end <= address)
        number = index->items[number - 1].outer;
    return number;
}

void spans_link(span_index *index)
{
    for (u32 i = 0; i < index->count; i++)
        index->items[i].outer = still_open(index, i, index->items[i].start);
}

const struct address_span *spans_find(const span_index *index, u64 address)
{
    u32 number = still_open(index, (u32)vec_partition(index, span, span->start <= address), address);
    return number ? &index->items[number - 1] : NULL;
}
