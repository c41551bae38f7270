#include "query/summary.h"

#include "base/figure.h"
#include "base/parallel.h"
#include "base/registry.h"
#include "base/text.h"
#include "query/groups.h"
#include "query/processes.h"
#include "query/stacks.h"
#include "query/summary_parts.h"
#include "query/tree.h"

#define MOST_HOTSPOTS 10
#define MOST_PROGRAMS 4
#define MOST_COMMANDS 3
#define MOST_MODULES 3
#define MANY_SLICES 100000 /* Enough to be worth a second thread. */
#define LEAST_PATH_SHARE 0.05
#define LEAST_SAMPLES 10 /* For a path or a shape to mean anything. */

DECLARE_REGISTRY(summary_part);

static const char *summary_keep(struct summary *summary, const char *text)
{
    return strings_text(&summary->strings, strings_add(&summary->strings, text));
}

void summary_add(struct summary *summary, enum finding_kind kind, u32 function, const char *command, const char *format,
                 ...)
{
    AUTO(free) char *text = FORMATTED(format);
    struct finding finding = {kind, summary_keep(summary, text), command, function};
    vec_each (other, &summary->findings)
        if (other->text == finding.text)
            return;
    size_t at = vec_push(&summary->findings, finding);
    for (; at && summary->findings.items[at - 1].kind > kind; at--)
        summary->findings.items[at] = summary->findings.items[at - 1];
    summary->findings.items[at] = finding;
}

const char *summary_function_name(struct summary *summary, const struct profile *profile, u32 function)
{
    AUTO(free) char *name = text_shorten_function(function_name(profile, function), 40);
    return summary_keep(summary, name);
}

static void count_tasks(const struct selection *selection, struct summary *summary)
{
    const struct profile *profile = selection->profile;
    AUTO(map_free) MAP(u64, bool) processes = {0};
    AUTO(map_free) MAP(u64, bool) threads = {0};
    vec_each (span, &selection->spans) {
        const struct thread *thread = &profile->threads.items[span->thread];
        const struct process *process = thread_process(profile, span->thread);
        if (thread_run(profile, span->thread)->repeat || thread->start >= span->end || thread->end < span->start)
            continue;
        *map_at(&processes, (u64)process->run << 32 | process->pid) = true;
        *map_at(&threads, (u64)process->run << 32 | thread->tid) = true;
    }
    summary->processes = (u32)processes.count;
    summary->threads = (u32)threads.count;
}

static void find_hottest_line(const struct selection *selection, const u64 *by_frame, struct hotspot *hotspot)
{
    const struct profile *profile = selection->profile;
    AUTO(map_free) MAP(u64, u64) lines = {0};
    u64 most = 0;
    for (u32 frame = 1; frame < profile->frames.count; frame++) {
        if (!by_frame[frame])
            continue;
        const struct location *at =
            &profile->locations.items[frame_location(profile, frame, selection->filter.no_inline)];
        if (at->function != hotspot->function || !at->line || !at->file)
            continue;
        u64 weight = *map_at(&lines, (u64)at->file << 32 | at->line) += by_frame[frame];
        if (weight > most) {
            most = weight;
            hotspot->file = at->file;
            hotspot->line = at->line;
        }
    }
}

static void find_hotspots(const struct selection *selection, const struct function_times *times,
                          struct summary *summary)
{
    const struct profile *profile = selection->profile;
    AUTO(vec_free) ranked_vec functions = {0};
    for (u32 function = 1; function < profile->functions.count; function++)
        if (times->amounts[function].self && !(summary->probes && function_is_probes(profile, function)))
            vec_push(&functions, {times->amounts[function].self, function});
    vec_sort(&functions, compare_ranked);
    summary->functions = functions.count;

    AUTO(free) u64 *by_frame = NEW_ARRAY(u64, profile->frames.count);
    for (size_t stack = 1; stack < profile->stacks.count; stack++)
        by_frame[profile->stacks.items[stack].frame] += times->by_stack[stack].weight;
    for (size_t at = 0; at < min_u64(functions.count, MOST_HOTSPOTS); at++) {
        u32 function = functions.items[at].id;
        struct hotspot hotspot = {function, .self = times->amounts[function].self, times->amounts[function].total};
        find_hottest_line(selection, by_frame, &hotspot);
        vec_push(&summary->hotspots, hotspot);
    }
}

