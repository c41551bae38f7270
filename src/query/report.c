#include "query/report.h"

#include "query/call_graph.h"
#include "query/cells.h"
#include "query/groups.h"

const char *const report_by_names[] = {"function", "module", "program", "process", "thread", "line",
                                       "cpu",      "rank",   "host",    "task",    NULL};

struct function_report {
    const struct selection *selection;
    struct function_times times;
    u64 *events;              /* By function, then by event. */
    struct call_graph *calls; /* Or NULL. */
    u32_vec rows;
    struct table *table;
};

static void count_events(struct function_report *report)
{
    const struct profile *profile = report->selection->profile;
    report->events = NEW_ARRAY(u64, profile->functions.count * profile->events.count);
    for (u32 event = 1; event < profile->events.count; event++) {
        AUTO(free) struct function_amount *amounts = selection_by_function(report->selection, event);
        for (size_t function = 1; function < profile->functions.count; function++)
            report->events[function * profile->events.count + event] = amounts[function].self;
    }
}

static int compare_functions(const void *left, const void *right, void *context)
{
    const struct function_report *report = context;
    u32 a = *(const u32 *)left, b = *(const u32 *)right;
    const struct function_amount *amounts = report->times.amounts;
    if (amounts[a].self != amounts[b].self)
        return COMPARE(amounts[b].self, amounts[a].self);
    if (amounts[a].total != amounts[b].total)
        return COMPARE(amounts[b].total, amounts[a].total);
    return strcmp(function_name(report->selection->profile, a), function_name(report->selection->profile, b));
}

static void choose_rows(struct function_report *report)
{
    const struct profile *profile = report->selection->profile;
    for (u32 function = 1; function < profile->functions.count; function++) {
        u64 any = report->times.amounts[function].total | report->times.details[function].elapsed;
        for (size_t event = 1; event < profile->events.count; event++)
            any |= report->events[function * profile->events.count + event];
        if (any)
            vec_push(&report->rows, function);
    }
    if (report->rows.count)
        qsort_r(report->rows.items, report->rows.count, sizeof(u32), compare_functions, report);
}

static bool has_intervals(const struct function_report *report)
{
    return report->selection->filter.weight == WEIGHT_CPU;
}

static void add_columns(const struct function_report *report)
{
    /* With one thread at a time, elapsed time only repeats self time. */
    bool parallel = report->times.load.by_running.count > 2 && has_intervals(report) &&
                    report->times.load.by_running.items[0] + report->times.load.by_running.items[1] <
                        report->times.load.elapsed - report->times.load.elapsed / 20;
    const struct column first[] = {
        {"function", COLUMN_FUNCTION, "Function", false},
        {"module", COLUMN_TEXT, "Module", false},
        {"self_s", COLUMN_SECONDS, "Self", true},
        {"total_s", COLUMN_SECONDS, "Total", false},
        {"samples", COLUMN_COUNT, NULL, false},
        {"self_low_s", COLUMN_SECONDS, NULL, false},
        {"self_high_s", COLUMN_SECONDS, NULL, false},
        {"elapsed_s", COLUMN_SECONDS, parallel ? "Elapsed" : NULL, false},
    };
    const struct column last[] = {
        {"margin_s", COLUMN_SECONDS, has_intervals(report) ? "Self +/-" : NULL, false},
        {"tied", COLUMN_TEXT, has_intervals(report) ? "" : NULL, false},
    };
    vec_append(&report->table->columns, first, COUNT_OF(first));
    add_event_columns(report->table, report->selection->profile);
    if (report->calls)
        table_add_column(report->table, (struct column){"calls", COLUMN_COUNT, "Calls", false});
    vec_append(&report->table->columns, last, COUNT_OF(last));
    for (size_t class = 0; class < UTILISATION_COUNT; class ++)
        table_add_column(report->table, (struct column){table_keep(report->table, "%s_s", utilisation_names[class]),
                                                        COLUMN_SECONDS, NULL, false});
    static const char *const efforts[EFFORT_COUNT] = {"effective_s", "spin_s", "overhead_s"};
    for (size_t effort = 0; effort < EFFORT_COUNT; effort++)
        table_add_column(report->table, (struct column){efforts[effort], COLUMN_SECONDS, NULL, false});
}

