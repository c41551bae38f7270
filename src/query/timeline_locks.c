#include "query/timeline_locks.h"

#define LONGEST_WAITS 200

static int compare_spans(const void *left, const void *right)
{
    const struct lock_span *a = left, *b = right;
    return COMPARE(a->thread, b->thread) ?: COMPARE(a->start, b->start);
}

static u64 span_end(const struct lock_span *span)
{
    return span->start + span->duration;
}

struct lock_timeline *lock_timeline_new(const struct analysis *analysis)
{
    struct lock_timeline *timeline = NEW(struct lock_timeline);
    timeline->names = lock_names_new(analysis);
    query_lock_spans(analysis, timeline->names, &timeline->spans);
    vec_sort(&timeline->spans, compare_spans);
    timeline->latest_ends = NEW_ARRAY(u64, timeline->spans.count);
    for (size_t at = 0; at < timeline->spans.count; at++) {
        const struct lock_span *span = &timeline->spans.items[at];
        bool continues = at && span[-1].thread == span->thread;
        timeline->latest_ends[at] = max_u64(span_end(span), continues ? timeline->latest_ends[at - 1] : 0);
    }
    return timeline;
}

void lock_timeline_free(struct lock_timeline *timeline)
{
    lock_names_free(timeline->names);
    vec_free(&timeline->spans);
    free(timeline->latest_ends);
    free(timeline);
}

struct span_list {
    const struct lock_span *items;
    size_t count;
};

/* Every span of the thread that overlaps [from, to), among others that do not. */
static struct span_list spans_near(const struct lock_timeline *timeline, u32 thread, u64 from, u64 to)
{
    const lock_span_vec *spans = &timeline->spans;
    size_t first = vec_partition(spans, span,
                                 span->thread == thread ? timeline->latest_ends[span - spans->items] <= from
                                                        : span->thread < thread);
    size_t end = vec_partition(spans, span, span->thread == thread ? span->start < to : span->thread < thread);
    return end > first ? (struct span_list){spans->items + first, end - first} : (struct span_list){0};
}

static void add_span(const struct lock_span *span, struct timeline_window window, struct timeline_column *columns)
{
    u64 start = max_u64(span->start, window.from), end = min_u64(span_end(span), window.to);
    for (u32 column = timeline_column_near(window, start); start < end; column++) {
        u64 stop = min_u64(end, timeline_column_start(window, column + 1));
        columns[column].time[span->phase == LOCK_HOLDING ? LOCK_ACTIVITY_HOLDING : LOCK_ACTIVITY_WAITING] +=
            excess(stop, start);
        start = max_u64(start, stop);
    }
}

void lock_timeline_add_threads(const struct lock_timeline *timeline, const bool *locks, struct timeline_window window,
                               const u32 *threads, size_t thread_count, struct timeline_column *columns)
{
    for (size_t i = 0; i < thread_count; i++) {
        struct span_list near = spans_near(timeline, threads[i], window.from, window.to);
        vec_each (span, &near)
            if (locks[span->lock])
                add_span(span, window, columns);
    }
}

const struct lock_span *lock_timeline_find(const struct lock_timeline *timeline, u32 thread, u64 time)
{
    struct span_list near = spans_near(timeline, thread, time, time + 1);
    while (near.count--)
        if (span_end(&near.items[near.count]) > time)
            return &near.items[near.count];
    return NULL;
}

/* How long the thread held the lock during the wait. If at all, `holder` gets the longest of those holds. */
static u64 time_held(const struct lock_timeline *timeline, const struct lock_span *wait, u32 thread,
                     struct lock_holder *holder)
{
    u64 sum = 0, longest = 0;
    struct span_list near = spans_near(timeline, thread, wait->start, span_end(wait));
    vec_each (span, &near) {
        if (span->lock != wait->lock || span->phase != LOCK_HOLDING)
            continue;
        u64 start = max_u64(span->start, wait->start);
        u64 overlap = excess(min_u64(span_end(span), span_end(wait)), start);
        sum += overlap;
        if (overlap > longest)
            *holder = (struct lock_holder){thread, span->function, start + overlap / 2};
        longest = max_u64(longest, overlap);
    }
    return sum;
}

struct lock_holder lock_timeline_holder(const struct lock_timeline *timeline, const struct lock_span *wait)
{
    struct lock_holder best = {wait->holder_thread, wait->holder_function, wait->start + wait->duration / 2};
    u64 most = time_held(timeline, wait, wait->holder_thread, &best);
    if (timeline->names->locks.items[wait->lock].instances > 1)
        return best;
    for (u32 thread = 1; thread <= vec_last(&timeline->spans)->thread; thread++) {
        struct lock_holder holder = {0};
        u64 time = time_held(timeline, wait, thread, &holder);
        best = time > most ? holder : best;
        most = max_u64(most, time);
    }
    return best;
}

static int longest_first(const void *left, const void *right)
{
    const struct lock_span *a = left, *b = right;
    return COMPARE(b->duration, a->duration) ?: compare_spans(a, b);
}

static void add_wait(struct table *table, const struct lock_timeline *timeline, const struct profile *profile,
                     const struct lock_span *wait)
{
    struct lock_holder holder = lock_timeline_holder(timeline, wait);
    table_add_integer(table, wait->thread);
    table_add_text(table, function_name(profile, wait->function));
    table_add_integer(table, (i64)wait->start);
    table_add_integer(table, (i64)wait->duration);
    table_add_integer(table, holder.thread);
    table_add_text(table, function_name(profile, holder.function));
    table_add_integer(table, (i64)holder.time);
}

struct error *query_longest_lock_waits(const struct lock_timeline *timeline, const struct selection *selection,
                                       struct table **table)
{
    static const struct column columns[] = {
        {.name = "thread", .type = COLUMN_ID},         {.name = "function", .type = COLUMN_FUNCTION},
        {.name = "start_s", .type = COLUMN_SECONDS},   {.name = "wait_s", .type = COLUMN_SECONDS},
        {.name = "holder", .type = COLUMN_ID},         {.name = "holder_function", .type = COLUMN_FUNCTION},
        {.name = "held_at_s", .type = COLUMN_SECONDS},
    };
    AUTO(free) bool *locks = NULL;
    TRY(lock_names_match(timeline->names, selection->filter.lock, &locks));
    AUTO(vec_free) lock_span_vec waits = {0};
    vec_each (span, &timeline->spans)
        if (span->phase == LOCK_WAITING && locks[span->lock] && selection->threads[span->thread] &&
            span->start < selection->to && span_end(span) > selection->from)
            vec_push(&waits, *span);
    vec_sort(&waits, longest_first);
    waits.count = min_u64(waits.count, LONGEST_WAITS);

    *table = table_new();
    vec_append(&(*table)->columns, columns, COUNT_OF(columns));
    vec_each (wait, &waits)
        add_wait(*table, timeline, selection->profile, wait);
    return NULL;
}
