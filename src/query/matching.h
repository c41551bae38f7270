/* Finds a function of one build in another. */
#pragma once

#include "query/analysis.h"
#include "query/comparison.h"

/* Functions with the same name and qualifier are the same. */
struct match {
    const char *name, *qualifier;
};

struct matching {
    struct match *functions[SIDES]; /* By function. */
    struct strings strings;
};

struct matching matching_of(const struct profile *before, const struct profile *after);
void matching_release(struct matching *matching);

static inline void cleanup_matching_release(struct matching *matching)
{
    matching_release(matching);
}
