/* pprof's profile.proto, gzipped. Repeated fields may come in any order, so the message is streamed. */
#include <zlib.h>

#include "base/text.h"
#include "formats/export.h"
#include "query/stacks.h"

// clang-format off
enum {
    PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE = 2, PROFILE_MAPPING = 3, PROFILE_LOCATION = 4, PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6, PROFILE_TIME = 9, PROFILE_DURATION = 10, PROFILE_PERIOD_TYPE = 11, PROFILE_PERIOD = 12,
    PROFILE_DEFAULT_TYPE = 14,
    TYPE_NAME = 1, TYPE_UNIT = 2,
    SAMPLE_LOCATIONS = 1, SAMPLE_VALUES = 2, SAMPLE_LABEL = 3,
    LABEL_KEY = 1, LABEL_TEXT = 2, LABEL_NUMBER = 3,
    MAPPING_ID = 1, MAPPING_LIMIT = 3, MAPPING_FILE = 5, MAPPING_BUILD_ID = 6, MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_INLINE_FRAMES = 10,
    LOCATION_ID = 1, LOCATION_MAPPING = 2, LOCATION_ADDRESS = 3, LOCATION_LINE = 4,
    LINE_FUNCTION = 1, LINE_NUMBER = 2,
    FUNCTION_ID = 1, FUNCTION_NAME = 2, FUNCTION_FILE = 4, FUNCTION_LINE = 5,
    WIRE_NUMBER = 0, WIRE_BYTES = 2,
};
// clang-format on

enum {
    BUFFER_SIZE = 64 << 10
};

struct function_key {
    u32 function, file;
};

struct pprof {
    const struct selection *selection;
    const struct profile *profile;
    FILE *out;
    z_stream zip;
    u8_vec top, message, part; /* Messages under way, from the outermost. */
    struct strings strings;    /* Not the profile's, which hold command lines. */
    u32 event;
    bool *frames_used, *modules_used;
    MAP(struct function_key, u32) functions; /* pprof keeps a line's file in its function. */
};

static void put_varint(u8_vec *to, u64 value)
{
    for (; value >= 0x80; value >>= 7)
        vec_push(to, (u8)(value | 0x80));
    vec_push(to, (u8)value);
}

static void put_number(u8_vec *to, unsigned field, u64 value)
{
    put_varint(to, field << 3 | WIRE_NUMBER);
    put_varint(to, value);
}

static void put_bytes(u8_vec *to, unsigned field, struct bytes bytes)
{
    put_varint(to, field << 3 | WIRE_BYTES);
    put_varint(to, bytes.size);
    vec_append(to, bytes.data, bytes.size);
}

/* Empties `message`. */
static void put_message(u8_vec *to, unsigned field, u8_vec *message)
{
    put_bytes(to, field, (struct bytes){message->items, message->count});
    message->count = 0;
}

static void put_text(struct pprof *pprof, u8_vec *to, unsigned field, const char *text)
{
    put_number(to, field, strings_add(&pprof->strings, text));
}

static void compress_top(struct pprof *pprof, int flush)
{
    pprof->zip.next_in = pprof->top.items;
    pprof->zip.avail_in = (uInt)pprof->top.count;
    do {
        u8 buffer[BUFFER_SIZE];
        pprof->zip.next_out = buffer;
        pprof->zip.avail_out = sizeof buffer;
        deflate(&pprof->zip, flush);
        fwrite(buffer, 1, sizeof buffer - pprof->zip.avail_out, pprof->out);
    } while (!pprof->zip.avail_out);
    pprof->top.count = 0;
}

static void end_message(struct pprof *pprof, unsigned field)
{
    put_message(&pprof->top, field, &pprof->message);
    if (pprof->top.count >= BUFFER_SIZE)
        compress_top(pprof, Z_NO_FLUSH);
}

static void put_type(struct pprof *pprof, unsigned field, const char *name, const char *unit)
{
    put_text(pprof, &pprof->message, TYPE_NAME, name);
    put_text(pprof, &pprof->message, TYPE_UNIT, unit);
    end_message(pprof, field);
}

