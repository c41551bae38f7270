#include "query/diff.h"

#include <math.h>

#include "base/text.h"
#include "query/call_graph.h"
#include "query/cells.h"
#include "query/functions.h"
#include "query/locks.h"
#include "query/matching.h"

#define ELAPSED "elapsed time"
#define CPU "CPU time"
#define CLOCK_GRAIN_NS (100 * NS_PER_US) /* What starting a process varies by. */
#define MOST_NAMED 3

struct differ {
    struct diff_options options;
    const struct selection *sides[SIDES];
    struct matching matching;
    struct comparison functions, times, counts;
};

static void add_value(struct comparison *comparison, const char *name, const char *qualifier, u64 value, double unit)
{
    struct compared *row = comparison_row(comparison, name, qualifier);
    row->pending += value;
    row->unit = fmax(row->unit, unit);
}

static void add_functions(struct differ *differ, enum side side, const struct selection *run)
{
    AUTO(free) struct function_amount *amounts = selection_by_function(run, 0);
    for (u32 function = 1; function < run->profile->functions.count; function++) {
        const struct function_amount *amount = &amounts[function];
        if (!(differ->options.total ? amount->total : amount->self))
            continue;
        struct match match = differ->matching.functions[side][function];
        struct compared *row = comparison_row(&differ->functions, match.name, match.qualifier);
        /* Functions that are compared as one may call each other, so their totals cannot be added. */
        row->pending = differ->options.total ? max_u64(row->pending, amount->total) : row->pending + amount->self;
        double unit = amount->samples ? (double)amount->self / (double)amount->samples : 0;
        row->unit = fmax(row->unit, fmax(run->filter.weight == WEIGHT_CPU ? unit : 0, (double)run->analysis->period));
        row->module = function_module_name(run->profile, function);
        row->function = side == AFTER ? function : 0;
    }
}

static void add_times(struct differ *differ, const struct selection *run, u32 repeat)
{
    u64 end = vec_last(&run->analysis->parallelism->curves[repeat])->time, cpu = 0;
    add_value(&differ->times, ELAPSED, "", excess(min_u64(end, run->to), run->from), CLOCK_GRAIN_NS);
    struct selection running = *run;
    running.filter.weight = WEIGHT_CPU;
    AUTO(free) u64 *by_thread = selection_by_thread(&running, 0);
    for (size_t thread = 1; thread < run->profile->threads.count; thread++)
        cpu += by_thread[thread];
    add_value(&differ->times, CPU, "", cpu, run->stacks ? (double)run->analysis->period : CLOCK_GRAIN_NS);
}

static bool has_event(const struct profile *profile, const char *name)
{
    for (size_t event = 1; event < profile->events.count; event++)
        if (strcmp(profile_text(profile, profile->events.items[event].name), name) == 0)
            return true;
    return false;
}

static void add_event(struct differ *differ, enum side side, const struct selection *run, u32 event)
{
    const char *name = profile_text(run->profile, run->profile->events.items[event].name);
    if (!has_event(differ->sides[!side]->profile, name))
        return;
    AUTO(free) struct function_amount *amounts = selection_by_function(run, event);
    double period = (double)run->profile->events.items[event].period;
    add_value(&differ->counts, name, "", amounts[0].self, run->stacks ? fmax(period, 1) : 1);
    for (u32 function = 1; function < run->profile->functions.count; function++) {
        u64 count = differ->options.total ? amounts[function].total : amounts[function].self;
        if (!count)
            continue;
        struct match match = differ->matching.functions[side][function];
        AUTO(free) char *measure = text_format("%s in %s", name, match.name);
        /* What a thread's few samples divide is no more certain than their number. */
        double unit = (double)amounts[function].self / (double)max_u64(amounts[function].samples, 1);
        add_value(&differ->counts, measure, match.qualifier, count, fmax(period, unit));
    }
}

static void add_calls(struct differ *differ, enum side side, const struct selection *run)
{
    AUTO(call_graph_free) struct call_graph *graph = call_graph_new(run);
    for (u32 function = 1; function < run->profile->functions.count; function++) {
        u64 calls = 0;
        if (!call_graph_calls(graph, function, &calls) || !calls)
            continue;
        struct match match = differ->matching.functions[side][function];
        AUTO(free) char *measure = text_format("calls of %s", match.name);
        add_value(&differ->counts, measure, match.qualifier, calls, 0);
    }
}

