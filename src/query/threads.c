#include "query/threads.h"

#include "profile/shares.h"
#include "query/cells.h"
#include "query/report.h"
#include "query/visit.h"

#define TIMELINE_CELLS 24
#define NAMESAKE_ROWS 30

/* A thread's time in the selection, in all and in each cell of its timeline. */
struct thread_row {
    struct thread_times times;
    struct timeline_cell {
        u64 alive, running, runnable;
    } cells[TIMELINE_CELLS];
    u64 from, step; /* Of the timeline. */
    u64 life;
};

enum cell_part {
    PART_ALIVE,
    PART_RUNNING,
    PART_RUNNABLE
};

static void paint(struct thread_row *row, u64 start, u64 end, enum cell_part part)
{
    start = max_u64(start, row->from);
    for (u64 at = (start - row->from) / row->step; at < TIMELINE_CELLS && start < end; at++) {
        u64 length = min_u64(end, saturating_add(row->from, (at + 1) * row->step)) - start;
        struct timeline_cell *cell = &row->cells[at];
        *(part == PART_ALIVE ? &cell->alive : part == PART_RUNNING ? &cell->running : &cell->runnable) += length;
        start += length;
    }
}

static void add_cpu_slice(void *context, const struct slice *slice)
{
    struct thread_row *row = context;
    row->times.running += slice->weight;
    paint(row, excess(slice->time, slice->weight), slice->time, PART_RUNNING);
}

static void add_blocked_slice(void *context, const struct slice *slice)
{
    ((struct thread_row *)context)->times.blocked += slice->weight;
}

static void add_span(const struct selection *selection, const struct span *span, struct thread_row *row)
{
    const struct profile *profile = selection->profile;
    const struct states *states = &selection->analysis->weights->states;
    u64 start = max_u64(span->start, profile->threads.items[span->thread].start);
    u64 end = min_u64(span->end, profile->threads.items[span->thread].end);
    row->life += excess(end, start);
    paint(row, start, end, PART_ALIVE);
    for (const struct state_interval *interval = state_interval_at(states, span->thread, start);
         interval < states->items + states->starts[span->thread + 1] && interval->start < end; interval++) {
        u64 own_end = state_interval_end(profile, states, span->thread, interval);
        u64 from = max_u64(interval->start, start), to = min_u64(own_end, end);
        if (interval->state == STATE_RUNNABLE)
            paint(row, from, to, PART_RUNNABLE);
        row->times.runnable += interval->state == STATE_RUNNABLE ? excess(to, from) : 0;
        row->times.paused += interval->state == STATE_PAUSED ? excess(to, from) : 0;
        row->times.unknown += interval->state == STATE_UNKNOWN ? excess(to, from) : 0;
        row->times.switches += interval->state == STATE_RUNNING && own_end <= end;
    }
    struct selection one = *selection;
    one.spans = (span_vec){(struct span *)span, 1, 1};
    one.stacks = NULL;
    one.divisor = 1;
    one.filter.weight = WEIGHT_CPU;
    selection_visit_inline(&one, 0, add_cpu_slice, row);
    visit_blocked_span(&one, span, add_blocked_slice, row);
}

static u64 fit(u64 wanted, u64 *room)
{
    wanted = min_u64(wanted, *room);
    *room -= wanted;
    return wanted;
}

/*
 * A whole life has exact totals. For a part of one, running and blocked time are what the other views show for it, and
 * the rest goes to the other states, so that they still sum.
 */
static void settle(struct thread_row *row, const struct thread_times *whole, u64 life)
{
    if (row->life == life) {
        row->times = *whole;
        return;
    }
    struct thread_times *times = &row->times;
    u64 room = row->life;
    times->running = fit(times->running, &room);
    times->blocked = fit(times->blocked, &room);
    times->paused = fit(min_u64(times->paused, whole->paused), &room);
    times->runnable = fit(min_u64(times->runnable, whole->runnable), &room);
    times->unknown = fit(min_u64(times->unknown, whole->unknown), &room);
    times->stolen =
        fit(scale_u64(whole->stolen, min_u64(times->running, whole->running), max_u64(whole->running, 1)), &room);
    *(whole->runnable ? &times->runnable : &times->unknown) += room;
}

