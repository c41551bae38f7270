/* The Firefox Profiler's processed format, version 60, which later releases upgrade as they load it. */
#include <inttypes.h>

#include "formats/export.h"
#include "formats/paths.h"
#include "formats/table_output.h"
#include "query/kinds.h"

enum category {
    CATEGORY_OTHER,
    CATEGORY_USER,
    CATEGORY_KERNEL,
};

/* Each of the profile's locations, functions and modules is the frame, function or resource of the same number. */
struct firefox {
    FILE *out;
    const struct selection *selection;
    const struct profile *profile;
    struct paths *paths;
    struct strings strings; /* Not the profile's, which hold command lines. */
    struct strings files;
    MAP(u32, u32_vec) markers; /* By thread. */
    size_t threads_written;
};

/* Writes `"name":[...],` with `length` items, each the result of `write`, a statement that may use the index `i`. */
#define ARRAY(name, length, write)              \
    do {                                        \
        fputs("\"" name "\":[", out);           \
        for (size_t i = 0; i < (length); i++) { \
            if (i)                              \
                putc(',', out);                 \
            write;                              \
        }                                       \
        fputs("],", out);                       \
    } while (0)

static void write_number(FILE *out, u64 number)
{
    char digits[24], *first = digits + sizeof digits;
    do
        *--first = (char)('0' + number % 10);
    while (number /= 10);
    fwrite(first, 1, (size_t)(digits + sizeof digits - first), out);
}

static void write_or_null(FILE *out, bool known, u64 number)
{
    if (known)
        write_number(out, number);
    else
        fputs("null", out);
}

/* Nanoseconds as milliseconds, exactly. */
static void write_ms(FILE *out, u64 ns)
{
    write_number(out, ns);
    fputs("e-6", out);
}

static void write_string_id(struct firefox *firefox, const char *text)
{
    write_number(firefox->out, strings_add(&firefox->strings, text));
}

static void write_markers(struct firefox *firefox, u32 thread)
{
    FILE *out = firefox->out;
    AUTO(vec_free) u32_vec ids = {0};
    /* The run's own markers, under thread 0, go with the first thread. */
    const u32 owners[] = {0, thread};
    for (size_t i = firefox->threads_written > 1; i < COUNT_OF(owners); i++) {
        const u32_vec *own = map_at(&firefox->markers, owners[i]);
        vec_append(&ids, own->items, own->count);
    }
    const struct marker *markers = firefox->profile->markers.items;
    fputs("\"markers\":{", out);
    ARRAY("name", ids.count, write_string_id(firefox, export_marker_name(firefox->profile, &markers[ids.items[i]])));
    ARRAY("startTime", ids.count, write_ms(out, markers[ids.items[i]].start));
    ARRAY("endTime", ids.count, write_ms(out, markers[ids.items[i]].start + markers[ids.items[i]].duration));
    ARRAY("phase", ids.count, write_number(out, markers[ids.items[i]].duration > 0));
    ARRAY("category", ids.count, write_number(out, CATEGORY_OTHER));
    ARRAY("data", ids.count, fputs("{\"type\":\"Marker\"}", out));
    fprintf(out, "\"length\":%zu}", ids.count);
}

static void write_samples(struct firefox *firefox, const struct slice *slices, size_t count)
{
    FILE *out = firefox->out;
    fputs("\"samples\":{", out);
    ARRAY("stack", count, write_number(out, paths_add(firefox->paths, 0, slices[i].stack) - 1));
    ARRAY("timeDeltas", count, write_ms(out, slices[i].time - (i ? slices[i - 1].time : 0)));
    ARRAY("weight", count, write_ms(out, slices[i].weight));
    /* The activity graph takes each sample's CPU time to lie in the interval that ends with it. */
    ARRAY("threadCPUDelta", count,
          write_number(out, i && !(slices[i - 1].flags & SLICE_BLOCKED) ? slices[i - 1].weight : 0));
    fprintf(out, "\"weightType\":\"tracing-ms\",\"length\":%zu},", count);
}