static void add_locks(struct differ *differ, const struct selection *run)
{
    static const struct {
        const char *column, *words;
    } measures[] = {{"wait_s", "waiting for"}, {"hold_s", "holding"}, {"acquired", "acquisitions of"}};
    AUTO(table_free) struct table *locks = NULL;
    /* It fails only if the filter names a lock that this side does not have, which then has no time. */
    AUTO(error_free) struct error *missing = query_locks(run, LOCKS_BY_LOCK, &locks);
    for (size_t at = 0; !missing && at < COUNT_OF(measures); at++) {
        int name = table_find_column(locks, "lock"), column = table_find_column(locks, measures[at].column);
        bool seconds = locks->columns.items[column].type == COLUMN_SECONDS;
        for (size_t row = 0; row < table_row_count(locks); row++) {
            const struct cell *cells = table_row(locks, row);
            /* Which instances of a lock are split out, and their numbers, change from run to run. */
            AUTO(free)
            char *measure =
                text_format("%s %.*s", measures[at].words, (int)strcspn(cells[name].text, "#"), cells[name].text);
            if (!cells[column].unavailable && cells[column].integer)
                add_value(seconds ? &differ->times : &differ->counts, measure, "", (u64)cells[column].integer,
                          seconds ? CLOCK_GRAIN_NS : 0);
        }
    }
}

static void add_side(struct differ *differ, enum side side)
{
    u32 shared_flags = differ->sides[BEFORE]->analysis->run_flags & differ->sides[AFTER]->analysis->run_flags;
    for (u32 repeat = 0; repeat < differ->sides[side]->divisor; repeat++) {
        AUTO(selection_free) struct selection *run = selection_of_repeat(differ->sides[side], repeat);
        add_functions(differ, side, run);
        add_times(differ, run, repeat);
        for (u32 event = 1; event < run->profile->events.count; event++)
            add_event(differ, side, run, event);
        if (shared_flags & RUN_CALLS)
            add_calls(differ, side, run);
        if (shared_flags & (RUN_LOCKS | RUN_KERNEL_LOCKS))
            add_locks(differ, run);
        comparison_end_run(&differ->functions, side);
        comparison_end_run(&differ->times, side);
        comparison_end_run(&differ->counts, side);
    }
}

static double relative_change(const struct compared *row)
{
    return ((double)row->means[AFTER] - (double)row->means[BEFORE]) / (double)row->means[BEFORE];
}

static void add_columns(struct table *table, bool functions, bool seconds)
{
    enum column_type type = seconds ? COLUMN_SECONDS : COLUMN_COUNT;
    const struct column columns[] = {
        {"before", type, "Before", false}, {"after", type, "After", false},
        {"change", type, "Change", false}, {"verdict", COLUMN_TEXT, "Verdict", false},
        {"change_low", type, NULL, false}, {"change_high", type, NULL, false},
        {"margin", type, "+/-", false},    {"change_share", COLUMN_SHARE, "", false},
    };
    table_add_column(table, (struct column){functions ? "function" : "measure", COLUMN_FUNCTION,
                                            functions ? "Function" : "Measure", false});
    if (functions)
        table_add_column(table, (struct column){"module", COLUMN_TEXT, NULL, false});
    for (size_t at = 0; at < COUNT_OF(columns); at++) {
        table_add_column(table, columns[at]);
        if (columns[at].type == COLUMN_SECONDS)
            vec_last(&table->columns)->name = table_keep(table, "%s_s", columns[at].name);
    }
}

static struct table *tabulate(const struct comparison *comparison, bool functions, bool seconds)
{
    static const char *const verdicts[2][3] = {{"fewer", "unclear", "more"}, {"faster", "unclear", "slower"}};
    struct table *table = table_new();
    add_columns(table, functions, seconds);
    vec_each (row, &comparison->rows) {
        table_add_text(table, table_keep(table, "%s", row->name));
        if (functions) {
            table_add_text(table, row->module);
            vec_push(&table->functions, row->function);
        }
        table_add_integer(table, row->means[BEFORE]);
        table_add_integer(table, row->means[AFTER]);
        table_add_integer(table, (i64)((u64)row->means[AFTER] - (u64)row->means[BEFORE]));
        table_add_text(table, verdicts[seconds][row->verdict + 1]);
        table_add_integer(table, row->low);
        table_add_integer(table, row->high);
        table_add_integer(table, row->high / 2 - row->low / 2);
        vec_push(&table->cells, {.real = relative_change(row), .unavailable = !row->means[BEFORE]});
    }
    return table;
}