static const char *draw_timeline(struct table *table, const struct thread_row *row)
{
    char text[TIMELINE_CELLS + 1] = "";
    for (size_t at = 0; at < TIMELINE_CELLS; at++) {
        const struct timeline_cell *cell = &row->cells[at];
        if (!cell->alive)
            text[at] = ' ';
        else if (cell->running > row->step / 4 * 3)
            text[at] = '#';
        else if (cell->runnable > excess(cell->alive, cell->running) / 2 && cell->runnable > cell->running)
            text[at] = '~';
        else
            text[at] = cell->running > min_u64(cell->alive, row->step) / 10 ? ':' : '.';
    }
    return table_keep(table, "|%s|", text);
}

static void add_row(struct table *table, const struct selection *selection, u32 id, struct thread_row *row)
{
    const struct thread *thread = &selection->profile->threads.items[id];
    settle(row, &selection->analysis->weights->times[id], thread->end - thread->start);
    const u64 cells[] = {row->times.running, row->times.runnable, row->times.blocked, row->times.switches,
                         row->times.stolen,  row->times.unknown,  row->times.paused,  row->life};
    table_add_thread(table, selection->profile, id);
    for (size_t at = 0; at < COUNT_OF(cells); at++)
        table_add_integer(table, (i64)cells[at]);
    table_add_text(table, draw_timeline(table, row));
    table_add_integer(table, thread_run(selection->profile, id)->repeat + 1);
}

/* The rarer states are shown to people only where they matter. */
static void show_if_large(struct table *table, const char *name, const char *title)
{
    int column = table_find_column(table, name), life = table_find_column(table, "life_s");
    for (size_t row = 0; row < table_row_count(table); row++) {
        const struct cell *cells = table_row(table, row);
        if (cells[column].integer > cells[life].integer / 20 && cells[column].integer > 10 * (i64)NS_PER_MS)
            table->columns.items[column].title = title;
    }
}

struct table *query_threads(const struct selection *selection)
{
    const struct column columns[] = {
        {"pid", COLUMN_ID, NULL, false},
        {"tid", COLUMN_ID, "TID", false},
        {"thread", COLUMN_TEXT, "Thread", false},
        {"running_s", COLUMN_SECONDS, "Running", false},
        {"runnable_s", COLUMN_SECONDS, "Runnable", false},
        {"blocked_s", COLUMN_SECONDS, "Blocked", false},
        {"switches", COLUMN_COUNT, NULL, false},
        {"stolen_s", COLUMN_SECONDS, NULL, false},
        {"unknown_s", COLUMN_SECONDS, NULL, false},
        {"paused_s", COLUMN_SECONDS, NULL, false},
        {"life_s", COLUMN_SECONDS, NULL, false},
        {"timeline", COLUMN_TEXT, "Timeline", false},
        {"run", COLUMN_ID, selection->divisor > 1 ? "Run" : NULL, false},
    };
    struct table *table = table_new();
    vec_append(&table->columns, columns, COUNT_OF(columns));
    u64 step = excess(min_u64(selection->to, selection->analysis->duration), selection->from) / TIMELINE_CELLS + 1;
    AUTO(free) u64 *kept = selection->stacks ? selection_by_thread(selection, 0) : NULL;
    for (size_t at = 0; at < selection->spans.count;) {
        u32 thread = selection->spans.items[at].thread;
        struct thread_row row = {.from = selection->from, .step = step};
        for (; at < selection->spans.count && selection->spans.items[at].thread == thread; at++)
            add_span(selection, &selection->spans.items[at], &row);
        if (row.life && (!kept || kept[thread]))
            add_row(table, selection, thread, &row);
    }
    table_sort_by(table, table_find_column(table, "running_s"), false);
    show_if_large(table, "stolen_s", "Stolen");
    show_if_large(table, "unknown_s", "Unknown");
    show_if_large(table, "paused_s", "Paused");
    table->legend = "Timeline:  # running   : running in part   ~ waiting for a CPU   . blocked";
    note_warnings(table, selection->profile);
    return table;
}

