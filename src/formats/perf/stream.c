#include "formats/perf/stream.h"

enum {
    INFLATE_STEP = 256 << 10,
    /* Stack copies that are mostly empty compress several hundred times. */
    MAX_GROWTH = 5000,
    SIZE_ALWAYS_ALLOWED = 64 << 20,
    /* Past these, the older half of the queue is let go without waiting for perf to say that it is complete. */
    MAX_COPIED_BYTES = 512 << 20,
    MAX_QUEUED = 8 << 20,
};

struct error *perf_stream_open(struct perf_stream *stream, struct bytes file)
{
    *stream = (struct perf_stream){.inflation_left = SIZE_ALWAYS_ALLOWED + (u64)MAX_GROWTH * file.size};
    struct bytes records;
    TRY(perf_header_read(&stream->header, file, &records));
    stream->file = cursor_over(records);
    return NULL;
}

static void release(struct perf_stream *stream, struct queued_record *record)
{
    if (record->copied) {
        stream->copied_bytes -= record->bytes.size;
        free((void *)record->bytes.data);
    }
    record->copied = false;
}

void perf_stream_close(struct perf_stream *stream)
{
    vec_each (record, &stream->queue)
        release(stream, record);
    vec_free(&stream->queue);
    vec_free(&stream->inflated);
    ZSTD_freeDCtx(stream->decompressor);
    perf_header_free(&stream->header);
}

enum arch perf_stream_arch(const struct perf_stream *stream)
{
    const char *machine = stream->header.machine;
    if (!machine)
        return ARCH_NATIVE;
    if (strcmp(machine, "x86_64") == 0)
        return ARCH_X86_64;
    return strcmp(machine, "aarch64") == 0 || strcmp(machine, "arm64") == 0 ? ARCH_ARM64 : 0;
}

static struct perf_event_header header_of(struct cursor cursor)
{
    struct perf_event_header header;
    cursor_copy(&cursor, &header, sizeof header);
    return header;
}

/* Takes nothing unless a whole record is there. */
static bool take_record(struct cursor *cursor, struct bytes *record)
{
    size_t size = header_of(*cursor).size;
    if (size < sizeof(struct perf_event_header) || size > cursor_left(cursor))
        return false;
    *record = cursor_bytes(cursor, size);
    return true;
}

/* The compressed records hold one zstd stream between them, and an inner record may span several. */
static void inflate_more(struct perf_stream *stream)
{
    u8_vec *inflated = &stream->inflated;
    inflated->count -= stream->inflated_taken;
    if (inflated->count)
        memmove(inflated->items, inflated->items + stream->inflated_taken, inflated->count);
    stream->inflated_taken = 0;
    if (!stream->decompressor)
        stream->decompressor = ZSTD_createDCtx();
    bool stuck = inflated->count > UINT16_MAX;
    ZSTD_outBuffer out = {vec_extend(inflated, INFLATE_STEP), INFLATE_STEP, 0};
    if (stuck || ZSTD_isError(ZSTD_decompressStream(stream->decompressor, &out, &stream->compressed)))
        stream->early_end = "its compressed records are damaged";
    else if (out.pos > stream->inflation_left)
        stream->early_end = "its compressed records grow more than 5,000 times, which is the limit";
    stream->inflation_left -= out.pos;
    inflated->count -= INFLATE_STEP - out.pos;
    stream->inflating = out.pos == out.size || stream->compressed.pos < stream->compressed.size;
}

/* The next record in the order of the file. One that is `transient` lasts only until the next call. */
static bool read_record(struct perf_stream *stream, struct bytes *record, bool *transient)
{
    while (!stream->early_end) {
        struct bytes inflated = {stream->inflated.items, stream->inflated.count};
        struct cursor cursor = cursor_from(inflated, stream->inflated_taken);
        if ((*transient = take_record(&cursor, record))) {
            stream->inflated_taken += record->size;
            return true;
        }
        if (stream->inflating)
            inflate_more(stream);
        else if (take_record(&stream->file, record))
            return true;
        else if (cursor_left(&stream->file) || cursor_left(&cursor))
            stream->early_end = "it is damaged or cut short";
        else
            break;
    }
    return false;
}

static bool parse(struct perf_stream *stream, const struct queued_record *queued, struct perf_record *record)
{
    return perf_record_parse(&stream->header.events.items[queued->event].attr, perf_stream_arch(stream) ?: ARCH_NATIVE,
                             queued->bytes, record);
}

