#include "formats/export.h"

const char *export_event_name(const struct selection *selection, u32 event)
{
    static const char *const weights[] = {[WEIGHT_CPU] = "cpu", [WEIGHT_BLOCKED] = "blocked", [WEIGHT_WALL] = "wall"};
    const struct profile *profile = selection->profile;
    return event ? profile_text(profile, profile->events.items[event].name) : weights[selection->filter.weight];
}

const char *export_title(const struct profile *profile)
{
    const char *program = profile_text(profile, profile->runs.items[1].program);
    return *program ? program : "spent";
}

char *export_process_name(const struct profile *profile, u32 process)
{
    const struct process *row = &profile->processes.items[process];
    const struct run *run = &profile->runs.items[row->run];
    const char *name = row->name ? profile_text(profile, row->name) : ROW_UNKNOWN;
    if (run->flags & RUN_RANKED)
        return text_format("%s (rank %u)", name, run->rank);
    return profile->runs.count > 2 ? text_format("%s (run %u)", name, row->run) : text_copy(name);
}

bool export_keeps_marker(const struct selection *selection, const struct marker *marker)
{
    return (!marker->thread || selection->threads[marker->thread]) && marker->start < selection->to &&
           marker->start + marker->duration >= selection->from;
}

const char *export_marker_name(const struct profile *profile, const struct marker *marker)
{
    static const char *const kinds[] = {[MARKER_USER] = "mark",
                                        [MARKER_TASK] = "task",
                                        [MARKER_FRAME] = "frame",
                                        [MARKER_PAUSED] = "paused",
                                        [MARKER_LOST] = ROW_LOST};
    return marker->name ? profile_text(profile, marker->name) : kinds[marker->kind];
}

struct thread_slices {
    thread_visitor *visit;
    void *context;
    bool is_time, in_order;
    VEC(struct slice) slices;
};

static int by_time(const void *a, const void *b)
{
    return COMPARE(((const struct slice *)a)->time, ((const struct slice *)b)->time);
}

static void deliver_slices(struct thread_slices *gathered)
{
    if (!gathered->in_order)
        vec_sort(&gathered->slices, by_time);
    if (gathered->slices.count)
        gathered->visit(gathered->context, gathered->slices.items->thread, gathered->slices.items,
                        gathered->slices.count);
    gathered->slices.count = 0;
    gathered->in_order = true;
}

static void gather_slice(void *context, const struct slice *slice)
{
    struct thread_slices *gathered = context;
    if (gathered->slices.count && gathered->slices.items->thread != slice->thread)
        deliver_slices(gathered);
    struct slice copy = *slice;
    if (gathered->is_time && !(slice->flags & SLICE_BLOCKED))
        copy.time = excess(slice->time, slice->weight);
    if (gathered->slices.count && copy.time < vec_last(&gathered->slices)->time)
        gathered->in_order = false;
    if (copy.weight)
        vec_push(&gathered->slices, copy);
}

void export_each_thread(const struct selection *selection, u32 event, thread_visitor *visit, void *context)
{
    struct thread_slices gathered = {visit, context, .is_time = !event, .in_order = true};
    selection_visit(selection, event, gather_slice, &gathered);
    deliver_slices(&gathered);
    vec_free(&gathered.slices);
}

struct thread_sums {
    thread_sum_visitor *visit;
    void *context;
    struct amount *amounts;
    u32 thread;
    u32_vec stacks;
};

static void deliver_sums(struct thread_sums *sums)
{
    if (sums->stacks.count)
        sums->visit(sums->context, sums->thread, &sums->stacks, sums->amounts);
    vec_each (stack, &sums->stacks)
        sums->amounts[*stack] = (struct amount){0};
    sums->stacks.count = 0;
}

static void add_slice(void *context, const struct slice *slice)
{
    struct thread_sums *sums = context;
    if (slice->thread != sums->thread)
        deliver_sums(sums);
    sums->thread = slice->thread;
    struct amount *amount = &sums->amounts[slice->stack];
    if (!amount->weight && !amount->samples && (slice->weight || slice->samples))
        vec_push(&sums->stacks, slice->stack);
    amount->weight += slice->weight;
    amount->samples += slice->samples;
}

void export_each_thread_sum(const struct selection *selection, u32 event, thread_sum_visitor *visit, void *context)
{
    AUTO(free) struct amount *amounts = NEW_ARRAY(struct amount, selection->profile->stacks.count);
    struct thread_sums sums = {visit, context, .amounts = amounts};
    selection_visit(selection, event, add_slice, &sums);
    deliver_sums(&sums);
    vec_free(&sums.stacks);
}
