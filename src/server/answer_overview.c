/* What the page needs once, and the summary. */
#include "query/cells.h"
#include "query/kinds.h"
#include "query/parallelism.h"
#include "query/processes.h"
#include "query/summary.h"
#include "query/threads.h"
#include "query/uarch.h"
#include "server/encode.h"

#define MAIN_MODULES 3

static json_t *encode_processes(const struct profile *profile)
{
    json_t *processes = json_array();
    vec_each (process, &profile->processes) {
        AUTO(free) char *brief = command_in_brief(profile_text(profile, process->command));
        json_array_append_new(processes,
                              json_pack("{sI so so so sI sb sI sb}", "pid", WHOLE(process->pid), "name",
                                        encode_string(profile, process->name), "command",
                                        encode_string(profile, process->command), "brief", encode_text(brief), "parent",
                                        WHOLE(process->parent), "execed", !!(process->flags & PROCESS_EXECED), "repeat",
                                        WHOLE(profile->runs.items[process->run].repeat), "idle",
                                        !!(process->flags & PROCESS_IDLE)));
    }
    return processes;
}

static json_t *encode_threads(const struct analysis *analysis)
{
    const struct profile *profile = analysis->profile;
    json_t *threads = json_array();
    for (u32 row = 0; row < profile->threads.count; row++) {
        const struct thread *thread = &profile->threads.items[row];
        json_array_append_new(threads, json_pack("{sI sI so sI sI sI}", "process", WHOLE(thread->process), "tid",
                                                 WHOLE(thread->tid), "name", encode_string(profile, thread->name),
                                                 "from", WHOLE(thread->start), "to", WHOLE(thread->end), "running",
                                                 WHOLE(analysis->weights->times[row].running)));
    }
    return threads;
}

static bool has_unknown_states(const struct analysis *analysis)
{
    for (u32 thread = 1; thread < analysis->profile->threads.count; thread++) {
        const struct thread_times *times = &analysis->weights->times[thread];
        if (times->unknown + times->paused > analysis->duration / 100 ||
            (times->running > analysis->duration / 100 && !thread_has_switches(&analysis->weights->states, thread)))
            return true;
    }
    return false;
}

/* The names of the program's own modules that have the most functions, which the flame graph colours apart. */
static json_t *encode_main_modules(const struct analysis *analysis)
{
    const struct profile *profile = analysis->profile;
    AUTO(map_free) MAP(u32, u64) counts = {0};
    for (u32 function = 1; function < profile->functions.count; function++)
        if (!(analysis->function_kinds[function] & KIND_SYSTEM))
            ++*map_at(&counts, profile->modules.items[profile->functions.items[function].module].name);
    AUTO(vec_free) ranked_vec ranked = {0};
    map_each (slot, &counts)
        vec_push(&ranked, {slot->value, slot->key});
    vec_sort(&ranked, compare_ranked);
    json_t *names = json_array();
    for (size_t at = 0; at < min_u64(ranked.count, MAIN_MODULES); at++)
        json_array_append_new(names, encode_string(profile, ranked.items[at].id));
    return names;
}

static json_t *encode_contents(const struct analysis *analysis)
{
    u32 flags = analysis->run_flags;
    return json_pack("{sb sb sb sb sb sb sb}", "stacks", !!(flags & RUN_STACKS), "waits", !!(flags & RUN_WAITS),
                     "locks", !!(flags & (RUN_LOCKS | RUN_KERNEL_LOCKS)), "calls", !!(flags & RUN_CALLS), "uarch",
                     uarch_is_recorded(analysis->profile), "markers", analysis->profile->markers.count > 0, "unknown",
                     has_unknown_states(analysis));
}

static const struct run *first_run(const struct profile *profile)
{
    return &profile->runs.items[profile->runs.count > 1];
}

static struct error *answer_overview(const struct request *request, json_t **answer)
{
    const struct analysis *analysis = request->analysis;
    const struct profile *profile = request->profile;
    const struct server_options *options = request->options;
    *answer = json_pack("{so so so so sI sI sI so so so so}", "file", encode_text(options->name), "before",
                        options->before ? encode_text(options->before_name) : json_null(), "program",
                        encode_string(profile, first_run(profile)->program), "command",
                        encode_string(profile, first_run(profile)->command), "duration", WHOLE(analysis->duration),
                        "cpus", WHOLE(analysis->parallelism->cpus), "repeats", WHOLE(analysis->weights->repeats), "has",
                        encode_contents(analysis), "modules", encode_main_modules(analysis), "processes",
                        encode_processes(profile), "threads", encode_threads(analysis));
    return NULL;
}

