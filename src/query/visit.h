/* selection_visit() for the hottest loops, in which the visitor is inlined. */
#pragma once

#include "query/selection.h"

struct slice_range {
    const struct slice *first, *end;
};

/* The thread's slices whose `time` is in the span. */
struct slice_range slices_in_span(const struct slices *slices, const struct span *span);

void visit_blocked_span(const struct selection *selection, const struct span *span, slice_visitor *visit,
                        void *context);

static inline __attribute__((always_inline)) void selection_visit_inline(const struct selection *selection, u32 event,
                                                                         slice_visitor *visit, void *context)
{
    enum weight_kind weight = event ? WEIGHT_CPU : selection->filter.weight;
    const bool *stacks = selection->stacks;
    u32 divisor = selection->divisor;
    vec_each (span, &selection->spans) {
        struct slice_range range = slices_in_span(&selection->analysis->weights->events[event], span);
        for (const struct slice *slice = range.first; weight != WEIGHT_BLOCKED && slice < range.end; slice++) {
            if (stacks && !stacks[slice->stack])
                continue;
            struct slice mean = *slice;
            if (divisor > 1)
                mean.weight /= divisor;
            visit(context, &mean);
        }
        if (weight != WEIGHT_CPU)
            visit_blocked_span(selection, span, visit, context);
    }
}
