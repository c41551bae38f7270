#include "query/groups.h"

#include "profile/shares.h"
#include "query/cells.h"
#include "query/stacks.h"
#include "query/visit.h"

struct group_key {
    u32 major, minor;
};

/* From `start` until the thread's next such row, its innermost task is `name`, or none for 0. */
struct task_step {
    u64 start;
    u32 thread, name;
};

struct groups {
    const struct selection *selection;
    const struct profile *profile;
    enum report_by by;
    MAP(struct group_key, u32) by_key; /* One more than the group's index. */
    VEC(struct group_key) keys;
    u64_vec sums; /* By group, then by event. */
    u32 event;    /* The one being added up. */
    VEC(struct task_step) tasks;
    u64_vec idle;                 /* By CPU. */
    MAP(u32, u32) line_functions; /* The first function seen in each group. */
    MAP(u32, u64) runs;           /* By program. */
};

static u32 add_to_group(struct groups *groups, struct group_key key, u64 weight)
{
    u32 *id = map_at(&groups->by_key, key);
    if (!*id) {
        *id = (u32)vec_push(&groups->keys, key) + 1;
        vec_resize(&groups->sums, groups->keys.count * groups->profile->events.count);
    }
    groups->sums.items[(*id - 1) * groups->profile->events.count + groups->event] += weight;
    return *id - 1;
}

static struct group_key key_of_thread(const struct groups *groups, u32 thread)
{
    const struct run *run = thread_run(groups->profile, thread);
    switch (groups->by) {
    case BY_PROGRAM:
        return (struct group_key){thread_process(groups->profile, thread)->name, 0};
    case BY_PROCESS:
        return (struct group_key){groups->profile->threads.items[thread].process, 0};
    case BY_RANK:
        return run->flags & RUN_RANKED ? (struct group_key){run->rank, true} : (struct group_key){0, false};
    case BY_HOST:
        return (struct group_key){run->host, 0};
    default:
        return (struct group_key){thread, 0};
    }
}

static void add_threads(struct groups *groups)
{
    AUTO(free) u64 *weights = selection_by_thread(groups->selection, groups->event);
    for (u32 thread = 1; thread < groups->profile->threads.count; thread++)
        if (weights[thread])
            add_to_group(groups, key_of_thread(groups, thread), weights[thread]);
}

static void add_stacks(struct groups *groups)
{
    const struct profile *profile = groups->profile;
    AUTO(free) struct amount *amounts = selection_by_stack(groups->selection, groups->event);
    for (u32 stack = 1; stack < profile->stacks.count; stack++) {
        if (!amounts[stack].weight)
            continue;
        u32 id = frame_location(profile, profile->stacks.items[stack].frame, groups->selection->filter.no_inline);
        const struct location *location = &profile->locations.items[id];
        /* Code with no lines is grouped by function instead. */
        struct group_key key = {location->file, location->file ? location->line : location->function};
        if (groups->by == BY_MODULE)
            key =
                (struct group_key){profile->modules.items[profile->functions.items[location->function].module].name, 0};
        u32 *function = map_at(&groups->line_functions, add_to_group(groups, key, amounts[stack].weight));
        *function = *function ? *function : location->function;
    }
}

static void add_to_cpu(void *context, const struct slice *slice)
{
    ((u64 *)context)[slice->cpu] += slice->weight;
}

static void add_cpus(struct groups *groups)
{
    AUTO(free) u64 *weights = NEW_ARRAY(u64, NO_CPU + 1);
    selection_visit_inline(groups->selection, groups->event, add_to_cpu, weights);
    for (u32 cpu = 0; cpu <= NO_CPU; cpu++)
        if (weights[cpu])
            add_to_group(groups, (struct group_key){cpu, 0}, weights[cpu]);
}

u64_vec idle_time_by_cpu(const struct selection *selection)
{
    const struct weights *weights = selection->analysis->weights;
    u64_vec by_cpu = {0};
    for (u32 thread = 1; thread < selection->profile->threads.count; thread++) {
        if (!thread_is_idle(selection->profile, thread) ||
            weights->states.starts[thread] == weights->states.starts[thread + 1])
            continue;
        /* An idle task never leaves its CPU. */
        u32 cpu = weights->states.items[weights->states.starts[thread + 1] - 1].cpu;
        struct slice_range range =
            slices_in_span(&weights->events[0], &(struct span){selection->from, selection->to, thread});
        for (const struct slice *slice = range.first; slice < range.end; slice++) {
            cpu = cpu == NO_CPU ? slice->cpu : cpu;
            if (cpu >= by_cpu.count)
                vec_resize(&by_cpu, cpu + 1);
            by_cpu.items[cpu] += slice->weight / selection->divisor;
        }
    }
    return by_cpu;
}

