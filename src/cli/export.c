#include "formats/export.h"

#include <stdio_ext.h>

#include "base/same_file.h"
#include "cli/destination.h"
#include "cli/reading.h"

enum format {
    FOLDED,
    SVG,
    PPROF,
    FIREFOX,
    PERFETTO,
    CALLGRIND,
    NOT_CHOSEN,
};

enum {
    BUFFER_SIZE = 256 << 10
};

static const char *const format_names[] = {"folded", "svg", "pprof", "firefox", "perfetto", "callgrind", NULL};
static exporter *const exporters[] = {export_folded,  export_svg,      export_pprof,
                                      export_firefox, export_perfetto, export_callgrind};

struct settings {
    u32 format;
    const char *output, *event;
    struct reading_options reading;
};

static struct error *find_event(const struct selection *selection, const char *name, u32 *event)
{
    for (*event = 0; name && strcmp(export_event_name(selection, *event), name) != 0;)
        if (++*event == selection->profile->events.count)
            return error_usage("the recording has no event '%s'; `spent report` has a column for each that it has",
                               name);
    return NULL;
}

static struct error *write_to(const char *path, exporter *write, const struct selection *selection, u32 event)
{
    AUTO(destination_close) struct destination out;
    TRY(destination_open(&out, path));
    static char buffer[BUFFER_SIZE];
    setvbuf(out.stream, buffer, _IOFBF, sizeof buffer);
    __fsetlocking(out.stream, FSETLOCKING_BYCALLER);
    TRY(write(out.stream, selection, event));
    return destination_finish(&out);
}

static struct error *run(struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    const char *path = settings->output && strcmp(settings->output, "-") != 0 ? settings->output : NULL;
    if (settings->format == NOT_CHOSEN)
        return error_usage("choose a --format: folded, svg, pprof, firefox, perfetto or callgrind");
    if (settings->format == PPROF && !path && isatty(STDOUT_FILENO))
        return error_usage("pprof's format is binary; name a file with -o");
    if (settings->event && (settings->format == FIREFOX || settings->format == PERFETTO))
        return error_usage("--event does not apply to %s, which shows time", format_names[settings->format]);

    AUTO(reading_close) struct reading reading = {0};
    TRY(reading_open(&reading, invocation->operands, &settings->reading));
    u32 event;
    TRY(find_event(reading.selection, settings->event, &event));
    for (size_t i = 0; path && i <= invocation->operands.count; i++)
        if (file_is_same(path, invocation->operands.items[i] ?: reading.path))
            return error_usage("%s is the recording itself; name another file with -o", path);
    return write_to(path, exporters[settings->format], reading.selection, event);
}

static const struct option_group own_options = {
    "Options",
    OPTIONS({"format", 'f', "FORMAT", "What to write", FIELD(struct settings, format), .choices = format_names},
            {"output", 'o', "FILE", "Write here instead of to standard output", FIELD(struct settings, output)},
            {"event", 'e', "EVENT", "Weigh stacks by this event instead of by time", FIELD(struct settings, event)})};

static const struct command export = {
    .name = "export",
    .section = SECTION_CONVERTING,
    .summary = "Write a flame graph, or another tool's format",
    .description = "Writes the recording as folded stacks, as an SVG flame graph, or for pprof, the Firefox Profiler, "
                   "Perfetto or KCachegrind. Totals are the same as in `spent report`. Command lines are left out.",
    .operands = "[FILE...]",
    .max_operands = ANY_NUMBER,
    .examples = EXAMPLES({"spent export --format svg -o flame.svg", "A flame graph of the newest recording"},
                         {"spent export --format pprof -o cpu.pb.gz", "For go tool pprof, Pyroscope or Parca"},
                         {"spent export --format folded --weight blocked", "The stacks in which threads waited"}),
    .groups = GROUPS({&own_options, 0}, {&filter_option_group, offsetof(struct settings, reading)}),
    SETTINGS(struct settings, .format = NOT_CHOSEN),
    .run = run,
};
REGISTER(command, export);
