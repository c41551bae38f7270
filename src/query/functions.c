#include "query/functions.h"

#include <math.h>

#include "profile/shares.h"
#include "query/stacks.h"
#include "query/statistics.h"
#include "query/visit.h"

struct stack_node {
    u64 total;
    u32 first_child, next_sibling;
};

/* Links only the stacks that have weight in or under them. */
static struct stack_node *link_stacks(const struct profile *profile, const struct amount *by_stack)
{
    struct stack_node *nodes = NEW_ARRAY(struct stack_node, profile->stacks.count);
    advise_huge_pages(nodes, profile->stacks.count * sizeof *nodes);
    for (size_t stack = profile->stacks.count; --stack;) {
        nodes[stack].total += by_stack[stack].weight;
        if (!nodes[stack].total)
            continue;
        struct stack_node *parent = &nodes[profile->stacks.items[stack].parent];
        parent->total += nodes[stack].total;
        nodes[stack].next_sibling = parent->first_child;
        parent->first_child = (u32)stack;
    }
    return nodes;
}

/* Walks the stack tree, and credits a subtree to a function only where that is not already on the way down to it. */
static void add_totals(const struct selection *selection, const struct stack_node *nodes,
                       struct function_amount *amounts)
{
    const struct profile *profile = selection->profile;
    bool no_inline = selection->filter.no_inline;
    AUTO(free) u32 *entered = NEW_ARRAY(u32, profile->functions.count);
    for (u32 stack = nodes[0].first_child; stack;) {
        frame_each_location (location, profile, profile->stacks.items[stack].frame, no_inline) {
            u32 function = profile->locations.items[location].function;
            if (!entered[function]++)
                amounts[function].total += nodes[stack].total;
        }
        u32 next = nodes[stack].first_child;
        for (; !next && stack; stack = profile->stacks.items[stack].parent) {
            frame_each_location (location, profile, profile->stacks.items[stack].frame, no_inline)
                entered[profile->locations.items[location].function]--;
            next = nodes[stack].next_sibling;
        }
        stack = next;
    }
}

struct function_amount *stacks_by_function(const struct selection *selection, const struct amount *by_stack)
{
    const struct profile *profile = selection->profile;
    struct function_amount *amounts = NEW_ARRAY(struct function_amount, profile->functions.count);
    u64 samples = 0;
    for (u32 stack = 1; stack < profile->stacks.count; stack++) {
        if (!by_stack[stack].weight && !by_stack[stack].samples)
            continue;
        struct function_amount *amount = &amounts[stack_function(profile, stack, selection->filter.no_inline)];
        amount->self += by_stack[stack].weight;
        amount->samples += by_stack[stack].samples;
        samples += by_stack[stack].samples;
    }
    AUTO(free) struct stack_node *nodes = link_stacks(profile, by_stack);
    add_totals(selection, nodes, amounts);
    amounts[0] = (struct function_amount){nodes[0].total, nodes[0].total, samples};
    return amounts;
}

struct function_amount *selection_by_function(const struct selection *selection, u32 event)
{
    AUTO(free) struct amount *by_stack = selection_by_stack(selection, event);
    return stacks_by_function(selection, by_stack);
}

/* All that one slice adds to lies in two cache lines: this, and its function's sums. */
struct stack_sums {
    u64 weight;
    u32 samples, function;
};

struct function_sums {
    u64 by_utilisation[UTILISATION_COUNT];
    double elapsed, squares;
};

struct sums {
    struct stack_sums *stacks;
    struct function_sums *functions;
    u64 *blocked; /* By stack, if there can be any. */
};

static inline void add_slice(void *context, const struct slice *slice)
{
    const struct sums *sums = context;
    struct stack_sums *stack = &sums->stacks[slice->stack];
    stack->weight += slice->weight;
    stack->samples += slice->samples;
    if (slice->flags & SLICE_BLOCKED) {
        sums->blocked[slice->stack] += slice->weight;
        return;
    }
    struct function_sums *function = &sums->functions[stack->function];
    double weight = (double)(i64)slice->weight;
    function->by_utilisation[slice_utilisation(slice)] += slice->weight;
    function->elapsed += weight / slice_running(slice);
    function->squares += weight * weight;
}

static struct function_sums *add_up(const struct selection *selection, struct function_times *times)
{
    const struct profile *profile = selection->profile;
    size_t count = profile->stacks.count;
    AUTO(free) struct stack_sums *stacks = NEW_ARRAY(struct stack_sums, count);
    AUTO(free) u64 *blocked = NEW_ARRAY(u64, selection->filter.weight == WEIGHT_CPU ? 0 : count);
    times->by_stack = NEW_ARRAY(struct amount, count);
    advise_huge_pages(stacks, count * sizeof *stacks);
    advise_huge_pages(times->by_stack, count * sizeof *times->by_stack);
    for (u32 stack = 1; stack < count; stack++)
        stacks[stack].function = stack_function(profile, stack, selection->filter.no_inline);
    struct sums sums = {stacks, NEW_ARRAY(struct function_sums, profile->functions.count), blocked};
    selection_visit_inline(selection, 0, add_slice, &sums);

    for (u32 stack = 1; stack < count; stack++) {
        times->by_stack[stack] = (struct amount){stacks[stack].weight, stacks[stack].samples};
        u64 cpu = stacks[stack].weight - (selection->filter.weight == WEIGHT_CPU ? 0 : blocked[stack]);
        if (cpu)
            times->details[stacks[stack].function].by_effort[selection->analysis->stack_efforts[stack]] += cpu;
    }
    return sums.functions;
}

