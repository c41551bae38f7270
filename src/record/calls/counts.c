#include "record/calls/counts.h"

/* An edge or a timing of the block. */
struct counter {
    u32 number;
    u32 callee, site; /* Frames; 0 until the first call is seen. */
    u32 row;          /* One more than its index, for an edge. 0 until the area's present thread has one. */
};

struct counter_list {
    VEC(struct counter) counters;
    u32 latest;
};

struct area {
    struct counter_list edges, timings;
};

struct duration_key {
    u32 timing, bucket;
};

struct call_counts {
    VEC(struct area) areas;
    MAP(struct duration_key, u32) duration_rows; /* One more than the index. */
    size_t edge_count, timing_count;
};

/* One reading of one area. */
struct reading {
    struct call_counts *counts;
    const struct count_context *context;
    struct profile *profile;
    struct writer *writer;
    struct shared_calls *shared;
    u32 process, thread;
    bool ended;
};

struct call_counts *call_counts_new(void)
{
    return NEW(struct call_counts);
}

void call_counts_free(struct call_counts *counts)
{
    vec_each (area, &counts->areas) {
        vec_free(&area->edges.counters);
        vec_free(&area->timings.counters);
    }
    vec_free(&counts->areas);
    map_free(&counts->duration_rows);
    free(counts);
}

/* Follows a list back to what is already known. `links` is the first item's `previous`, and `total` bounds the work. */
static void adopt(struct counter_list *list, u32 latest, const u32 *links, size_t stride, u32 limit, size_t *total)
{
    for (u32 number = latest, bound = limit; number > list->latest && number < bound && *total < limit; ++*total) {
        vec_push(&list->counters, {.number = number});
        bound = number;
        number = SHARED_READ(*(const u32 *)((const u8 *)links + number * stride));
    }
    list->latest = (u32)max_u64(list->latest, latest);
}

/* The `basic` source looks at mappings only when it samples, so a brief program's own plans may have to say. */
static u32 site_frame(const struct reading *reading, u64 time, u64 address)
{
    const struct count_context *context = reading->context;
    const struct shared_code *code = &reading->shared->code;
    u64 elf_address;
    if (!recorder_binary(context->recorder, reading->process, time, address, &elf_address)) {
        for (u64 i = min_u64(SHARED_READ(code->placement_count), PLACEMENT_LIMIT); i-- > 0;) {
            struct placement placement = code->placements[i];
            const struct call_target *target = call_targets_find(context->targets, placement.plan);
            if (target && address >= placement.text_start && address < placement.text_end)
                return profile_frame(reading->profile,
                                     naming_module(recorder_recording(context->recorder)->naming, target->binary),
                                     address - placement.bias);
        }
    }
    return recorder_frame(context->recorder, reading->process, time, address);
}

static bool place_edge(const struct reading *reading, struct counter *counter, struct shared_edge *edge)
{
    u64 time = SHARED_READ(edge->time);
    if (time > reading->context->known && !reading->ended)
        return false;
    counter->callee = call_targets_frame(reading->context->targets, SHARED_READ(edge->function));
    if (counter->callee)
        counter->site = site_frame(reading, time, SHARED_READ(edge->site) - 1);
    return counter->callee;
}

static void read_edge(const struct reading *reading, struct counter *counter)
{
    struct shared_edge *edge = &reading->shared->edges[counter->number];
    u64 calls = SHARED_READ(edge->calls);
    __auto_type rows = &reading->profile->calls.edges;
    if (calls && (counter->callee || place_edge(reading, counter, edge))) {
        if (!counter->row)
            counter->row = (u32)vec_push(rows, {calls, reading->thread, counter->site, counter->callee}) + 1;
        if (rows->items[counter->row - 1].calls != calls) {
            rows->items[counter->row - 1].calls = calls;
            writer_touch(reading->writer, rows, counter->row - 1);
        }
    }
    if (reading->ended && calls)
        SHARED_WRITE(edge->calls, 0);
}