static void put_heading(struct pprof *pprof, u32 default_event)
{
    const struct selection *selection = pprof->selection;
    put_type(pprof, PROFILE_SAMPLE_TYPE, "samples", "count");
    for (u32 event = 0; event < pprof->profile->events.count; event++)
        put_type(pprof, PROFILE_SAMPLE_TYPE, export_event_name(selection, event), event ? "count" : "nanoseconds");
    put_type(pprof, PROFILE_PERIOD_TYPE, "cpu", "nanoseconds");
    put_text(pprof, &pprof->top, PROFILE_DEFAULT_TYPE, export_event_name(selection, default_event));
    put_number(&pprof->top, PROFILE_PERIOD, pprof->profile->runs.items[1].period_ns);
    put_number(&pprof->top, PROFILE_TIME, pprof->profile->runs.items[1].started_unix_ns + selection->from);
    put_number(&pprof->top, PROFILE_DURATION,
               excess(min_u64(selection->to, selection->analysis->elapsed), selection->from));
}

/* A label has `text`, or if that is NULL `number`. */
static void put_label(struct pprof *pprof, u8_vec *labels, const char *key, const char *text, u64 number)
{
    put_text(pprof, &pprof->part, LABEL_KEY, key);
    put_number(&pprof->part, text ? LABEL_TEXT : LABEL_NUMBER, text ? strings_add(&pprof->strings, text) : number);
    put_message(labels, SAMPLE_LABEL, &pprof->part);
}

static void put_thread(void *context, u32 thread, const u32_vec *stacks, const struct amount *amounts)
{
    struct pprof *pprof = context;
    const struct profile *profile = pprof->profile;
    AUTO(free) char *process = export_process_name(profile, profile->threads.items[thread].process);
    AUTO(vec_free) u8_vec labels = {0};
    put_label(pprof, &labels, "process", process, 0);
    put_label(pprof, &labels, "thread", profile_text(profile, profile->threads.items[thread].name), 0);
    put_label(pprof, &labels, "pid", NULL, thread_process(profile, thread)->pid);
    put_label(pprof, &labels, "tid", NULL, profile->threads.items[thread].tid);

    vec_each (leaf, stacks) {
        for (u32 stack = *leaf; stack; stack = profile->stacks.items[stack].parent) {
            put_varint(&pprof->part, profile->stacks.items[stack].frame);
            pprof->frames_used[profile->stacks.items[stack].frame] = true;
        }
        put_message(&pprof->message, SAMPLE_LOCATIONS, &pprof->part);
        put_varint(&pprof->part, pprof->event ? 0 : amounts[*leaf].samples);
        for (u32 event = 0; event < profile->events.count; event++)
            put_varint(&pprof->part, event == pprof->event ? amounts[*leaf].weight : 0);
        put_message(&pprof->message, SAMPLE_VALUES, &pprof->part);
        vec_append(&pprof->message, labels.items, labels.count);
        end_message(pprof, PROFILE_SAMPLE);
    }
}

static u32 function_id(struct pprof *pprof, const struct location *location)
{
    u32 *id = map_at(&pprof->functions, {location->function, location->file});
    if (*id)
        return *id;
    *id = (u32)pprof->functions.count;
    const struct function *function = &pprof->profile->functions.items[location->function];
    put_number(&pprof->part, FUNCTION_ID, *id);
    put_text(pprof, &pprof->part, FUNCTION_NAME, profile_text(pprof->profile, function->name));
    put_text(pprof, &pprof->part, FUNCTION_FILE, profile_text(pprof->profile, location->file));
    put_number(&pprof->part, FUNCTION_LINE, function->line);
    put_message(&pprof->top, PROFILE_FUNCTION, &pprof->part);
    return *id;
}

static void put_frame(struct pprof *pprof, u32 frame)
{
    const struct profile *profile = pprof->profile;
    pprof->modules_used[profile->frames.items[frame].module] = true;
    put_number(&pprof->message, LOCATION_ID, frame);
    put_number(&pprof->message, LOCATION_MAPPING, profile->frames.items[frame].module);
    put_number(&pprof->message, LOCATION_ADDRESS, profile->frames.items[frame].address);
    frame_each_location (id, profile, frame, pprof->selection->filter.no_inline) {
        const struct location *location = &profile->locations.items[id];
        put_number(&pprof->part, LINE_FUNCTION, function_id(pprof, location));
        put_number(&pprof->part, LINE_NUMBER, location->line);
        put_message(&pprof->message, LOCATION_LINE, &pprof->part);
    }
    end_message(pprof, PROFILE_LOCATION);
}

