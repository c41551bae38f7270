/* The timeline's rows, its chart of CPUs in use, and what lies under the pointer. */
#include "query/kinds.h"
#include "server/encode.h"

#define MAX_COLUMNS 16384
#define MAX_ROWS 1024
#define MAX_MARKERS 4096

static struct error *parse_window(const struct request *request, struct timeline_window *window)
{
    u64 columns = 1;
    *window = (struct timeline_window){0};
    TRY(request_number(request, "from", INT64_MAX, &window->from));
    TRY(request_number(request, "to", INT64_MAX, &window->to));
    TRY(request_number(request, "columns", MAX_COLUMNS, &columns));
    window->columns = (u32)columns;
    return window->to > window->from && columns ? NULL : error_usage("the window of time is empty");
}

static u64 column_length(struct timeline_window window, u32 column)
{
    return timeline_column_start(window, column + 1) - timeline_column_start(window, column);
}

/*
 * Each activity's share of the column, out of 255. Shares are rounded up, so that a brief burst still shows. Where
 * several threads have more than the whole between them, the earlier activities win.
 */
static void append_shares(u8_vec *answer, const struct timeline_column *column, u64 length)
{
    u8 *shares = vec_extend(answer, ACTIVITY_COUNT);
    u64 left = UINT8_MAX;
    for (int activity = 0; activity < ACTIVITY_COUNT; activity++) {
        u64 time = min_u64(column->time[activity], length);
        shares[activity] = time ? (u8)min_u64(scale_u64(time - 1, UINT8_MAX, length) + 1, left) : 0;
        left -= shares[activity];
    }
}

/*
 * `rows` has a list of threads for each row, with semicolons between. The answer goes by row, column and activity.
 * With `lock`, the first two activities are holding it and waiting for it.
 */
static struct error *answer_timeline(const struct request *request, u8_vec *answer)
{
    struct timeline_window window;
    TRY(parse_window(request, &window));
    AUTO(vec_free) u32_vec threads = {0};
    AUTO(free) bool *locks = NULL;
    if (request->selection->filter.lock)
        TRY(lock_names_match(request->locks->names, request->selection->filter.lock, &locks));
    const char *list = request_text(request, "rows");
    for (u32 rows = 0; *list; rows++) {
        if (rows == MAX_ROWS)
            return error_usage("at most %d rows can be drawn at once", MAX_ROWS);
        threads.count = 0;
        TRY(parse_threads(request->profile, &list, &threads));
        AUTO(free) struct timeline_column *columns = NEW_ARRAY(struct timeline_column, window.columns);
        if (locks)
            lock_timeline_add_threads(request->locks, locks, window, threads.items, threads.count, columns);
        else
            timeline_add_threads(request->timeline, window, threads.items, threads.count, columns);
        for (u32 column = 0; column < window.columns; column++)
            append_shares(answer, &columns[column], column_length(window, column));
    }
    return NULL;
}

/* The mean number of the threads in `rows` that were in each activity, as floats by column and activity. */
static struct error *answer_load(const struct request *request, u8_vec *answer)
{
    struct timeline_window window;
    TRY(parse_window(request, &window));
    AUTO(vec_free) u32_vec threads = {0};
    const char *list = request_text(request, "rows");
    TRY(parse_threads(request->profile, &list, &threads));
    AUTO(free) struct timeline_column *columns = NEW_ARRAY(struct timeline_column, window.columns);
    timeline_add_threads(request->timeline, window, threads.items, threads.count, columns);
    for (u32 column = 0; column < window.columns; column++) {
        for (int activity = 0; activity < ACTIVITY_COUNT; activity++) {
            float mean = (float)columns[column].time[activity] / (float)max_u64(column_length(window, column), 1);
            vec_append(answer, &mean, sizeof mean);
        }
    }
    return NULL;
}