/* Where no function stands out, modules say more. */
static void add_flat_finding(const struct selection *selection, const struct function_times *times,
                             struct summary *summary)
{
    const struct profile *profile = selection->profile;
    if (!summary->hotspots.count || summary->hotspots.items[0].self > summary->whole / 20 || summary->programs.count)
        return;
    AUTO(vec_free) ranked_vec modules = {0};
    for (u32 module = 0; module < profile->modules.count; module++)
        vec_push(&modules, {0, module});
    for (size_t function = 1; function < profile->functions.count; function++)
        modules.items[profile->functions.items[function].module].weight += times->amounts[function].self;
    vec_sort(&modules, compare_ranked);
    AUTO(free) char *list = text_copy("");
    for (size_t at = 0; at < min_u64(modules.count, MOST_MODULES) && modules.items[at].weight > summary->whole / 100;
         at++) {
        AUTO(free) char *earlier = list;
        list = text_format("%s%s %.0f%% %s", earlier,
                           at ? "," : " By module:", 100 * share_of(modules.items[at].weight, summary->whole),
                           profile_text(profile, profile->modules.items[modules.items[at].id].name));
    }
    summary_add(summary, FINDING_HOTSPOT, 0, summary->has_stacks ? "tree" : "report --by module",
                "No function stands out.%s%s", list, *list ? "." : "");
}

static bool is_start_up(const struct analysis *analysis, u32 function)
{
    return analysis->function_kinds[function] & KIND_SYSTEM ||
           strcmp(function_name(analysis->profile, function), "_start") == 0;
}

/* Follows the heaviest callee for as long as it has more time than its caller's own. */
static void find_path(const struct selection *selection, const struct function_times *times, struct summary *summary)
{
    if (!summary->has_stacks || (summary->weight == WEIGHT_CPU && summary->samples < LEAST_SAMPLES))
        return;
    AUTO(call_tree_free)
    struct call_tree *tree =
        call_tree_of_stacks(selection, times->by_stack, (struct tree_options){.least_share = LEAST_PATH_SHARE});
    const struct call_node *nodes = tree->nodes.items;
    u32 node = nodes[0].first_child;
    while (node && !nodes[node].first_child &&
           selection->profile->functions.items[nodes[node].function].flags & FUNCTION_BRACKETED)
        node = nodes[node].next_sibling;
    u32 own = node;
    while (own && is_start_up(selection->analysis, nodes[own].function))
        own = nodes[own].first_child;
    for (node = own ? own : node; node; node = nodes[node].first_child) {
        if (!summary->path.count || vec_last(&summary->path)->function != nodes[node].function)
            vec_push(&summary->path, {nodes[node].function, nodes[node].total});
        if (nodes[node].self >= nodes[nodes[node].first_child].total)
            break;
    }
}

/* So that the hot path has the program's own time. */
static void set_probes_aside(const struct selection *selection, struct function_times *times, struct summary *summary)
{
    const struct profile *profile = selection->profile;
    for (u32 stack = 1; stack < profile->stacks.count; stack++)
        if (function_is_probes(profile, stack_function(profile, stack, true)))
            times->by_stack[stack].weight = 0;
    summary_add(summary, FINDING_TRUST, 0, "report", "Shares are of the program's own time. The probes added %s to it.",
                figure_duration((i64)summary->probes).text);
}

static void find_programs(const struct selection *selection, struct summary *summary)
{
    AUTO(table_free) struct table *table = report_groups(selection, BY_PROGRAM);
    u64 runs = 0;
    for (size_t row = 0; row < table_row_count(table); row++)
        runs += (u64)table_row(table, row)[1].integer;
    for (size_t row = 0; runs > 1 && row < min_u64(table_row_count(table), MOST_PROGRAMS); row++) {
        const struct cell *cells = table_row(table, row);
        vec_push(&summary->programs, {cells[0].text, (u64)cells[1].integer, (u64)cells[2].integer, 0});
    }
}

