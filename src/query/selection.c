#include "query/selection.h"

#include <regex.h>

#include "base/text.h"
#include "profile/shares.h"
#include "query/stacks.h"
#include "query/visit.h"

/* The kernel cuts a task's name to this. */
#define TASK_NAME_LENGTH 15

static bool task_is_named(const char *task, const char *name)
{
    return strcmp(task, name) == 0 || (strlen(task) == TASK_NAME_LENGTH && strncmp(task, name, TASK_NAME_LENGTH) == 0);
}

/* "libc" and "libc.so" both mean libc.so.6. */
static bool module_is_named(const struct profile *profile, const struct module *module, const char *name)
{
    const char *own = profile_text(profile, module->name);
    size_t length = strlen(name);
    if (strncmp(own, name, length) == 0 && (!own[length] || (own[length] == '.' && strstr(own, ".so"))))
        return true;
    return module->path && strcmp(profile_text(profile, module->path), name) == 0;
}

static bool keeps_thread(const struct profile *profile, const struct filter *filter, u32 id)
{
    const struct thread *thread = &profile->threads.items[id];
    const struct process *process = thread_process(profile, id);
    return !thread_is_idle(profile, id) && (!filter->pid || process->pid == filter->pid) &&
           (!filter->tid || thread->tid == filter->tid) &&
           (!filter->process || task_is_named(profile_text(profile, process->name), filter->process)) &&
           (!filter->thread || task_is_named(profile_text(profile, thread->name), filter->thread));
}

static void select_threads(struct selection *selection)
{
    const struct filter *filter = &selection->filter;
    size_t count = selection->profile->threads.count;
    selection->threads = NEW_ARRAY(bool, count);
    for (size_t at = 0; at < filter->thread_count; at++)
        if (filter->threads[at] < count)
            selection->threads[filter->threads[at]] = true;
    for (u32 thread = 1; thread < count; thread++) {
        bool listed = !filter->thread_count || selection->threads[thread];
        selection->threads[thread] = listed && keeps_thread(selection->profile, filter, thread);
        if (selection->threads[thread] && selection->from < selection->to)
            vec_push(&selection->spans, {selection->from, selection->to, thread});
    }
}

static struct error *select_focus(struct selection *selection)
{
    const struct profile *profile = selection->profile;
    regex_t pattern;
    int failure = regcomp(&pattern, selection->filter.focus, REG_EXTENDED | REG_NOSUB);
    if (failure) {
        char cause[128];
        regerror(failure, &pattern, cause, sizeof cause);
        return error_usage("--focus '%s' is not a regular expression: %s", selection->filter.focus, cause);
    }
    AUTO(free) bool *functions = NEW_ARRAY(bool, profile->functions.count);
    for (u32 function = 1; function < profile->functions.count; function++)
        functions[function] = regexec(&pattern, function_name(profile, function), 0, NULL, 0) == 0;
    regfree(&pattern);

    AUTO(free) bool *frames = NEW_ARRAY(bool, profile->frames.count);
    for (u32 frame = 1; frame < profile->frames.count; frame++)
        frame_each_location (location, profile, frame, false)
            frames[frame] |= functions[profile->locations.items[location].function];
    selection->stacks = NEW_ARRAY(bool, profile->stacks.count);
    for (size_t id = 1; id < profile->stacks.count; id++) {
        const struct stack *stack = &profile->stacks.items[id];
        selection->stacks[id] = frames[stack->frame] || selection->stacks[stack->parent];
    }
    return NULL;
}

static void select_module(struct selection *selection)
{
    const struct profile *profile = selection->profile;
    AUTO(free) bool *modules = NEW_ARRAY(bool, profile->modules.count);
    for (size_t module = 1; module < profile->modules.count; module++)
        modules[module] = module_is_named(profile, &profile->modules.items[module], selection->filter.module);
    bool *stacks = NEW_ARRAY(bool, profile->stacks.count);
    for (u32 stack = 1; stack < profile->stacks.count; stack++)
        stacks[stack] = selection_has_stack(selection, stack) &&
                        modules[profile->frames.items[profile->stacks.items[stack].frame].module];
    free(selection->stacks);
    selection->stacks = stacks;
}