/* A CPU that did nothing else has a row too. */
static void add_idle_cpus(struct groups *groups)
{
    groups->idle = idle_time_by_cpu(groups->selection);
    for (u32 cpu = 0; cpu < groups->idle.count; cpu++)
        if (groups->idle.items[cpu])
            add_to_group(groups, (struct group_key){cpu, 0}, 0);
}

static int compare_tasks(const void *left, const void *right)
{
    const struct marker *a = left, *b = right;
    if (a->thread != b->thread)
        return COMPARE(a->thread, b->thread);
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(b->duration, a->duration);
}

static void find_task_steps(struct groups *groups)
{
    AUTO(vec_free) VEC(struct marker) tasks = {0};
    AUTO(vec_free) VEC(const struct marker *) open = {0};
    vec_each (marker, &groups->profile->markers)
        if (marker->kind == MARKER_TASK && marker->thread)
            vec_push(&tasks, *marker);
    vec_sort(&tasks, compare_tasks);
    vec_push(&tasks, {.thread = UINT32_MAX});
    vec_each (task, &tasks) {
        while (open.count) {
            const struct marker *inner = *vec_last(&open);
            u64 end = max_u64(saturating_add(inner->start, inner->duration), vec_last(&groups->tasks)->start);
            if (inner->thread == task->thread && end > task->start)
                break;
            open.count--;
            vec_push(&groups->tasks, {end, inner->thread, open.count ? (*vec_last(&open))->name : 0});
        }
        vec_push(&open, task);
        vec_push(&groups->tasks, {task->start, task->thread, task->name});
    }
}

static void add_to_task(void *context, const struct slice *slice)
{
    struct groups *groups = context;
    size_t after =
        vec_partition(&groups->tasks, step,
                      step->thread != slice->thread ? step->thread < slice->thread : step->start <= slice->time);
    /* Each thread's last step has no name, so another thread's is as good as none. */
    add_to_group(groups, (struct group_key){after ? groups->tasks.items[after - 1].name : 0, 0}, slice->weight);
}

bool *find_program_runs(const struct profile *profile)
{
    bool *runs = NEW_ARRAY(bool, profile->processes.count);
    for (size_t id = 1; id < profile->processes.count; id++) {
        const struct process *process = &profile->processes.items[id];
        runs[id] = true;
        if (process->flags & PROCESS_EXECED && !(profile->processes.items[process->parent].flags & PROCESS_EXECED))
            runs[process->parent] = !profile->processes.items[process->parent].parent;
    }
    return runs;
}

static void count_runs(struct groups *groups)
{
    AUTO(free) bool *uncounted = find_program_runs(groups->profile);
    vec_each (span, &groups->selection->spans) {
        u32 id = groups->profile->threads.items[span->thread].process;
        const struct process *process = &groups->profile->processes.items[id];
        if (uncounted[id] && process->start < span->end && process->end >= span->start) {
            uncounted[id] = false;
            ++*map_at(&groups->runs, process->name);
        }
    }
}

static void add_key_columns(struct table *table, enum report_by by)
{
    static const struct column columns[][3] = {
        [BY_MODULE] = {{"module", COLUMN_TEXT, "Module", false}},
        [BY_PROGRAM] = {{"program", COLUMN_TEXT, "Program", false}, {"runs", COLUMN_COUNT, "Runs", false}},
        [BY_PROCESS] = {{"pid", COLUMN_ID, "PID", false}, {"process", COLUMN_TEXT, "Process", false}},
        [BY_THREAD] = {{"pid", COLUMN_ID, "PID", false},
                       {"tid", COLUMN_ID, "TID", false},
                       {"thread", COLUMN_TEXT, "Thread", false}},
        [BY_LINE] = {{"file", COLUMN_TEXT, "File", false}, {"line", COLUMN_ID, "Line", false}},
        [BY_CPU] = {{"cpu", COLUMN_ID, "CPU", false}},
        [BY_RANK] = {{"rank", COLUMN_ID, "Rank", false}},
        [BY_HOST] = {{"host", COLUMN_TEXT, "Host", false}},
        [BY_TASK] = {{"task", COLUMN_TEXT, "Task", false}},
    };
    for (size_t at = 0; at < COUNT_OF(columns[0]) && columns[by][at].name; at++)
        table_add_column(table, columns[by][at]);
}