static void add_estimate(const struct function_report *report, u64 value)
{
    table_add_integer_if(report->table, has_intervals(report), (i64)value);
}

static bool is_tied(const struct function_report *report, size_t row)
{
    const u32 *rows = report->rows.items;
    return has_intervals(report) && row + 1 < report->rows.count && report->times.amounts[rows[row]].self &&
           !function_times_differ(&report->times, rows[row], rows[row + 1]);
}

static void add_row(const struct function_report *report, size_t row)
{
    const struct profile *profile = report->selection->profile;
    struct table *table = report->table;
    u32 function = report->rows.items[row];
    const struct function_amount *amount = &report->times.amounts[function];
    const struct function_detail *detail = &report->times.details[function];
    table_add_function(table, profile, function);
    table_add_integer(table, (i64)amount->self);
    table_add_integer(table, (i64)amount->total);
    table_add_integer(table, (i64)amount->samples);
    add_estimate(report, detail->low);
    add_estimate(report, detail->high);
    table_add_integer(table, (i64)detail->elapsed);
    add_event_cells(table, profile, &report->events[function * profile->events.count]);
    if (report->calls) {
        u64 calls = 0;
        bool known = call_graph_calls(report->calls, function, &calls);
        table_add_integer_if(table, known, (i64)calls);
    }
    add_estimate(report, max_u64(excess(detail->high, amount->self), excess(amount->self, detail->low)));
    table_add_text(table, is_tied(report, row) ? "~" : "");
    for (size_t class = 0; class < UTILISATION_COUNT; class ++)
        table_add_integer(table, (i64)detail->by_utilisation[class]);
    for (size_t effort = 0; effort < EFFORT_COUNT; effort++)
        table_add_integer(table, (i64)detail->by_effort[effort]);
}

static struct table *report_functions(const struct selection *selection)
{
    AUTO(call_graph_free) struct call_graph *calls = call_graph_new(selection);
    struct function_report report = {selection, function_times_of(selection), .calls = calls, .table = table_new()};
    count_events(&report);
    choose_rows(&report);
    add_columns(&report);
    report.table->whole = (i64)report.times.amounts[0].self;
    if (report.rows.count)
        any_vec_grow((struct any_vec *)&report.table->cells, report.rows.count * report.table->columns.count,
                     sizeof(struct cell));
    for (size_t row = 0; row < report.rows.count; row++)
        add_row(&report, row);
    if (report.rows.count && has_intervals(&report))
        report.table->legend = "+/- is the 95% margin. ~ marks a row that is within noise of the next heaviest.";
    function_times_release(&report.times);
    free(report.events);
    vec_free(&report.rows);
    return report.table;
}

/* Where the probes have a row of their own, the other rows get the shares that they would have without them. */
static void leave_out_probes(struct table *table)
{
    int self = table_find_column(table, "self_s");
    for (size_t row = 0; row < table_row_count(table); row++) {
        const struct cell *cells = table_row(table, row);
        if (cells[self].integer > 0 && cells[self].integer < table->whole && strcmp(cells[0].text, ROW_PROBES) == 0) {
            table->whole -= cells[self].integer;
            vec_push(&table->notes, "Shares are of the program's own time. " ROW_PROBES " came on top of it.");
            return;
        }
    }
}

struct table *query_report(const struct selection *selection, enum report_by by)
{
    struct table *table = by == BY_FUNCTION ? report_functions(selection) : report_groups(selection, by);
    if (by == BY_FUNCTION || by == BY_MODULE || by == BY_LINE)
        leave_out_probes(table);
    note_selection(table, selection);
    return table;
}