struct error *selection_new(const struct analysis *analysis, const struct filter *filter, struct selection **result)
{
    AUTO(selection_free) struct selection *selection = NEW(struct selection);
    *selection = (struct selection){
        .analysis = analysis,
        .profile = analysis->profile,
        .filter = *filter,
        .from = filter->from,
        .to = filter->to ? filter->to : UINT64_MAX,
        .divisor = analysis->weights->repeats,
    };
    select_threads(selection);
    if (filter->focus)
        TRY(select_focus(selection));
    if (filter->module)
        select_module(selection);
    if (filter->holding) {
        AUTO(vec_free) span_vec held = {0};
        TRY(lock_hold_spans(analysis, filter->holding, &held));
        selection_narrow(selection, &held);
    }
    *result = TAKE(selection);
    return NULL;
}

void selection_free(struct selection *selection)
{
    free(selection->threads);
    free(selection->stacks);
    vec_free(&selection->listed);
    vec_free(&selection->spans);
    free(selection);
}

static int compare_spans(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    return a->thread != b->thread ? COMPARE(a->thread, b->thread) : COMPARE(a->start, b->start);
}

static void append_span(span_vec *spans, struct span span)
{
    if (span.start >= span.end)
        return;
    if (spans->count && vec_last(spans)->thread == span.thread && vec_last(spans)->end >= span.start)
        vec_last(spans)->end = max_u64(vec_last(spans)->end, span.end);
    else
        vec_push(spans, span);
}

void selection_narrow(struct selection *selection, span_vec *spans)
{
    AUTO(vec_free) span_vec merged = {0};
    vec_sort(spans, compare_spans);
    vec_each (span, spans)
        append_span(&merged, *span);
    span_vec both = {0};
    for (size_t kept = 0, other = 0; kept < selection->spans.count && other < merged.count;) {
        const struct span *a = &selection->spans.items[kept], *b = &merged.items[other];
        if (a->thread == b->thread)
            append_span(&both, (struct span){max_u64(a->start, b->start), min_u64(a->end, b->end), a->thread});
        if (a->thread != b->thread ? a->thread < b->thread : a->end < b->end)
            kept++;
        else
            other++;
    }
    vec_free(&selection->spans);
    selection->spans = both;
    selection->narrowed = true;
}

struct selection *selection_of_repeat(const struct selection *selection, u32 repeat)
{
    const struct profile *profile = selection->profile;
    struct selection *part = NEW(struct selection);
    *part = *selection;
    part->divisor = 1;
    part->threads = NEW_ARRAY(bool, profile->threads.count);
    for (u32 thread = 1; thread < profile->threads.count; thread++)
        part->threads[thread] = selection->threads[thread] && thread_run(profile, thread)->repeat == repeat;
    /* The filter says so too, for queries that go by it. Row 0 is no thread, and keeps the list from being empty. */
    part->listed = (u32_vec){0};
    for (u32 thread = 0; thread < profile->threads.count; thread++)
        if (!thread || part->threads[thread])
            vec_push(&part->listed, thread);
    part->filter.threads = part->listed.items;
    part->filter.thread_count = part->listed.count;
    if (selection->stacks)
        part->stacks = memcpy(NEW_ARRAY(bool, profile->stacks.count), selection->stacks, profile->stacks.count);
    part->spans = (span_vec){0};
    vec_each (span, &selection->spans)
        if (part->threads[span->thread])
            vec_push(&part->spans, *span);
    return part;
}

bool selection_has_every_task(const struct selection *selection)
{
    for (u32 thread = 1; thread < selection->profile->threads.count; thread++)
        if (!selection->threads[thread] && !thread_is_idle(selection->profile, thread))
            return false;
    return !selection->stacks && !selection->narrowed;
}