/* Of a thread's markers that lie within one column, only the first is sent. */
static struct error *answer_markers(const struct request *request, json_t **answer)
{
    static const char *const kinds[] = {[MARKER_USER] = "mark",
                                        [MARKER_TASK] = "task",
                                        [MARKER_FRAME] = "frame",
                                        [MARKER_PAUSED] = "paused",
                                        [MARKER_LOST] = "lost"};
    const struct profile *profile = request->profile;
    struct timeline_window window;
    u64 repeat = 0;
    TRY(parse_window(request, &window));
    TRY(request_number(request, "repeat", UINT32_MAX, &repeat));

    u64 step = max_u64((window.to - window.from) / window.columns, 1);
    AUTO(map_free) MAP(u64, bool) drawn = {0};
    *answer = json_array();
    vec_each (marker, &profile->markers) {
        if (marker->start >= window.to || marker->start + marker->duration < window.from ||
            profile->runs.items[marker->run].repeat != repeat || marker->kind >= COUNT_OF(kinds))
            continue;
        if (marker->duration < step) {
            bool *seen = map_at(&drawn, (u64)marker->thread << 32 | excess(marker->start, window.from) / step);
            if (*seen)
                continue;
            *seen = true;
        }
        json_array_append_new(*answer,
                              json_pack("{sI sI sI so ss}", "from", WHOLE(marker->start), "to",
                                        WHOLE(marker->start + marker->duration), "thread", WHOLE(marker->thread),
                                        "name", encode_string(profile, marker->name), "kind", kinds[marker->kind]));
        if (json_array_size(*answer) == MAX_MARKERS)
            break;
    }
    return NULL;
}

static json_t *encode_wait(const struct analysis *analysis, const struct wait *wait)
{
    if (!wait)
        return json_null();
    const struct profile *profile = analysis->profile;
    return json_pack("{ss so so sI so}", "reason", wait_reason_name(wait_refined_reason(analysis, wait)), "syscall",
                     encode_string(profile, wait->syscall), "object", encode_string(profile, wait->object), "waker",
                     WHOLE(wait->waker), "wakerStack", encode_stack(analysis, wait->waker_stack));
}

/* The lock that the thread waited for at that time or, failing that, the one that it held. */
static json_t *encode_lock(const struct request *request, u32 thread, u64 time)
{
    const struct lock_span *span = lock_timeline_find(request->locks, thread, time);
    if (!span)
        return json_null();
    bool held = span->phase == LOCK_HOLDING;
    struct lock_holder holder =
        held ? (struct lock_holder){.function = span->function} : lock_timeline_holder(request->locks, span);
    return json_pack("{so sb sI so sI}", "name", encode_text(request->locks->names->locks.items[span->lock].name),
                     "held", held, "holder", WHOLE(holder.thread), "site",
                     encode_function(request->analysis, holder.function), "at", WHOLE(holder.time));
}

static struct error *answer_moment(const struct request *request, json_t **answer)
{
    static const char *const states[] = {[STATE_RUNNING] = "running",
                                         [STATE_RUNNABLE] = "runnable",
                                         [STATE_BLOCKED] = "blocked",
                                         [STATE_UNKNOWN] = "unknown",
                                         [STATE_PAUSED] = "paused"};
    struct timeline_window window;
    u64 thread = 0;
    TRY(parse_window(request, &window));
    TRY(request_number(request, "thread", request->profile->threads.count - 1, &thread));

    struct moment moment;
    if (!timeline_find_moment(request->timeline, (u32)thread, window.from, window.to, &moment)) {
        *answer = json_null();
        return NULL;
    }
    *answer = json_pack("{sI sI sI ss so so sb so so}", "thread", WHOLE(thread), "from", WHOLE(moment.start), "to",
                        WHOLE(moment.end), "state", moment.spinning ? "spinning" : states[moment.state], "cpu",
                        moment.cpu == NO_CPU ? json_null() : json_integer(moment.cpu), "stack",
                        encode_stack(request->analysis, moment.stack), "estimated", moment.estimated, "wait",
                        encode_wait(request->analysis, moment.wait), "lock",
                        encode_lock(request, (u32)thread, max_u64(moment.start, window.from)));
    return NULL;
}

ENDPOINT(timeline, binary);
ENDPOINT(load, binary);
ENDPOINT(markers, json);
ENDPOINT(moment, json);