static void write_thread(void *context, u32 id, const struct slice *slices, size_t count)
{
    struct firefox *firefox = context;
    FILE *out = firefox->out;
    const struct thread *thread = &firefox->profile->threads.items[id];
    const struct process *process = thread_process(firefox->profile, id);
    AUTO(free) char *process_name = export_process_name(firefox->profile, thread->process);
    fputs(firefox->threads_written++ ? ",\n{\"name\":" : "\n{\"name\":", out);
    json_write_text(out, profile_text(firefox->profile, thread->name));
    fputs(",\"processName\":", out);
    json_write_text(out, process_name);
    /* Ids must be unique, but an exec or another run repeats the system's. */
    fprintf(out,
            ",\"pid\":\"%u.%u\",\"tid\":\"%u.%u\",\"isMainThread\":%s,\"processType\":\"default\",\"pausedRanges\":[],"
            "\"processStartupTime\":%" PRIu64 "e-6,\"processShutdownTime\":%" PRIu64 "e-6,"
            "\"registerTime\":%" PRIu64 "e-6,\"unregisterTime\":%" PRIu64 "e-6,",
            process->pid, thread->process, thread->tid, id, thread->tid == process->pid ? "true" : "false",
            process->start, process->end, thread->start, thread->end);
    write_samples(firefox, slices, count);
    write_markers(firefox, id);
    putc('}', out);
}

static enum category category_of(const struct firefox *firefox, u32 function)
{
    if (firefox->selection->analysis->function_kinds[function] & KIND_KERNEL)
        return CATEGORY_KERNEL;
    return firefox->profile->functions.items[function].flags & FUNCTION_BRACKETED ? CATEGORY_OTHER : CATEGORY_USER;
}

static void write_stacks_and_frames(struct firefox *firefox)
{
    FILE *out = firefox->out;
    const struct path_node *nodes = firefox->paths->nodes.items + 1;
    size_t count = firefox->paths->nodes.count - 1;
    fputs("\"stackTable\":{", out);
    ARRAY("frame", count, write_number(out, nodes[i].label));
    ARRAY("prefix", count, write_or_null(out, nodes[i].parent, nodes[i].parent - 1));
    fprintf(out, "\"length\":%zu},\n\"frameTable\":{", count);

    const struct location *locations = firefox->profile->locations.items;
    count = firefox->profile->locations.count;
    ARRAY("func", count, write_number(out, locations[i].function));
    ARRAY("line", count, write_or_null(out, locations[i].line, locations[i].line));
    ARRAY("category", count, write_number(out, category_of(firefox, locations[i].function)));
    ARRAY("subcategory", count, putc('0', out));
    ARRAY("address", count, fputs("-1", out));
    ARRAY("inlineDepth", count, putc('0', out));
    ARRAY("nativeSymbol", count, fputs("null", out));
    ARRAY("innerWindowID", count, fputs("null", out));
    ARRAY("column", count, fputs("null", out));
    fprintf(out, "\"length\":%zu},\n", count);
}

static void write_functions(struct firefox *firefox)
{
    FILE *out = firefox->out;
    const struct profile *profile = firefox->profile;
    const struct function *functions = profile->functions.items;
    size_t count = profile->functions.count;
    fputs("\"funcTable\":{", out);
    ARRAY("name", count, write_string_id(firefox, profile_text(profile, functions[i].name)));
    ARRAY("resource", count, write_number(out, functions[i].module));
    ARRAY(
        "source", count,
        write_or_null(out, functions[i].file, strings_add(&firefox->files, profile_text(profile, functions[i].file))));
    ARRAY("lineNumber", count, write_or_null(out, functions[i].line, functions[i].line));
    ARRAY("columnNumber", count, fputs("null", out));
    ARRAY("isJS", count, fputs("false", out));
    ARRAY("relevantForJS", count, fputs("false", out));
    fprintf(out, "\"length\":%zu},\n", count);
}

