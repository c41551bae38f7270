#include "query/neighbours.h"

#include "query/stacks.h"

/* How far a path from the root has come. */
enum stage {
    STAGE_ABOVE,
    STAGE_IN, /* It ends in the function's outermost call. */
    STAGE_BELOW,
};

static u32 hottest_function(const struct profile *profile, const u64 *self)
{
    u32 hottest = 0;
    for (u32 function = 1; function < profile->functions.count; function++)
        if (self[function] > self[hottest] && !(profile->functions.items[function].flags & FUNCTION_BRACKETED))
            hottest = function;
    return hottest;
}

static ranked_vec rank_weights(const u64 *weights, size_t count)
{
    ranked_vec ranked = {0};
    for (u32 id = 1; id < count; id++)
        if (weights[id])
            vec_push(&ranked, {weights[id], id});
    vec_sort(&ranked, compare_ranked);
    return ranked;
}

/* `totals` is by stack, and includes the stacks below. */
static void find_neighbours(const struct selection *selection, const struct amount *totals, struct neighbours *found)
{
    const struct profile *profile = selection->profile;
    bool no_inline = selection->filter.no_inline;
    AUTO(free) u64 *callers = NEW_ARRAY(u64, profile->functions.count);
    AUTO(free) u64 *callees = NEW_ARRAY(u64, profile->functions.count);
    AUTO(free) u8 *stages = NEW_ARRAY(u8, profile->stacks.count);
    AUTO(vec_free) u32_vec functions = {0};
    for (size_t stack = 1; stack < profile->stacks.count; stack++) {
        u32 parent = profile->stacks.items[stack].parent;
        u64 total = totals[stack].weight;
        stages[stack] = stages[parent];
        if (!total || stages[stack] == STAGE_BELOW)
            continue;
        functions.count = 0;
        frame_append_functions(profile, profile->stacks.items[stack].frame, no_inline, &functions);
        for (size_t at = 0; at < functions.count && stages[stack] != STAGE_BELOW; at++) {
            if (stages[stack] == STAGE_IN) {
                callees[functions.items[at]] += total;
                stages[stack] = STAGE_BELOW;
            } else if (functions.items[at] == found->function) {
                callers[at ? functions.items[at - 1] : stack_function(profile, parent, no_inline)] += total;
                found->total += total;
                stages[stack] = STAGE_IN;
            }
        }
    }
    found->callers = rank_weights(callers, profile->functions.count);
    found->callees = rank_weights(callees, profile->functions.count);
}

struct neighbours neighbours_of(const struct selection *selection, u32 function)
{
    const struct profile *profile = selection->profile;
    AUTO(free) struct amount *amounts = selection_by_stack(selection, 0);
    AUTO(free) u64 *self = NEW_ARRAY(u64, profile->functions.count);
    for (u32 stack = 1; stack < profile->stacks.count; stack++)
        if (amounts[stack].weight)
            self[stack_function(profile, stack, selection->filter.no_inline)] += amounts[stack].weight;
    for (size_t stack = profile->stacks.count; --stack;)
        amounts[profile->stacks.items[stack].parent].weight += amounts[stack].weight;

    struct neighbours found = {.function = function ?: hottest_function(profile, self), .whole = amounts[0].weight};
    found.self = self[found.function];
    find_neighbours(selection, amounts, &found);
    return found;
}

static bool frame_holds(const struct profile *profile, u32 frame, u32 function)
{
    frame_each_location (location, profile, frame, false)
        if (profile->locations.items[location].function == function)
            return true;
    return false;
}

ranked_vec call_sites_of(const struct selection *selection, u32 function)
{
    const struct profile *profile = selection->profile;
    AUTO(free) bool *holds = NEW_ARRAY(bool, profile->frames.count);
    for (u32 frame = 1; frame < profile->frames.count; frame++)
        holds[frame] = frame_holds(profile, frame, function);

    AUTO(free) struct amount *amounts = selection_by_stack(selection, 0);
    AUTO(free) u32 *sites = NEW_ARRAY(u32, profile->stacks.count);
    AUTO(free) u64 *times = NEW_ARRAY(u64, profile->frames.count);
    for (size_t id = 1; id < profile->stacks.count; id++) {
        const struct stack *stack = &profile->stacks.items[id];
        sites[id] = holds[stack->frame] ? stack->frame : sites[stack->parent];
        times[sites[id]] += holds[stack->frame] ? 0 : amounts[id].weight;
    }
    return rank_weights(times, profile->frames.count);
}
