#include "formats/perf/header.h"

enum feature {
    FEATURE_BUILD_ID = 2,
    FEATURE_HOSTNAME = 3,
    FEATURE_RELEASE = 4,
    FEATURE_ARCH = 6,
    FEATURE_CPUS = 7,
    FEATURE_CPU_MODEL = 8,
    FEATURE_EVENT_NAMES = 12,
    FEATURE_DIRECTORY = 24,
    FEATURE_CLOCK = 29,
};

enum {
    PIPE_HEADER_SIZE = 16,
    SECTION_SIZE = 16,
    BUILD_ID_ROOM = 24,
    LONGEST_BUILD_ID = 20,
    MISC_BUILD_ID_SIZE = 1 << 15,
    UPDATE_NAME = 2,
    MAX_EVENTS = 4096,
};

void perf_header_free(struct perf_header *header)
{
    vec_free(&header->events);
    map_free(&header->event_by_id);
    map_free(&header->build_ids);
    strings_free(&header->strings);
}

/* Up to the first NUL, if there is one. */
static u32 keep_text(struct perf_header *header, struct bytes padded)
{
    return strings_add_bytes(&header->strings, padded.data,
                             padded.size ? strnlen((const char *)padded.data, padded.size) : 0);
}

static const char *take_text(struct perf_header *header, struct cursor *cursor, u64 size)
{
    u32 id = keep_text(header, cursor_bytes(cursor, size));
    return id ? strings_text(&header->strings, id) : NULL;
}

static const char *take_string(struct perf_header *header, struct cursor *cursor)
{
    return take_text(header, cursor, cursor_u32(cursor));
}

/* An offset and a size. */
static struct bytes take_section(struct cursor *cursor, struct bytes file)
{
    struct cursor section = cursor_from(file, cursor_u64(cursor));
    struct bytes bytes = cursor_bytes(&section, cursor_u64(cursor));
    cursor->failed |= section.failed;
    return bytes;
}

static bool add_event(struct perf_header *header, struct bytes attr, struct bytes ids)
{
    if (attr.size < PERF_ATTR_SIZE_VER0 || header->events.count == MAX_EVENTS)
        return false;
    u32 index = (u32)vec_push(&header->events, {0});
    memcpy(&vec_last(&header->events)->attr, attr.data, min_u64(attr.size, sizeof(struct perf_event_attr)));
    for (struct cursor cursor = cursor_over(ids); cursor_left(&cursor) >= sizeof(u64);)
        *map_at(&header->event_by_id, cursor_u64(&cursor)) = index;
    return true;
}

static void take_build_id(struct perf_header *header, struct cursor *cursor)
{
    struct perf_event_header start;
    cursor_copy(cursor, &start, sizeof start);
    struct cursor body = cursor_over(cursor_bytes(cursor, (u64)start.size - sizeof start));
    cursor_u32(&body); /* The pid. */
    struct bytes id = cursor_bytes(&body, BUILD_ID_ROOM);
    u32 path = keep_text(header, cursor_bytes(&body, cursor_left(&body)));
    if (!path)
        return;
    id.size = start.misc & MISC_BUILD_ID_SIZE ? min_u64(id.data[LONGEST_BUILD_ID], LONGEST_BUILD_ID) : LONGEST_BUILD_ID;
    /* Older files pad a shorter id with zeros. */
    while (!(start.misc & MISC_BUILD_ID_SIZE) && id.size && memcmp(id.data + id.size - 4, "\0\0\0", 4) == 0)
        id.size -= 4;
    *map_at(&header->build_ids, path) =
        strings_bytes(&header->strings, strings_add_bytes(&header->strings, id.data, id.size));
}

static void take_event_names(struct perf_header *header, struct cursor *cursor)
{
    u32 count = cursor_u32(cursor), attr_size = cursor_u32(cursor);
    for (u32 index = 0; index < count && !cursor->failed; index++) {
        cursor_bytes(cursor, attr_size);
        u64 id_count = cursor_u32(cursor);
        const char *name = take_string(header, cursor);
        cursor_bytes(cursor, id_count * sizeof(u64));
        if (index < header->events.count)
            header->events.items[index].name = name;
    }
}

static void take_feature(struct perf_header *header, u64 feature, struct cursor *cursor)
{
    switch (feature) {
    case FEATURE_BUILD_ID:
        while (cursor_left(cursor))
            take_build_id(header, cursor);
        break;
    case FEATURE_HOSTNAME:
        header->host = take_string(header, cursor);
        break;
    case FEATURE_RELEASE:
        header->release = take_string(header, cursor);
        break;
    case FEATURE_ARCH:
        header->machine = take_string(header, cursor);
        break;
    case FEATURE_CPUS:
        cursor_u32(cursor); /* Those that could be brought online. */
        header->cpus = cursor_u32(cursor);
        break;
    case FEATURE_CPU_MODEL:
        header->cpu_model = take_string(header, cursor);
        break;
    case FEATURE_EVENT_NAMES:
        take_event_names(header, cursor);
        break;
    case FEATURE_DIRECTORY:
        header->is_directory = true;
        break;
    case FEATURE_CLOCK:
        cursor_u64(cursor); /* A version and the clock's id. */
        header->unix_ns = cursor_u64(cursor);
        header->timestamp = cursor_u64(cursor);
        break;
    default:
        break;
    }
}