struct slice_range slices_in_span(const struct slices *slices, const struct span *span)
{
    struct {
        const struct slice *items;
        size_t count;
    } own = {slices->items + slices->starts[span->thread],
             slices->starts[span->thread + 1] - slices->starts[span->thread]};
    return (struct slice_range){own.items + vec_partition(&own, slice, slice->time < span->start),
                                own.items + vec_partition(&own, slice, slice->time < span->end)};
}

void visit_blocked_span(const struct selection *selection, const struct span *span, slice_visitor *visit, void *context)
{
    const struct slices *blocked = &selection->analysis->weights->blocked;
    struct slice_range range = slices_in_span(blocked, span);
    if (range.first > blocked->items + blocked->starts[span->thread])
        range.first--;
    for (const struct slice *slice = range.first; slice < range.end; slice++) {
        struct slice clipped = *slice;
        clipped.time = max_u64(slice->time, span->start);
        clipped.weight = excess(min_u64(saturating_add(slice->time, slice->weight), span->end), clipped.time);
        if (!clipped.weight || !selection_has_stack(selection, slice->stack))
            continue;
        clipped.weight /= selection->divisor;
        visit(context, &clipped);
    }
}

void selection_visit(const struct selection *selection, u32 event, slice_visitor *visit, void *context)
{
    selection_visit_inline(selection, event, visit, context);
}

static void add_to_stack(void *context, const struct slice *slice)
{
    struct amount *amount = (struct amount *)context + slice->stack;
    amount->weight += slice->weight;
    amount->samples += slice->samples;
}

struct amount *selection_by_stack(const struct selection *selection, u32 event)
{
    struct amount *amounts = NEW_ARRAY(struct amount, selection->profile->stacks.count);
    advise_huge_pages(amounts, selection->profile->stacks.count * sizeof *amounts);
    selection_visit_inline(selection, event, add_to_stack, amounts);
    return amounts;
}

static void add_to_thread(void *context, const struct slice *slice)
{
    ((u64 *)context)[slice->thread] += slice->weight;
}

u64 *selection_by_thread(const struct selection *selection, u32 event)
{
    u64 *weights = NEW_ARRAY(u64, selection->profile->threads.count);
    selection_visit_inline(selection, event, add_to_thread, weights);
    return weights;
}

static struct error *nothing_named(const char *kind, const char *name, const text_vec *names)
{
    AUTO(free) char *suggestion = text_suggest(name, names->items, names->count);
    struct error *error = error_new("this recording has no %s named '%s'", kind, name);
    return suggestion ? error_advise(error, "%s", suggestion)
                      : error_advise(error, "'spent report --by %s' lists them", kind);
}

/* `matches` is an expression in the pointer `row`. */
#define CHECK_NAME(kind, wanted, table, matches)                                              \
    do {                                                                                      \
        AUTO(vec_free) text_vec names = {0};                                                  \
        AUTO(map_free) MAP(u32, bool) seen = {0};                                             \
        bool found = !(wanted);                                                               \
        for (__auto_type row = (table)->items + 1; !found && row <= vec_last(table); row++) { \
            found = (matches);                                                                \
            if (!map_find(&seen, row->name))                                                  \
                vec_push(&names, profile_text(profile, row->name));                           \
            *map_at(&seen, row->name) = true;                                                 \
        }                                                                                     \
        if (!found)                                                                           \
            return nothing_named(kind, wanted, &names);                                       \
    } while (0)

struct error *filter_check_names(const struct profile *profile, const struct filter *filter)
{
    CHECK_NAME("process", filter->process, &profile->processes,
               task_is_named(profile_text(profile, row->name), filter->process));
    CHECK_NAME("thread", filter->thread, &profile->threads,
               task_is_named(profile_text(profile, row->name), filter->thread));
    CHECK_NAME("module", filter->module, &profile->modules, module_is_named(profile, row, filter->module));
    return NULL;
}