/* The steps that held a build up, as opposed to the make, shell and compiler driver that waited for them. */
static void find_commands(const struct selection *selection, struct summary *summary)
{
    const struct profile *profile = selection->profile;
    AUTO(free) bool *runs = find_program_runs(profile);
    AUTO(free) u64 *cpu = NEW_ARRAY(u64, profile->processes.count);
    AUTO(free) u64 *children = NEW_ARRAY(u64, profile->processes.count);
    AUTO(selection_free) struct selection *first = selection_of_repeat(selection, 0);
    AUTO(free) u64 *by_thread = selection_by_thread(first, 0);
    for (size_t thread = 1; thread < profile->threads.count; thread++)
        cpu[profile->threads.items[thread].process] += by_thread[thread];
    AUTO(vec_free) ranked_vec steps = {0};
    for (u32 id = (u32)profile->processes.count; --id;) {
        const struct process *process = &profile->processes.items[id];
        u64 elapsed = excess(process->end, process->start);
        children[process->parent] += max_u64(elapsed, children[id]);
        bool only_waited = children[id] > elapsed / 2 && cpu[id] < elapsed / 4;
        if (runs[id] && cpu[id] && process->command && !only_waited && elapsed > summary->elapsed / 50)
            vec_push(&steps, {elapsed, id});
    }
    vec_sort(&steps, compare_ranked);
    if (steps.count == 1 &&
        strcmp(process_command(profile, &profile->processes.items[steps.items[0].id]), summary->command) == 0)
        return;
    for (size_t at = 0; at < min_u64(steps.count, MOST_COMMANDS); at++) {
        u32 id = steps.items[at].id;
        AUTO(free) char *brief = process_in_brief(profile, &profile->processes.items[id]);
        vec_push(&summary->commands, {summary_keep(summary, brief), 1, cpu[id], steps.items[at].weight});
    }
}

static const char *subject_of(const struct profile *profile)
{
    const struct run *run = vec_last(&profile->runs);
    if (run->command || run->program)
        return profile_text(profile, run->command ? run->command : run->program);
    return run->flags & RUN_WHOLE_SYSTEM ? "the whole system" : "a recording";
}

struct summarising {
    const struct selection *selection;
    struct summary *summary;
    struct function_times times;
    wait_group_vec waits;
};

/* In each round, the two jobs write to different members. */
static void add_up(void *context, size_t job, UNUSED unsigned worker)
{
    struct summarising *work = context;
    if (job == 0) {
        work->times = function_times_of(work->selection);
        return;
    }
    work->waits = group_waits(work->selection, WAIT_FIELD_FUNCTION | WAIT_FIELD_SYSCALL);
    count_tasks(work->selection, work->summary);
    if (work->summary->processes > 1)
        find_programs(work->selection, work->summary);
}

static void find_the_rest(void *context, size_t job, UNUSED unsigned worker)
{
    const struct summarising *work = context;
    const struct selection *selection = work->selection;
    if (job == 0) {
        find_path(selection, &work->times, work->summary);
        return;
    }
    find_hotspots(selection, &work->times, work->summary);
    if (work->summary->programs.count && selection->analysis->run_flags & RUN_LAUNCHED)
        find_commands(selection, work->summary);
    add_flat_finding(selection, &work->times, work->summary);
    add_thread_findings(selection, &work->times, &work->waits, work->summary);
    add_trust_findings(selection, &work->times, work->summary);
}

struct summary *query_summary(const struct selection *selection)
{
    const struct analysis *analysis = selection->analysis;
    struct summary *summary = NEW(struct summary);
    struct summarising work = {selection, summary, .waits = {0}};
    size_t workers = analysis->weights->events[0].starts[selection->profile->threads.count] > MANY_SLICES ? 2 : 1;
    parallel_for(2, workers, add_up, &work);
    AUTO(function_times_release) struct function_times times = work.times;
    summary->command = subject_of(selection->profile);
    summary->elapsed = times.load.elapsed;
    summary->probes = probes_time(selection->profile, times.amounts);
    summary->whole = times.amounts[0].self - summary->probes;
    if (summary->probes)
        set_probes_aside(selection, &times, summary);
    for (size_t effort = 0; effort < EFFORT_COUNT; effort++)
        summary->cpu += times.details[0].by_effort[effort];
    summary->samples = times.amounts[0].samples;
    summary->repeats = selection->divisor;
    summary->cpus = analysis->parallelism->cpus;
    summary->weight = selection->filter.weight;
    summary->has_stacks = analysis->run_flags & RUN_STACKS;
    parallel_for(2, workers, find_the_rest, &work);
    vec_free(&work.waits);
    registry_each (part, summary_part)
        (*part)->add_findings(selection, summary);
    return summary;
}

void summary_free(struct summary *summary)
{
    vec_free(&summary->hotspots);
    vec_free(&summary->path);
    vec_free(&summary->programs);
    vec_free(&summary->commands);
    vec_free(&summary->findings);
    strings_free(&summary->strings);
    free(summary);
}