static char *describe_change(const struct compared *row)
{
    AUTO(free) char *name = text_shorten_function(row->name, 40);
    if (!row->means[BEFORE] || !row->means[AFTER])
        return text_format("%s is %s", name, row->verdict > 0 ? "new" : "gone");
    if (relative_change(row) >= 1)
        return text_format("%s takes %.1f times as long", name, relative_change(row) + 1);
    return text_format("%s is %.0f%% %s", name, fabs(relative_change(row)) * 100,
                       row->verdict > 0 ? "slower" : "faster");
}

static const struct compared *find_row(const struct comparison *comparison, const char *name)
{
    const struct compared *row = comparison->rows.items;
    while (strcmp(row->name, name) != 0)
        row++;
    return row;
}

static size_t count_verdicts(const struct comparison *comparison)
{
    return vec_partition(&comparison->rows, row, row->verdict);
}

static const char *write_sentence(const struct differ *differ, struct table *keeper)
{
    size_t changed = count_verdicts(&differ->functions), named = min_u64(changed, MOST_NAMED);
    const char *text = changed ? "" : "No function changed beyond noise";
    for (size_t at = 0; at < named; at++) {
        AUTO(free) char *change = describe_change(&differ->functions.rows.items[at]);
        text = table_keep(keeper, "%s%s%s", text, !at ? "" : at + 1 < named ? ", " : " and ", change);
    }
    if (changed > named)
        text = table_keep(keeper, "%s; %zu more changed too", text, changed - named);
    else if (changed)
        text = table_keep(keeper, "%s; %s changed beyond noise", text,
                          count_verdicts(&differ->counts) ? "no other function" : "nothing else");
    const struct compared *elapsed = find_row(&differ->times, ELAPSED), *cpu = find_row(&differ->times, CPU);
    const struct compared *whole = elapsed->verdict && elapsed->means[BEFORE] ? elapsed : cpu;
    if (whole->verdict && whole->means[BEFORE])
        return table_keep(keeper, "%s. In all, %s %s by %.0f%%.", text, whole->name,
                          whole->verdict > 0 ? "rose" : "fell", fabs(relative_change(whole)) * 100);
    bool any = changed || count_verdicts(&differ->times) || count_verdicts(&differ->counts);
    return any ? table_keep(keeper, "%s.", text) : "Nothing changed beyond noise.";
}

static const char *write_basis(const struct differ *differ, struct table *keeper)
{
    u32 before = differ->functions.runs[BEFORE], after = differ->functions.runs[AFTER];
    if (before == 1 && after == 1)
        return "With one run a side only sampling noise is known, so small changes get no verdict. Record with "
               "--repeat 5 to measure how runs vary.";
    return table_keep(keeper,
                      "Means of %u run%s before and %u after. The chance of any false verdict in a table is 1%%.",
                      before, before == 1 ? "" : "s", after);
}

static double rise_of(const struct compared *row)
{
    return row->verdict > 0 && row->means[BEFORE] ? relative_change(row) : 0;
}

struct diff *query_diff(const struct selection *before, const struct selection *after, struct diff_options options)
{
    struct differ differ = {options, {before, after}, .matching = matching_of(before->profile, after->profile)};
    add_side(&differ, BEFORE);
    add_side(&differ, AFTER);
    double drift = options.drift_given ? options.drift : USUAL_DRIFT;
    comparison_judge(&differ.functions, (struct judging){drift, .by_size = true});
    comparison_judge(&differ.times, (struct judging){drift, .by_size = true});
    comparison_judge(&differ.counts, (struct judging){drift, .by_size = false});

    struct diff *diff = NEW(struct diff);
    diff->functions = tabulate(&differ.functions, true, true);
    diff->measures = tabulate(&differ.times, false, true);
    diff->counts = tabulate(&differ.counts, false, false);
    diff->sentence = write_sentence(&differ, diff->measures);
    diff->basis = write_basis(&differ, diff->measures);
    diff->elapsed_rise = selection_has_every_task(after) ? rise_of(find_row(&differ.times, ELAPSED)) : 0;
    diff->cpu_rise = rise_of(find_row(&differ.times, CPU));
    note_warnings(diff->functions, before->profile);
    note_warnings(diff->functions, after->profile);
    comparison_release(&differ.functions);
    comparison_release(&differ.times);
    comparison_release(&differ.counts);
    matching_release(&differ.matching);
    return diff;
}

void diff_free(struct diff *diff)
{
    table_free(diff->functions);
    table_free(diff->measures);
    table_free(diff->counts);
    free(diff);
}
