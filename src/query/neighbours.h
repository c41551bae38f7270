/* One function's callers and callees: the first level of its two call trees, without the cost of building them. */
#pragma once

#include "query/cells.h"
#include "query/selection.h"

struct neighbours {
    u32 function;
    u64 self, total, whole;
    ranked_vec callers, callees; /* Functions, from the heaviest. In recursion, those of the outermost call. */
};

/* Function 0 stands for the one with the most self time, and stays 0 if no real function has any. */
struct neighbours neighbours_of(const struct selection *selection, u32 function);

static inline void cleanup_neighbours_release(struct neighbours *neighbours)
{
    vec_free(&neighbours->callers);
    vec_free(&neighbours->callees);
}

/*
 * The frames that hold the function, inlined or not, with the time of the stacks that go on from them, heaviest first.
 * In recursion a stack counts at its innermost such frame, and not at all if it ends in one. The caller frees it.
 */
ranked_vec call_sites_of(const struct selection *selection, u32 function);