static void add_key_cells(struct table *table, struct groups *groups, struct group_key key)
{
    const struct profile *profile = groups->profile;
    switch (groups->by) {
    case BY_PROGRAM:
        table_add_text(table, profile_text(profile, key.major));
        u32 repeats = groups->selection->divisor;
        table_add_integer(table, (i64)((*map_at(&groups->runs, key.major) + repeats - 1) / repeats));
        break;
    case BY_PROCESS:
        table_add_integer(table, profile->processes.items[key.major].pid);
        table_add_text(table, profile_text(profile, profile->processes.items[key.major].name));
        break;
    case BY_THREAD:
        table_add_thread(table, profile, key.major);
        break;
    case BY_LINE:
        if (!key.major && profile->functions.items[key.minor].flags & FUNCTION_BRACKETED)
            table_add_text(table, function_name(profile, key.minor));
        else
            table_add_text(table, key.major ? profile_text(profile, key.major) : ROW_UNKNOWN);
        table_add_integer_if(table, key.major, key.minor);
        break;
    case BY_CPU:
        table_add_integer_if(table, key.major != NO_CPU, key.major);
        break;
    case BY_RANK:
        table_add_integer_if(table, key.minor, key.major);
        break;
    default:
        table_add_text(table, key.major               ? profile_text(profile, key.major)
                              : groups->by == BY_TASK ? "[no task]"
                                                      : ROW_UNKNOWN);
    }
}

static struct table *tabulate(struct groups *groups)
{
    const struct profile *profile = groups->profile;
    struct table *table = table_new();
    add_key_columns(table, groups->by);
    table_add_column(table, (struct column){"self_s", COLUMN_SECONDS, "Self", true});
    add_event_columns(table, profile);
    if (groups->by == BY_LINE)
        table_add_column(table, (struct column){"function", COLUMN_FUNCTION, "Function", false});
    if (groups->idle.count)
        table_add_column(table, (struct column){"idle_s", COLUMN_SECONDS, "Idle", false});
    for (u32 group = 0; group < groups->keys.count; group++) {
        const u64 *sums = &groups->sums.items[group * profile->events.count];
        add_key_cells(table, groups, groups->keys.items[group]);
        table_add_integer(table, (i64)sums[0]);
        add_event_cells(table, profile, sums);
        table->whole = (i64)((u64)table->whole + sums[0]);
        u32 cpu = groups->keys.items[group].major;
        if (groups->idle.count)
            table_add_integer(table, cpu < groups->idle.count ? (i64)groups->idle.items[cpu] : 0);
        if (groups->by == BY_LINE) {
            vec_push(&table->functions, *map_at(&groups->line_functions, group));
            table_add_text(table, function_name(profile, *vec_last(&table->functions)));
        }
    }
    table_sort_by(table, table_find_column(table, "self_s"), false);
    if (groups->by == BY_TASK && groups->tasks.count <= 1)
        vec_push(&table->notes, "The program marked no ITT tasks.");
    return table;
}

struct table *report_groups(const struct selection *selection, enum report_by by)
{
    struct groups groups = {.selection = selection, .profile = selection->profile, .by = by};
    if (by == BY_TASK)
        find_task_steps(&groups);
    if (by == BY_CPU)
        add_idle_cpus(&groups);
    if (by == BY_PROGRAM)
        count_runs(&groups);
    for (; groups.event < groups.profile->events.count; groups.event++) {
        if (by == BY_MODULE || by == BY_LINE)
            add_stacks(&groups);
        else if (by == BY_CPU)
            add_cpus(&groups);
        else if (by == BY_TASK)
            selection_visit(selection, groups.event, add_to_task, &groups);
        else
            add_threads(&groups);
    }
    struct table *table = tabulate(&groups);
    map_free(&groups.by_key);
    map_free(&groups.line_functions);
    map_free(&groups.runs);
    vec_free(&groups.keys);
    vec_free(&groups.sums);
    vec_free(&groups.tasks);
    vec_free(&groups.idle);
    return table;
}