/* Samples estimate how the time in which anything ran divides, but how much there was of it is known exactly. */
static void set_elapsed(const struct selection *selection, struct function_times *times,
                        const struct function_sums *sums)
{
    size_t count = selection->profile->functions.count;
    struct divider divider = {0};
    for (size_t function = 1; function < count; function++)
        divider.shares += whole_number(sums[function].elapsed);
    bool whole = selection_has_every_task(selection) && selection->filter.weight != WEIGHT_BLOCKED;
    divider.total = whole && divider.shares ? times->load.elapsed - times->load.by_running.items[0] : divider.shares;
    for (size_t function = 1; function < count; function++)
        times->details[function].elapsed = divider_next(&divider, whole_number(sums[function].elapsed));
    times->details[0].elapsed = whole ? times->load.elapsed : divider.total;
    times->details[selection->analysis->all_blocked].elapsed = times->details[0].elapsed - divider.total;
}

/* What was counted, whatever part of it the filters keep. */
static double counted_time(const struct selection *selection)
{
    double time = 0;
    for (u32 thread = 1; thread < selection->profile->threads.count; thread++)
        time += selection->threads[thread] ? (double)selection->analysis->weights->times[thread].running : 0;
    return time / selection->divisor;
}

/* What one of the function's samples is worth. A few heavy ones are less certain than their number says. */
static double sample_unit(const struct selection *selection, u32 function, const struct function_amount *amount,
                          double squares)
{
    const char *name = function_name(selection->profile, function);
    if (*name == '[' && (strcmp(name, ROW_UNSAMPLED) == 0 || strcmp(name, ROW_ALL_BLOCKED) == 0))
        return 0;
    if (!amount->samples || !amount->self)
        return (double)selection->analysis->period / selection->divisor;
    return fmax((double)amount->self / (double)amount->samples, squares / (double)amount->self);
}

static void set_sampling_errors(const struct selection *selection, struct function_times *times,
                                const struct function_sums *sums)
{
    double whole = counted_time(selection);
    for (u32 function = 1; function < selection->profile->functions.count; function++) {
        const struct function_amount *amount = &times->amounts[function];
        if (!amount->total)
            continue;
        double unit = sample_unit(selection, function, amount, sums[function].squares);
        struct interval interval = sampling_interval((double)amount->self, whole, unit);
        times->details[function].low = min_u64(whole_number(interval.low), amount->self);
        times->details[function].high = max_u64(whole_number(interval.high), amount->self);
        times->details[function].error = sqrt(unit * (double)amount->self);
    }
}

static void widen_by_repeats(const struct selection *selection, struct function_times *times)
{
    size_t count = selection->profile->functions.count;
    AUTO(free) struct moments *moments = NEW_ARRAY(struct moments, count);
    for (u32 repeat = 0; repeat < selection->divisor; repeat++) {
        AUTO(selection_free) struct selection *run = selection_of_repeat(selection, repeat);
        AUTO(free) struct function_amount *amounts = selection_by_function(run, 0);
        for (size_t function = 1; function < count; function++)
            moments_add(&moments[function], (double)amounts[function].self);
    }
    double limit = student_limit(0.05, selection->divisor - 1);
    for (size_t function = 1; function < count; function++) {
        struct function_detail *detail = &times->details[function];
        double radius = limit * sqrt(moments_variance(&moments[function]) / selection->divisor);
        detail->low = min_u64(detail->low, excess(times->amounts[function].self, whole_number(radius)));
        detail->high = max_u64(detail->high, times->amounts[function].self + whole_number(radius));
        detail->error = fmax(detail->error, radius / Z_95);
    }
}

struct function_times function_times_of(const struct selection *selection)
{
    size_t count = selection->profile->functions.count;
    struct function_times times = {
        .details = NEW_ARRAY(struct function_detail, count),
        .load = load_histogram_of(selection->analysis, selection->from, selection->to),
    };
    AUTO(free) struct function_sums *sums = add_up(selection, &times);
    times.amounts = stacks_by_function(selection, times.by_stack);
    for (size_t function = 1; function < count; function++) {
        struct function_detail *detail = &times.details[function];
        for (size_t class = 0; class < UTILISATION_COUNT; class ++)
            times.details[0].by_utilisation[class] += detail->by_utilisation[class] =
                sums[function].by_utilisation[class];
        for (size_t effort = 0; effort < EFFORT_COUNT; effort++)
            times.details[0].by_effort[effort] += detail->by_effort[effort];
    }
    set_elapsed(selection, &times, sums);
    set_sampling_errors(selection, &times, sums);
    if (selection->divisor > 1)
        widen_by_repeats(selection, &times);
    return times;
}

void function_times_release(struct function_times *times)
{
    free(times->by_stack);
    free(times->amounts);
    free(times->details);
    vec_free(&times->load.by_running);
}

bool function_times_differ(const struct function_times *times, u32 a, u32 b)
{
    double gap = fabs((double)times->amounts[a].self - (double)times->amounts[b].self);
    return gap > Z_95 * hypot(times->details[a].error, times->details[b].error);
}

bool function_is_probes(const struct profile *profile, u32 function)
{
    return profile->functions.items[function].flags & FUNCTION_BRACKETED &&
           strcmp(function_name(profile, function), ROW_PROBES) == 0;
}

u64 probes_time(const struct profile *profile, const struct function_amount *amounts)
{
    for (u32 function = 1; function < profile->functions.count; function++)
        if (function_is_probes(profile, function) && amounts[function].self < amounts[0].self)
            return amounts[function].self;
    return 0;
}