static void put_module(struct pprof *pprof, u32 id)
{
    const struct module *module = &pprof->profile->modules.items[id];
    struct bytes raw_id = strings_bytes(&pprof->profile->strings, module->build_id);
    AUTO(free) char *build_id = NEW_ARRAY(char, 2 * raw_id.size + 1);
    for (size_t i = 0; i < raw_id.size; i++)
        snprintf(build_id + 2 * i, 3, "%02x", raw_id.data[i]);
    put_number(&pprof->message, MAPPING_ID, id);
    put_number(&pprof->message, MAPPING_LIMIT, UINT64_MAX); /* Addresses are the file's own. */
    put_text(pprof, &pprof->message, MAPPING_FILE, profile_text(pprof->profile, module->path ?: module->name));
    put_text(pprof, &pprof->message, MAPPING_BUILD_ID, build_id);
    /* It has functions, files, lines and inline frames, so pprof need not look for the binary. */
    for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINE_FRAMES; field++)
        put_number(&pprof->message, field, true);
    end_message(pprof, PROFILE_MAPPING);
}

enum likeness {
    IS_THE_PROGRAM,
    IS_A_PROGRAM, /* It may have been run through a link or a script. */
    IS_SOMETHING_ELSE,
};

static enum likeness likeness_of(const struct profile *profile, const struct module *module)
{
    const char *name = profile_text(profile, module->name);
    if (strcmp(name, basename(export_title(profile))) == 0)
        return IS_THE_PROGRAM;
    return module->kind == MODULE_FILE && name[0] != '[' && !strstr(name, ".so") ? IS_A_PROGRAM : IS_SOMETHING_ELSE;
}

/* pprof takes the first mapping for the program. */
static void put_modules(struct pprof *pprof)
{
    const struct profile *profile = pprof->profile;
    for (enum likeness likeness = IS_THE_PROGRAM; likeness <= IS_SOMETHING_ELSE; likeness++)
        for (u32 id = 1; id < profile->modules.count; id++)
            if (pprof->modules_used[id] && likeness_of(profile, &profile->modules.items[id]) == likeness)
                put_module(pprof, id);
}

/* Parsers in most languages refuse a string that is not UTF-8. */
static void put_strings(struct pprof *pprof)
{
    for (u32 id = 0; id < strings_count(&pprof->strings); id++) {
        AUTO(free) char *clean = text_clean(strings_text(&pprof->strings, id));
        vec_append(&pprof->message, clean, strlen(clean));
        end_message(pprof, PROFILE_STRING);
    }
}

static void cleanup_pprof(struct pprof *pprof)
{
    deflateEnd(&pprof->zip);
    vec_free(&pprof->top);
    vec_free(&pprof->message);
    vec_free(&pprof->part);
    strings_free(&pprof->strings);
    free(pprof->frames_used);
    free(pprof->modules_used);
    map_free(&pprof->functions);
}

struct error *export_pprof(FILE *out, const struct selection *selection, u32 event)
{
    const struct profile *profile = selection->profile;
    AUTO(pprof)
    struct pprof pprof = {selection, profile, out, .frames_used = NEW_ARRAY(bool, profile->frames.count),
                          .modules_used = NEW_ARRAY(bool, profile->modules.count)};
    const int with_gzip_header = 16 + MAX_WBITS;
    if (deflateInit2(&pprof.zip, Z_BEST_SPEED, Z_DEFLATED, with_gzip_header, MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        return error_new("cannot start compressing: out of memory");
    put_heading(&pprof, event);
    for (pprof.event = 0; pprof.event < profile->events.count; pprof.event++)
        export_each_thread_sum(selection, pprof.event, put_thread, &pprof);
    for (u32 frame = 1; frame < profile->frames.count; frame++)
        if (pprof.frames_used[frame])
            put_frame(&pprof, frame);
    put_modules(&pprof);
    put_strings(&pprof);
    compress_top(&pprof, Z_FINISH);
    return NULL;
}
