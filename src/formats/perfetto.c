/* The Trace Event format, which Perfetto, Chromium and speedscope open: each thread's stacks as nested slices. */
#include <inttypes.h>

#include "formats/export.h"
#include "formats/paths.h"
#include "formats/table_output.h"

enum {
    MAX_CALLS = 5000000, /* About a gigabyte, which is as much as those viewers load. */
    /* Samples are a jittered period apart. Closing gaps this small keeps a call that spans them in one piece. */
    PERIODS_CLOSED = 3,
};

struct trace {
    FILE *out; /* NULL while the calls are only counted. */
    const struct profile *profile;
    struct paths *paths;
    u64 calls;
    MAP(u32, u64) ends; /* By tid, which outlives its thread's row at an exec. */
    u32_vec entered;
    u32 pid, tid, node;
};

/* The system's numbers would clash between runs. */
static void select_thread(struct trace *trace, u32 thread)
{
    const struct profile *profile = trace->profile;
    bool one_run = profile->runs.count == 2;
    trace->pid = one_run ? thread_process(profile, thread)->pid : profile->threads.items[thread].process;
    trace->tid = one_run ? profile->threads.items[thread].tid : thread;
}

/*
 * Leaves the object open. A slice begins a tenth of a nanosecond late, or speedscope would pair it with the end of
 * another of the same name.
 */
static void start_event(const struct trace *trace, char phase, u64 time, const char *name)
{
    fprintf(trace->out, ",\n{\"ph\":\"%c\",\"pid\":%u,\"tid\":%u,\"ts\":%" PRIu64 ".%03u%s,\"name\":", phase,
            trace->pid, trace->tid, time / NS_PER_US, (unsigned)(time % NS_PER_US), phase == 'B' ? "1" : "");
    json_write_text(trace->out, name);
}

static void write_call_edge(struct trace *trace, char phase, u64 time, u32 node)
{
    trace->calls += phase == 'B';
    if (!trace->out)
        return;
    start_event(trace, phase, time, profile_text(trace->profile, trace->paths->nodes.items[node].label));
    fputs(",\"cat\":\"stack\"}", trace->out);
}

/* Leaves the calls that the new stack lacks, and enters those that it adds. */
static void move_to(struct trace *trace, u32 target, u64 time)
{
    const struct path_node *nodes = trace->paths->nodes.items;
    for (u32 from = trace->node, to = target; from != to;) {
        if (nodes[from].depth >= nodes[to].depth) {
            write_call_edge(trace, 'E', time, from);
            from = nodes[from].parent;
        } else {
            vec_push(&trace->entered, to);
            to = nodes[to].parent;
        }
    }
    while (trace->entered.count)
        write_call_edge(trace, 'B', time, trace->entered.items[--trace->entered.count]);
    trace->node = target;
}

static void write_name(const struct trace *trace, const char *key, const char *name)
{
    start_event(trace, 'M', 0, key);
    fputs(",\"cat\":\"__metadata\",\"args\":{\"name\":", trace->out);
    json_write_text(trace->out, name);
    fputs("}}", trace->out);
}

static void write_thread(void *context, u32 thread, const struct slice *slices, size_t count)
{
    struct trace *trace = context;
    const struct profile *profile = trace->profile;
    select_thread(trace, thread);
    if (trace->out) {
        AUTO(free) char *process = export_process_name(profile, profile->threads.items[thread].process);
        write_name(trace, "process_name", process);
        write_name(trace, "thread_name", profile_text(profile, profile->threads.items[thread].name));
    }
    u64 widest_gap = PERIODS_CLOSED * profile->runs.items[thread_process(profile, thread)->run].period_ns;
    u64 *now = map_at(&trace->ends, trace->tid);
    for (const struct slice *slice = slices; slice < slices + count && trace->calls <= MAX_CALLS; slice++) {
        if (slice->time > *now + (trace->node ? widest_gap : 0)) {
            move_to(trace, 0, *now);
            *now = slice->time;
        }
        move_to(trace, paths_add(trace->paths, 0, slice->stack), *now);
        *now += slice->weight;
    }
    move_to(trace, 0, *now);
}

/* Markers need not nest within calls, so they are asynchronous slices, which get tracks of their own. */
static void write_markers(struct trace *trace, const struct selection *selection)
{
    vec_each (marker, &trace->profile->markers) {
        if (!export_keeps_marker(selection, marker))
            continue;
        select_thread(trace, marker->thread);
        const char *phases = marker->duration ? "be" : "n";
        for (const char *phase = phases; *phase; phase++) {
            start_event(trace, *phase, marker->start + (*phase == 'e' ? marker->duration : 0),
                        export_marker_name(trace->profile, marker));
            fprintf(trace->out, ",\"cat\":\"marker\",\"id\":\"%td\"}", marker - trace->profile->markers.items);
        }
    }
}

static u64 write_events(FILE *out, const struct selection *selection, struct paths *paths)
{
    struct trace trace = {out, selection->profile, .paths = paths};
    export_each_thread(selection, 0, write_thread, &trace);
    if (out)
        write_markers(&trace, selection);
    map_free(&trace.ends);
    vec_free(&trace.entered);
    return trace.calls;
}

struct error *export_perfetto(FILE *out, const struct selection *selection, u32 event UNUSED)
{
    struct selection every_repeat = *selection;
    every_repeat.divisor = 1;
    AUTO(paths_free) struct paths *paths = paths_new(selection, LABEL_NAME);
    if (write_events(NULL, &every_repeat, paths) > MAX_CALLS)
        return error_new("the timeline has more than %d calls, too many for Perfetto to load; narrow it with --time, "
                         "--process or --thread",
                         MAX_CALLS);
    fputs("{\"traceEvents\":[\n{\"ph\":\"M\",\"pid\":0,\"tid\":0,\"ts\":0,\"name\":\"process_name\","
          "\"cat\":\"__metadata\",\"args\":{\"name\":\"spent\"}}",
          out);
    write_events(out, &every_repeat, paths);
    fputs("\n]}\n", out);
    return NULL;
}