static void enqueue(struct perf_stream *stream, struct bytes bytes, bool transient)
{
    if (!stream->header.events.count) {
        stream->malformed++;
        return;
    }
    struct queued_record queued = {
        .sequence = stream->sequence++,
        .bytes = bytes,
        .event = perf_header_event_of(&stream->header, bytes),
        .copied = transient || (uintptr_t)bytes.data % sizeof(u64),
    };
    if (queued.copied) {
        queued.bytes.data = memcpy(reallocate(NULL, bytes.size, 1), bytes.data, bytes.size);
        stream->copied_bytes += bytes.size;
    }
    struct perf_record record;
    if (!parse(stream, &queued, &record)) {
        stream->malformed++;
        release(stream, &queued);
        return;
    }
    bool timed = stream->header.events.items[queued.event].attr.sample_type & PERF_SAMPLE_TIME;
    queued.time = timed && record.raw.time < INT64_MAX ? record.raw.time : 0;
    if (queued.time && (!stream->first_time || queued.time < stream->first_time) && !stream->ready)
        stream->first_time = queued.time;
    stream->latest_time = max_u64(stream->latest_time, queued.time);
    vec_push(&stream->queue, queued);
}

static void apply_tool_record(struct perf_stream *stream, struct bytes record, bool transient)
{
    struct cursor body = cursor_from(record, sizeof(struct perf_event_header));
    u32 type = header_of(cursor_over(record)).type;
    if ((type == TOOL_COMPRESSED || type == TOOL_COMPRESSED2) && !transient) {
        struct bytes data = cursor_bytes(&body, type == TOOL_COMPRESSED2 ? cursor_u64(&body) : cursor_left(&body));
        stream->compressed = (ZSTD_inBuffer){data.data, data.size, 0};
        stream->inflating = true;
    } else if (type == TOOL_TRACING_DATA || type == TOOL_AUXTRACE) {
        /* Their data follows them, outside their own size. */
        cursor_bytes(&stream->file, type == TOOL_AUXTRACE ? cursor_u64(&body) : cursor_u32(&body));
        stream->hardware_traces += type == TOOL_AUXTRACE;
    } else if (!perf_header_update(&stream->header, record)) {
        stream->malformed++;
    }
    stream->malformed += body.failed;
}

static int by_time(const void *left, const void *right)
{
    const struct queued_record *a = left, *b = right;
    return COMPARE(a->time, b->time) ?: COMPARE(a->sequence, b->sequence);
}

/*
 * In a round, perf empties each CPU's ring once. Nothing that comes after it can be older than the newest record of the
 * round before. Returns how many records at the front of the queue are in their final order.
 */
static size_t read_until_ready(struct perf_stream *stream)
{
    struct bytes record;
    for (bool transient; read_record(stream, &record, &transient);) {
        u32 type = header_of(cursor_over(record)).type;
        if (type < TOOL_ATTR)
            enqueue(stream, record, transient);
        else
            apply_tool_record(stream, record, transient);
        if (stream->copied_bytes > MAX_COPIED_BYTES || stream->queue.count > MAX_QUEUED) {
            vec_sort(&stream->queue, by_time);
            return (stream->queue.count + 1) / 2;
        }
        if (type != TOOL_FINISHED_ROUND)
            continue;
        u64 settled = stream->latest_time_before_round;
        stream->latest_time_before_round = stream->latest_time;
        if (!settled)
            continue;
        vec_sort(&stream->queue, by_time);
        size_t ready = vec_partition(&stream->queue, queued, queued->time <= settled);
        if (ready)
            return ready;
    }
    vec_sort(&stream->queue, by_time);
    return stream->queue.count;
}

bool perf_stream_next(struct perf_stream *stream, struct perf_record *record, u32 *event)
{
    if (stream->taken)
        release(stream, &stream->queue.items[stream->taken - 1]);
    if (stream->taken == stream->ready) {
        stream->queue.count -= stream->taken;
        if (stream->taken)
            memmove(stream->queue.items, stream->queue.items + stream->taken,
                    stream->queue.count * sizeof *stream->queue.items);
        stream->taken = 0;
        stream->ready = read_until_ready(stream);
    }
    if (!stream->ready)
        return false;
    const struct queued_record *queued = &stream->queue.items[stream->taken++];
    parse(stream, queued, record);
    record->raw.time = queued->time;
    *event = queued->event;
    return true;
}