static bool read_events(struct perf_header *header, struct bytes file, struct bytes list, u64 entry_size)
{
    struct cursor cursor = cursor_over(list);
    for (size_t id_bytes = 0; cursor_left(&cursor);) {
        struct bytes attr = cursor_bytes(&cursor, entry_size - SECTION_SIZE), ids = take_section(&cursor, file);
        id_bytes += ids.size;
        if (cursor.failed || id_bytes > file.size || !add_event(header, attr, ids))
            return false;
    }
    return true;
}

/* After the records comes a list of sections, one for each bit of `features`. */
static void read_features(struct perf_header *header, struct bytes file, struct cursor list, u64 features)
{
    for (; features; features &= features - 1) {
        struct cursor section = cursor_over(take_section(&list, file));
        if (!list.failed)
            take_feature(header, (u64)__builtin_ctzll(features), &section);
    }
    header->unfinished |= list.failed;
}

static struct error *check_magic(struct cursor *cursor)
{
    char magic[8];
    cursor_copy(cursor, magic, sizeof magic);
    if (memcmp(magic, "2ELIFREP", sizeof magic) == 0)
        return error_new("it was recorded on a big-endian machine, and spent reads only x86-64 and arm64");
    if (memcmp(magic + 1, "SPENT", 5) == 0)
        return error_new("it is already a recording by spent; read it with `spent report`");
    return memcmp(magic, "PERFILE2", sizeof magic) == 0 ? NULL : error_new("not a recording by `perf record`");
}

struct error *perf_header_read(struct perf_header *header, struct bytes file, struct bytes *records)
{
    struct cursor cursor = cursor_over(file);
    TRY(check_magic(&cursor));
    if (cursor_u64(&cursor) == PIPE_HEADER_SIZE) {
        *records = cursor_bytes(&cursor, cursor_left(&cursor));
        return NULL;
    }
    u64 entry_size = cursor_u64(&cursor);
    struct bytes events = take_section(&cursor, file);
    struct cursor rest = cursor_from(file, cursor_u64(&cursor));
    u64 size = cursor_u64(&cursor);
    cursor_bytes(&cursor, SECTION_SIZE);
    u64 features = cursor_u64(&cursor);
    if (cursor.failed || rest.failed || !read_events(header, file, events, entry_size))
        return error_new("its header is damaged or cut short");

    /* perf fills in the size only as it ends. */
    header->unfinished = !size || size > cursor_left(&rest);
    *records = cursor_bytes(&rest, header->unfinished ? cursor_left(&rest) : size);
    if (!header->unfinished)
        read_features(header, file, rest, features);
    return NULL;
}

bool perf_header_update(struct perf_header *header, struct bytes record)
{
    struct cursor whole = cursor_over(record), cursor = cursor_from(record, sizeof(struct perf_event_header));
    u32 type = cursor_u32(&(struct cursor){whole.at, whole.end, false});
    if (type == TOOL_ATTR) {
        struct cursor size = cursor_from(record, sizeof(struct perf_event_header) + sizeof(u32));
        struct bytes attr = cursor_bytes(&cursor, cursor_u32(&size));
        return add_event(header, attr, cursor_bytes(&cursor, cursor_left(&cursor)));
    }
    if (type == TOOL_BUILD_ID) {
        take_build_id(header, &whole);
    } else if (type == TOOL_FEATURE) {
        take_feature(header, cursor_u64(&cursor), &cursor);
    } else if (type == TOOL_EVENT_UPDATE && cursor_u64(&cursor) == UPDATE_NAME) {
        const u32 *index = map_find(&header->event_by_id, cursor_u64(&cursor));
        if (index)
            header->events.items[*index].name = take_text(header, &cursor, cursor_left(&cursor));
    }
    return !cursor.failed && !whole.failed;
}

static size_t size_of_fields(u64 fields)
{
    return (size_t)__builtin_popcountll(fields) * sizeof(u64);
}

/* perf makes sure that the id is in the same place for every event. */
u32 perf_header_event_of(struct perf_header *header, struct bytes record)
{
    const struct perf_event_attr *attr = &header->events.items[0].attr;
    struct cursor cursor = cursor_over(record);
    bool is_sample = cursor_u32(&cursor) == PERF_RECORD_SAMPLE;
    u64 fields = attr->sample_type;
    if (header->events.count == 1 || !(fields & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)) ||
        !(is_sample || attr->sample_id_all))
        return 0;
    if (fields & PERF_SAMPLE_IDENTIFIER)
        fields = 0;
    size_t before = size_of_fields(fields & (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR));
    size_t after = size_of_fields(fields & (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU));
    cursor =
        cursor_from(record, is_sample ? sizeof(struct perf_event_header) + before : record.size - after - sizeof(u64));
    const u32 *index = map_find(&header->event_by_id, cursor_u64(&cursor));
    return index ? *index : 0;
}

struct bytes perf_header_build_id(struct perf_header *header, const char *path)
{
    const struct bytes *id = map_find(&header->build_ids, strings_add(&header->strings, path));
    return id ? *id : (struct bytes){0};
}
