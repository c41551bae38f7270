#include "profile/weights.h"

#include <sys/mman.h>

#include "profile/masked.h"
#include "profile/weighing.h"

void advise_huge_pages(void *array, size_t size)
{
    size_t offset = (uintptr_t)array % (size_t)getpagesize();
    if (size >= 4 << 20)
        (void)madvise((u8 *)array - offset, size + offset, MADV_HUGEPAGE);
}

/* A counting sort of a table's row numbers. `key` is an expression in the pointer `row`. */
#define GROUP(table, key_count, key)                                                                 \
    ({                                                                                               \
        struct grouping made = {NEW_ARRAY(u32, (table)->count), NEW_ARRAY(size_t, (key_count) + 2)}; \
        vec_each (row, table)                                                                        \
            made.starts[(key) + 2]++;                                                                \
        for (size_t at = 2; at < (key_count) + 2; at++)                                              \
            made.starts[at] += made.starts[at - 1];                                                  \
        vec_each (row, table)                                                                        \
            made.rows[made.starts[(key) + 1]++] = (u32)(row - (table)->items);                       \
        made;                                                                                        \
    })

static void group_rows(struct weighing *weighing)
{
    const struct profile *profile = weighing->profile;
    size_t threads = profile->threads.count, series = threads * weighing->weights->event_count;
    weighing->samples = GROUP(&profile->samples, series, row->event * threads + row->thread);
    weighing->counts = GROUP(&profile->counts, series, row->event * threads + row->thread);
    weighing->clocks = GROUP(&profile->clocks, threads, (size_t)row->thread);
    weighing->switches = GROUP(&profile->switches, threads, (size_t)row->thread);
    weighing->waits = GROUP(&profile->waits, threads, (size_t)row->thread);
}

static int compare_stretches(const void *a, const void *b)
{
    return COMPARE(((const struct stretch *)a)->start, ((const struct stretch *)b)->start);
}

static void find_gaps(struct weighing *weighing)
{
    const struct profile *profile = weighing->profile;
    weighing->gaps = NEW_ARRAY(stretch_vec, profile->runs.count);
    vec_each (marker, &profile->markers)
        if (marker->kind == MARKER_LOST)
            vec_push(&weighing->gaps[marker->run], {marker->start, saturating_add(marker->start, marker->duration)});
    for (stretch_vec *gaps = weighing->gaps; gaps < weighing->gaps + profile->runs.count; gaps++) {
        vec_sort(gaps, compare_stretches);
        size_t kept = 0;
        vec_each (gap, gaps) {
            if (kept && gap->start <= gaps->items[kept - 1].end)
                gaps->items[kept - 1].end = max_u64(gaps->items[kept - 1].end, gap->end);
            else
                gaps->items[kept++] = *gap;
        }
        gaps->count = kept;
    }
}

/* Merged files may number their repeats with holes. Queries want them counted from 0. */
static u32 number_repeats(struct profile *profile)
{
    AUTO(map_free) MAP(u32, u32) numbers = {0};
    for (size_t run = 1; run < profile->runs.count; run++) {
        u32 *number = map_at(&numbers, profile->runs.items[run].repeat);
        if (!*number)
            *number = (u32)numbers.count;
        profile->runs.items[run].repeat = *number - 1;
    }
    return numbers.count ? (u32)numbers.count : 1;
}

static u32 bracketed_stack(struct profile *profile, const char *name)
{
    return profile_stack(profile, 0, profile_bracketed_frame(profile, name));
}

static void weighing_release(struct weighing *weighing)
{
    struct grouping *groupings[] = {&weighing->samples, &weighing->counts, &weighing->clocks, &weighing->switches,
                                    &weighing->waits};
    for (size_t at = 0; at < COUNT_OF(groupings); at++) {
        free(groupings[at]->rows);
        free(groupings[at]->starts);
    }
    for (size_t run = 0; run < weighing->profile->runs.count; run++)
        vec_free(&weighing->gaps[run]);
    free(weighing->gaps);
    vec_each (pool, &weighing->pools)
        vec_free(&pool->rows);
    vec_free(&weighing->pools);
    free(weighing->thread_pools);
}

struct weights *weights_new(struct profile *profile)
{
    profile_charge_masked_time(profile);

    struct weights *weights = NEW(struct weights);
    weights->event_count = profile->events.count;
    weights->events = NEW_ARRAY(struct slices, weights->event_count);
    weights->times = NEW_ARRAY(struct thread_times, profile->threads.count);
    weights->repeats = number_repeats(profile);

    struct weighing weighing = {.profile = profile, .weights = weights};
    weighing.unsampled = bracketed_stack(profile, ROW_UNSAMPLED);
    weighing.kernel = bracketed_stack(profile, ROW_KERNEL);
    weighing.lost = bracketed_stack(profile, ROW_LOST);
    weighing.idle = bracketed_stack(profile, ROW_IDLE);
    group_rows(&weighing);
    find_gaps(&weighing);

    weigh_states(&weighing);
    vec_free(&profile->switches);
    pool_brief_threads(&weighing);
    for (u32 event = 0; event < weights->event_count; event++)
        weigh_event(&weighing, event);
    vec_free(&profile->samples);
    weigh_thread_times(&weighing);
    weigh_blocked_time(&weighing);
    weighing_release(&weighing);
    return weights;
}

static void slices_free(struct slices *slices)
{
    free(slices->items);
    free(slices->starts);
}

void weights_free(struct weights *weights)
{
    for (size_t event = 0; event < weights->event_count; event++)
        slices_free(&weights->events[event]);
    free(weights->events);
    slices_free(&weights->blocked);
    free(weights->states.items);
    free(weights->states.starts);
    free(weights->times);
    free(weights);
}