static json_t *encode_findings(const struct analysis *analysis, const struct summary *summary)
{
    static const char *const kinds[] = {
        [FINDING_HOTSPOT] = "hotspot", [FINDING_SERIAL] = "serial", [FINDING_WAITING] = "waiting",
        [FINDING_IDLE] = "idle",       [FINDING_LOCK] = "lock",     [FINDING_CALLS] = "calls",
        [FINDING_UARCH] = "uarch",     [FINDING_TRUST] = "trust",   [FINDING_WARNING] = "warning",
        [FINDING_HINT] = "hint",
    };
    json_t *findings = json_array();
    vec_each (finding, &summary->findings)
        json_array_append_new(findings, json_pack("{ss so so so}", "kind", kinds[finding->kind], "text",
                                                  encode_text(finding->text), "command", encode_text(finding->command),
                                                  "function", encode_function(analysis, finding->function)));
    return findings;
}

static json_t *encode_hotspots(const struct analysis *analysis, const struct summary *summary)
{
    json_t *hotspots = json_array();
    vec_each (hotspot, &summary->hotspots)
        json_array_append_new(hotspots,
                              json_pack("{so so sI sI}", "function", encode_function(analysis, hotspot->function),
                                        "file", encode_string(analysis->profile, hotspot->file), "line",
                                        WHOLE(hotspot->line), "self", WHOLE(hotspot->self)));
    return hotspots;
}

static json_t *encode_path(const struct analysis *analysis, const struct summary *summary)
{
    json_t *path = json_array();
    vec_each (step, &summary->path)
        json_array_append_new(path, json_pack("{so sI}", "function", encode_function(analysis, step->function), "total",
                                              WHOLE(step->total)));
    return path;
}

static json_t *encode_programs(const struct summary_program *programs, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_pack("{so sI sI sI}", "name", encode_text(programs[i].name), "runs",
                                              WHOLE(programs[i].runs), "cpu", WHOLE(programs[i].cpu), "elapsed",
                                              WHOLE(programs[i].elapsed)));
    return list;
}

static json_t *encode_collection(const struct profile *profile, const struct summary *summary)
{
    const struct run *run = first_run(profile);
    return json_pack("{so so sb so sI so sI so so sI so}", "source", encode_text(summary->source), "clock",
                     encode_string(profile, run->clock), "nmi", !!(run->flags & RUN_NMI), "rate",
                     encode_real(summary->rate), "samples", WHOLE(summary->samples), "complete",
                     summary->complete_share < 0 ? json_null() : encode_real(summary->complete_share), "lost",
                     WHOLE(summary->lost_records), "processor", encode_string(profile, run->cpu_model), "kernel",
                     encode_string(profile, run->kernel), "started", WHOLE(run->started_unix_ns / NS_PER_MS), "status",
                     run->flags & RUN_EXITED ? json_integer(run->exit_status) : json_null());
}

static struct error *answer_summary(const struct request *request, json_t **answer)
{
    const struct analysis *analysis = request->analysis;
    AUTO(summary_free) struct summary *summary = query_summary(request->selection);
    AUTO(table_free) struct table *histogram = query_cpus_in_use(request->selection);
    *answer = json_pack(
        "{sI sI sI sI sI so so so so so so so}", "elapsed", WHOLE(summary->elapsed), "cpu", WHOLE(summary->cpu),
        "whole", WHOLE(summary->whole), "processes", WHOLE(summary->processes), "threads", WHOLE(summary->threads),
        "findings", encode_findings(analysis, summary), "hotspots", encode_hotspots(analysis, summary), "path",
        encode_path(analysis, summary), "programs", encode_programs(summary->programs.items, summary->programs.count),
        "commands", encode_programs(summary->commands.items, summary->commands.count), "histogram",
        encode_table(analysis, histogram, "", SIZE_MAX), "collection", encode_collection(request->profile, summary));
    return NULL;
}

ENDPOINT(overview, json);
ENDPOINT(summary, json);