static u64 nanoseconds(const struct reading *reading, double ticks)
{
    double ns = ticks * reading->context->ns_per_tick + 0.5;
    return ns < 0 ? 0 : ns < 0x1p62 ? (u64)ns : UINT64_C(1) << 62;
}

static void read_buckets(const struct reading *reading, u32 timing_row, struct shared_timing *timing)
{
    __auto_type rows = &reading->profile->calls.durations;
    for (u32 bucket = 0; bucket < BUCKET_COUNT; bucket++) {
        u32 calls = SHARED_READ(timing->buckets[bucket]);
        if (!calls)
            continue;
        u32 *row = map_at(&reading->counts->duration_rows, {timing_row, bucket});
        if (!*row)
            *row = (u32)vec_push(rows, {nanoseconds(reading, (double)bucket_middle(bucket)), 0, timing_row}) + 1;
        u32 more = calls - (u32)rows->items[*row - 1].calls;
        rows->items[*row - 1].calls += more;
        if (more)
            writer_touch(reading->writer, rows, *row - 1);
        if (reading->ended) {
            map_remove(&reading->counts->duration_rows, {timing_row, bucket});
            SHARED_WRITE(timing->buckets[bucket], 0);
        }
    }
}

static void read_timing(const struct reading *reading, struct counter *counter)
{
    struct shared_timing *timing = &reading->shared->timings[counter->number];
    u64 calls = SHARED_READ(timing->calls);
    __auto_type rows = &reading->profile->calls.timings;
    if (!calls || (counter->row && rows->items[counter->row].calls == calls && !reading->ended))
        return;
    if (!counter->callee)
        counter->callee = call_targets_frame(reading->context->targets, SHARED_READ(timing->function));
    if (!counter->callee)
        return;
    if (!counter->row)
        counter->row = (u32)vec_push(rows, {.thread = reading->thread, .callee = counter->callee});

    struct call_timing *row = &rows->items[counter->row];
    row->calls = calls;
    row->total_ns = nanoseconds(reading, (double)SHARED_READ(timing->total) / (1 << TICK_FRACTION_BITS));
    row->min_ns = nanoseconds(reading, (double)~SHARED_READ(timing->inverse_shortest));
    row->max_ns = nanoseconds(reading, (double)SHARED_READ(timing->longest));
    writer_touch(reading->writer, rows, counter->row);
    read_buckets(reading, counter->row, timing);
    if (reading->ended)
        memset(timing, 0, offsetof(struct shared_timing, function));
}

static void read_list(const struct reading *reading, struct counter_list *list,
                      void (*read)(const struct reading *reading, struct counter *counter))
{
    vec_each (counter, &list->counters) {
        read(reading, counter);
        if (reading->ended)
            counter->row = 0;
    }
}

void call_counts_read(struct call_counts *counts, const struct count_context *context, struct agent_process *process,
                      u32 area, u32 thread, bool ended)
{
    struct recording *recording = recorder_recording(context->recorder);
    struct shared_calls *shared = agent_process_area(process->header);
    struct shared_call_thread *lists = agent_thread_area(process->header, &context->layout, area);
    struct reading reading = {counts, context, recording->profile, recording->writer, shared, process->process,
                              thread, ended};
    if (area >= counts->areas.count)
        vec_resize(&counts->areas, area + 1);
    struct area *known = &counts->areas.items[area];

    adopt(&known->edges, SHARED_READ(lists->latest_edge), &shared->edges->previous, sizeof(struct shared_edge),
          EDGE_LIMIT, &counts->edge_count);
    read_list(&reading, &known->edges, read_edge);
    if (!context->timed)
        return;
    adopt(&known->timings, SHARED_READ(lists->latest_timing), &shared->timings->previous, sizeof(struct shared_timing),
          TIMING_LIMIT, &counts->timing_count);
    read_list(&reading, &known->timings, read_timing);
}