static void write_files_and_modules(struct firefox *firefox)
{
    FILE *out = firefox->out;
    const struct profile *profile = firefox->profile;
    size_t count = strings_count(&firefox->files);
    fputs("\"sources\":{", out);
    ARRAY("filename", count, write_string_id(firefox, strings_text(&firefox->files, (u32)i)));
    ARRAY("uuid", count, fputs("null", out));
    fprintf(out, "\"length\":%zu},\n\"resourceTable\":{", count);

    count = profile->modules.count;
    ARRAY("name", count, write_string_id(firefox, profile_text(profile, profile->modules.items[i].name)));
    ARRAY("type", count, putc('1', out)); /* A library. */
    ARRAY("lib", count, fputs("null", out));
    ARRAY("host", count, fputs("null", out));
    fprintf(out, "\"length\":%zu},\n", count);
}

static void write_meta(const struct firefox *firefox)
{
    FILE *out = firefox->out;
    const struct run *run = &firefox->profile->runs.items[1];
    fputs("\"meta\":{\"preprocessedProfileVersion\":60,\"version\":32,\"product\":", out);
    json_write_text(out, export_title(firefox->profile));
    fprintf(out,
            ",\"interval\":%" PRIu64 "e-6,\"startTime\":%" PRIu64 "e-6,\"processType\":0,\"stackwalk\":1,"
            "\"importedFrom\":\"spent\",\"symbolicated\":true,\"symbolicationNotSupported\":true,"
            "\"usesOnlyOneStackType\":true,\"sourceCodeIsNotOnSearchfox\":true,"
            "\"sampleUnits\":{\"time\":\"ms\",\"eventDelay\":\"ms\",\"threadCPUDelta\":\"ns\"},\"categories\":["
            "{\"name\":\"Other\",\"color\":\"grey\",\"subcategories\":[\"Other\"]},"
            "{\"name\":\"User\",\"color\":\"yellow\",\"subcategories\":[\"Other\"]},"
            "{\"name\":\"Kernel\",\"color\":\"orange\",\"subcategories\":[\"Other\"]}],\"markerSchema\":["
            "{\"name\":\"Marker\",\"display\":[\"marker-chart\",\"marker-table\",\"timeline-overview\"],"
            "\"fields\":[]}]},\n",
            run->period_ns ?: NS_PER_MS, run->started_unix_ns);
}

static void cleanup_firefox(struct firefox *firefox)
{
    paths_free(firefox->paths);
    strings_free(&firefox->strings);
    strings_free(&firefox->files);
    map_each (slot, &firefox->markers)
        vec_free(&slot->value);
    map_free(&firefox->markers);
}

struct error *export_firefox(FILE *out, const struct selection *selection, u32 event UNUSED)
{
    const struct profile *profile = selection->profile;
    AUTO(firefox) struct firefox firefox = {out, selection, profile, .paths = paths_new(selection, LABEL_LOCATION)};
    vec_each (marker, &profile->markers) {
        u32_vec *own = map_at(&firefox.markers, marker->thread);
        if (export_keeps_marker(selection, marker))
            vec_push(own, (u32)(marker - profile->markers.items));
    }
    struct selection every_repeat = *selection;
    every_repeat.divisor = 1;

    putc('{', out);
    write_meta(&firefox);
    fputs("\"libs\":[],\"threads\":[", out);
    export_each_thread(&every_repeat, 0, write_thread, &firefox);
    fputs("],\n\"shared\":{", out);
    write_stacks_and_frames(&firefox);
    write_functions(&firefox);
    write_files_and_modules(&firefox);
    ARRAY("stringArray", strings_count(&firefox.strings), json_write_text(out, strings_text(&firefox.strings, (u32)i)));
    fputs("\"nativeSymbols\":{\"libIndex\":[],\"address\":[],\"name\":[],\"functionSize\":[],\"length\":0}}}\n", out);
    return NULL;
}