struct table *query_cpus_in_bands(const struct selection *selection, size_t most_rows)
{
    static const struct column columns[] = {
        {"cpus", COLUMN_ID, NULL, false},
        {"band", COLUMN_TEXT, "CPUs in use", false},
        {"utilisation", COLUMN_TEXT, "Utilisation", false},
        {"elapsed_s", COLUMN_SECONDS, "Elapsed", true},
    };
    struct table *table = table_new();
    vec_append(&table->columns, columns, COUNT_OF(columns));
    struct load_histogram load = load_histogram_of(selection->analysis, selection->from, selection->to);
    size_t width = load.by_running.count / most_rows + 1;
    for (size_t first = 0, end; first < load.by_running.count; first = end) {
        /* No thread and one thread mean something of their own. */
        end = min_u64(first + (first < 2 ? 1 : width), load.by_running.count);
        u64 elapsed = 0;
        for (size_t running = first; running < end; running++)
            elapsed += load.by_running.items[running];
        double middle = (double)(first + end - 1) / 2;
        table_add_integer(table, (i64)first);
        table_add_text(table, end - first > 1 ? table_keep(table, "%zu-%zu", first, end - 1)
                                              : table_keep(table, "%zu", first));
        table_add_text(table, utilisation_names[utilisation_of(middle, 0, selection->analysis->parallelism->cpus)]);
        table_add_integer(table, (i64)elapsed);
    }
    table->whole = (i64)load.elapsed;
    vec_free(&load.by_running);
    return table;
}

struct table *query_cpus_in_use(const struct selection *selection)
{
    return query_cpus_in_bands(selection, SIZE_MAX);
}

/* Whether two of the rows that text shows can be told apart only by their modules. */
static bool has_namesakes(const struct table *table)
{
    for (size_t row = 1; row < min_u64(table_row_count(table), NAMESAKE_ROWS); row++)
        for (size_t earlier = 0; earlier < row; earlier++)
            if (strcmp(table_row(table, row)->text, table_row(table, earlier)->text) == 0)
                return true;
    return false;
}

struct table *query_utilisation(const struct selection *selection)
{
    static const char *const shown[][2] = {
        {"poor_s", "Poor"}, {"ok_s", "Ok"},     {"ideal_s", "Ideal"},
        {"over_s", "Over"}, {"spin_s", "Spin"}, {"overhead_s", "Overhead"},
    };
    struct selection cpu = *selection;
    cpu.filter.weight = WEIGHT_CPU;
    struct table *table = query_report(&cpu, BY_FUNCTION);
    vec_each (column, &table->columns) {
        column->title = NULL;
        column->bar = false;
    }
    table->columns.items[table_find_column(table, "function")].title = "Function";
    table->columns.items[table_find_column(table, "self_s")].title = "CPU";
    table->columns.items[table_find_column(table, "elapsed_s")].title = "Elapsed";
    for (size_t at = 0; at < COUNT_OF(shown); at++) {
        int column = table_find_column(table, shown[at][0]);
        for (size_t row = 0; row < table_row_count(table); row++)
            if (table_row(table, row)[column].integer > table->whole / 200)
                table->columns.items[column].title = shown[at][1];
    }
    table_sort_by(table, table_find_column(table, "elapsed_s"), false);
    if (has_namesakes(table))
        table->columns.items[table_find_column(table, "module")].title = "Module";
    table->legend =
        "Elapsed is a function's share of the elapsed time: 1/N of its CPU time while N threads ran. " ROW_ALL_BLOCKED
        " is time in which none ran, even if some waited for a CPU.";
    return table;
}
