/* An index of address ranges that may nest: symbols, compilation units, inlined calls. All zeros is an empty one. */
#pragma once

#include "base/vec.h"

struct address_span {
    u64 start, end;
    u32 value;
    u32 outer; /* One more than the index of the last span that was still open at `start`, or 0. */
};
typedef VEC(struct address_span) span_index;

static inline void spans_add(span_index *index, u64 start, u64 end, u32 value)
{
    vec_push(index, {.start = start, .end = end, .value = value});
}

/* By start. Spans that start together keep their order. */
void spans_sort(span_index *index);

/* Makes sorted spans ready for spans_find. */
void spans_link(span_index *index);

static inline void spans_finish(span_index *index)
{
    spans_sort(index);
    spans_link(index);
}

/* The last span in order that covers the address, which is the innermost; or NULL. */
const struct address_span *spans_find(const span_index *index, u64 address);
