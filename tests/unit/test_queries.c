/* Reports, trees and summaries: known answers, and sums that agree on random profiles under random filters. */
#include "formats/summary_text.h"
#include "made_up.h"
#include "query/annotate.h"
#include "query/diff.h"
#include "query/processes.h"
#include "query/summary.h"
#include "query/threads.h"
#include "query/tree.h"
#include "query/waits.h"

#define LIFE (300 * MS)

static const char *const paths[] = {
    "main;parse",
    "main;parse;parse;parse",
    "main;solve+step+add",
    "main;solve+step;libc.so.6`memcpy",
    "main;libc.so.6`qsort;compare",
    "worker;solve",
    "worker;solve+scale",
    "worker;parse;libc.so.6`read",
};

static void add_random_life(struct profile *profile, u32 thread, u64 *seed)
{
    u64 cpu = 0, faults = 0, end = profile->threads.items[thread].end;
    bool switches = random_below(seed, 4), polled = !random_below(seed, 3);
    for (u64 now = profile->threads.items[thread].start, next; now < end; now = next) {
        next = min_u64(now + 1 + random_below(seed, 20 * MS), end);
        enum thread_state state = random_below(seed, 2) ? STATE_RUNNING : random_below(seed, STATE_PAUSED + 1);
        const char *path = paths[random_below(seed, COUNT_OF(paths))];
        if (switches)
            vec_push(&profile->switches, {now, thread, (u16)random_below(seed, 3),
                                          polled && state < STATE_BLOCKED ? STATE_UNKNOWN : state});
        if (state == STATE_BLOCKED && random_below(seed, 2))
            vec_push(&profile->waits, {now, next - now, thread, add_stack(profile, path),
                                       .odds = 1 + (u32)random_below(seed, 3), .reason = (u32)random_below(seed, 6)});
        if (state == STATE_RUNNING && random_below(seed, 4))
            add_samples(profile, thread, path, now, next, MS);
        if (state == STATE_RUNNING && !random_below(seed, 3))
            vec_push(&profile->samples, {next - 1, thread, add_stack(profile, path), .periods = 1, .event = 1});
        if (!random_below(seed, 4))
            vec_push(&profile->markers,
                     {now, random_below(seed, 50 * MS), (u32)profile->runs.count - 1, thread,
                      profile_string(profile, path), random_below(seed, 5) ? MARKER_TASK : MARKER_LOST});
        cpu += state == STATE_RUNNING ? next - now : random_below(seed, 1000);
        faults += random_below(seed, 100);
        if (next == end || !random_below(seed, 4)) {
            vec_push(&profile->clocks, {next, cpu, cpu / 16, next / 50, .switches = thread % 5, .thread = thread});
            vec_push(&profile->counts, {next, faults, thread, 1});
        }
    }
}

static struct profile *random_profile(u64 *seed)
{
    static const u32 flags[] = {0, RUN_PER_CPU, RUN_KERNEL_HIDDEN};
    struct profile *profile = profile_new();
    vec_push(&profile->events, {100, profile_string(profile, "faults"), random_below(seed, 3) ? 0 : EVENT_COUNT_ONLY});
    for (u64 runs = 1 + random_below(seed, 3); runs--;) {
        add_run(profile, flags[random_below(seed, COUNT_OF(flags))], LIFE);
        for (u64 threads = 1 + random_below(seed, 12); threads--;) {
            u64 start = random_below(seed, LIFE / 2), life = 1 + random_below(seed, threads % 2 ? 2 * MS : LIFE / 2);
            add_random_life(profile, add_thread(profile, threads % 3 ? "a" : "b", start, start + life), seed);
        }
    }
    return profile;
}

static struct filter random_filter(u64 *seed)
{
    struct filter filter = {.weight = random_below(seed, 3), .no_inline = random_below(seed, 2)};
    filter.process = random_below(seed, 3) ? NULL : "a";
    filter.tid = random_below(seed, 6) ? 0 : 101;
    filter.pid = random_below(seed, 8) ? 0 : 102;
    filter.thread = random_below(seed, 8) ? NULL : "b";
    filter.module = random_below(seed, 4) ? NULL : "libc";
    filter.focus = random_below(seed, 3) ? NULL : "parse|step";
    filter.from = random_below(seed, 2) ? 0 : random_below(seed, LIFE / 2);
    filter.to = random_below(seed, 2) ? 0 : filter.from + 1 + random_below(seed, LIFE / 2);
    return filter;
}

static void assert_sums(struct table *table, i64 time, i64 faults)
{
    assert_int_equal(column_sum(table, "self_s"), time);
    if (faults >= 0)
        assert_int_equal(column_sum(table, "faults"), faults);
    table_free(table);
}

/* Each function's instructions and source lines sum to its row with --no-inline, and so all of them to the whole. */
static void assert_instructions_sum(const struct selection *selection, i64 time, i64 faults)
{
    struct filter physical = selection->filter;
    physical.no_inline = true;
    AUTO(table_free) struct table *functions = report_of(selection->analysis, physical, BY_FUNCTION);
    for (size_t row = 0; row < table_row_count(functions); row++) {
        i64 own_time = cell_at(functions, row, "self_s").integer,
            own_faults = cell_at(functions, row, "faults").integer;
        AUTO(annotation_free)
        struct annotation *annotation = annotate(selection, functions->functions.items[row], SYNTAX_INTEL);
        assert_sums(annotation_table(selection, annotation), own_time, own_faults);
        u64 lines = 0;
        vec_each (line, &annotation->lines)
            lines += line->depth ? 0 : line->weights[0];
        assert_int_equal(lines, own_time);
        time -= own_time;
        faults -= own_faults;
    }
    assert_int_equal(time, 0);
    assert_int_equal(faults, 0);
}

static void every_view_sums_to_the_same_integer(UNUSED void **state)
{
    for (u64 trial = 0, seed = 1; trial < 300; trial++) {
        AUTO(analysis_free) struct analysis *analysis = analysis_new(random_profile(&seed));
        AUTO(selection_free) struct selection *selection = select_by(analysis, random_filter(&seed));
        AUTO(table_free) struct table *functions = query_report(selection, BY_FUNCTION);
        i64 time = column_sum(functions, "self_s"), faults = column_sum(functions, "faults");
        for (enum report_by by = BY_MODULE; by <= BY_TASK; by++)
            assert_sums(query_report(selection, by), time, faults);
        assert_instructions_sum(selection, time, faults);
        assert_sums(query_tree(selection, (struct tree_options){0}), time, faults);
        assert_sums(query_tree(selection, (struct tree_options){.inverted = true}), time, faults);
        assert_sums(query_processes(selection, trial % 2), time, -1);
        AUTO(table_free) struct table *waits = query_waits(selection, trial % 4);
        i64 cpu = column_sum(functions, "effective_s") + column_sum(functions, "spin_s") +
                  column_sum(functions, "overhead_s");
        assert_int_equal(time, cpu + (selection->filter.weight == WEIGHT_CPU ? 0 : column_sum(waits, "blocked_s")));
        assert_int_equal(cpu, column_sum(functions, "poor_s") + column_sum(functions, "ok_s") +
                                  column_sum(functions, "ideal_s") + column_sum(functions, "over_s"));
        for (size_t row = 0; row < table_row_count(functions); row++)
            assert_in_range(cell_at(functions, row, "total_s").integer, cell_at(functions, row, "self_s").integer,
                            time);
        AUTO(summary_free) struct summary *summary = query_summary(selection);
        assert_int_equal(summary->whole, time);
    }
}

static void threads_sum_to_their_clocks_and_states_to_their_lives(UNUSED void **state)
{
    static const char *const states[] = {"running_s", "runnable_s", "blocked_s", "stolen_s", "unknown_s", "paused_s"};
    for (u64 trial = 0, seed = 2; trial < 300; trial++) {
        AUTO(analysis_free) struct analysis *analysis = analysis_new(random_profile(&seed));
        vec_each (clock, &analysis->profile->clocks) {
            if (clock < vec_last(&analysis->profile->clocks) && clock[1].thread == clock->thread)
                continue;
            u64 blocked = 0, time = 0;
            thread_each (slice, &analysis->weights->blocked, clock->thread)
                blocked += slice->weight;
            thread_each (slice, &analysis->weights->events[0], clock->thread) {
                assert_true(slice->time >= time);
                time = slice->time;
            }
            assert_int_equal(analysis->weights->times[clock->thread].running, clock->cpu_ns);
            assert_int_equal(analysis->weights->times[clock->thread].blocked, blocked);
        }
        AUTO(selection_free) struct selection *selection = select_by(analysis, random_filter(&seed));
        AUTO(table_free) struct table *table = query_threads(selection);
        for (size_t row = 0; row < table_row_count(table); row++) {
            i64 sum = 0;
            for (size_t at = 0; at < COUNT_OF(states); at++)
                sum += cell_at(table, row, states[at]).integer;
            assert_int_equal(sum, cell_at(table, row, "life_s").integer);
        }
    }
}

static void ranges_of_time_sum_to_the_whole(UNUSED void **state)
{
    for (u64 trial = 0, seed = 3; trial < 200; trial++) {
        AUTO(analysis_free) struct analysis *analysis = analysis_new(random_profile(&seed));
        u64 cut = 1 + random_below(&seed, LIFE);
        enum weight_kind weight = analysis->weights->repeats > 1 ? WEIGHT_CPU : WEIGHT_WALL;
        AUTO(table_free) struct table *whole = report_of(analysis, (struct filter){.weight = weight}, BY_FUNCTION);
        AUTO(table_free)
        struct table *early = report_of(analysis, (struct filter){.to = cut, .weight = weight}, BY_FUNCTION);
        AUTO(table_free)
        struct table *late = report_of(analysis, (struct filter){.from = cut, .weight = weight}, BY_FUNCTION);
        assert_int_equal(column_sum(early, "self_s") + column_sum(late, "self_s"), column_sum(whole, "self_s"));
        assert_int_equal(column_sum(whole, "elapsed_s"), LIFE);
        assert_int_equal(column_sum(early, "elapsed_s"), cut);
    }
}

static void spoil(u64 *figure, u64 *seed)
{
    static const u64 absurd[] = {0, 1, UINT64_C(1) << 40, INT64_MAX, UINT64_C(1) << 63, UINT64_MAX};
    if (!random_below(seed, 12))
        *figure = absurd[random_below(seed, COUNT_OF(absurd))];
}

static void spoil_figures(struct profile *profile, u64 *seed)
{
    vec_each (run, &profile->runs) {
        spoil(&run->period_ns, seed);
        spoil(&run->duration, seed);
    }
    vec_each (thread, &profile->threads)
        spoil(&thread->end, seed);
    vec_each (clock, &profile->clocks) {
        spoil(&clock->cpu_ns, seed);
        spoil(&clock->kernel_ns, seed);
        spoil(&clock->runnable_ns, seed);
    }
    vec_each (count, &profile->counts)
        spoil(&count->total, seed);
    vec_each (wait, &profile->waits) {
        spoil(&wait->start, seed);
        spoil(&wait->duration, seed);
    }
    vec_each (marker, &profile->markers)
        spoil(&marker->duration, seed);
}

/* As in a damaged or hostile file. Under the sanitizers, this also checks the arithmetic. */
static void absurd_figures_still_sum(UNUSED void **state)
{
    for (u64 trial = 0, seed = 5; trial < 300; trial++) {
        struct profile *profile = random_profile(&seed);
        spoil_figures(profile, &seed);
        AUTO(analysis_free) struct analysis *analysis = analysis_new(profile);
        AUTO(selection_free) struct selection *selection = select_by(analysis, random_filter(&seed));
        AUTO(summary_free) struct summary *summary = query_summary(selection);
        for (enum report_by by = BY_FUNCTION; by <= BY_TASK; by++)
            assert_sums(query_report(selection, by), (i64)summary->whole, -1);
        assert_sums(query_commands(selection, true), (i64)summary->whole, -1);
        table_free(query_threads(selection));
        table_free(query_waits(selection, trial % 4));
        diff_free(query_diff(selection, selection, (struct diff_options){0}));
    }
}

static void intervals_cover_the_truth(UNUSED void **state)
{
    static const struct {
        const char *name;
        double share;
    } truth[] = {{"rare", 0.02}, {"middling", 0.18}, {"common", 0.8}};
    u32 covered[COUNT_OF(truth)] = {0};
    for (u64 trial = 0, seed = 4; trial < 1000; trial++) {
        struct profile *profile = profile_new();
        u64 life = (300 + random_below(&seed, 700)) * MS;
        add_run(profile, RUN_PER_CPU, life);
        add_thread(profile, "one", 0, life);
        for (u64 now = 0; now < life; now += MS) {
            double draw = random_unit(&seed);
            add_samples(profile, 1, truth[(draw > 0.02) + (draw > 0.2)].name, now, now + MS, MS);
        }
        add_clock(profile, 1, life, life);
        AUTO(analysis_free) struct analysis *analysis = analysis_new(profile);
        AUTO(table_free) struct table *table = report_of(analysis, EVERYTHING, BY_FUNCTION);
        for (size_t at = 0; at < COUNT_OF(truth); at++) {
            i64 time = (i64)(truth[at].share * (double)life);
            covered[at] += cell_of(table, truth[at].name, "self_low_s").integer <= time &&
                           time <= cell_of(table, truth[at].name, "self_high_s").integer;
        }
    }
    for (size_t at = 0; at < COUNT_OF(truth); at++) {
        print_message("%s: covered in %u of 1000\n", truth[at].name, covered[at]);
        assert_in_range(covered[at], 930, 980);
    }
}

/* Runs the paths one after another, each for its time. */
static struct analysis *run_in_turn(const char *const *turns, const u64 *times, size_t count)
{
    struct profile *profile = profile_new();
    u64 now = 0;
    add_run(profile, RUN_PER_CPU, 0);
    add_thread(profile, "one", 0, 0);
    for (size_t at = 0; at < count; now += times[at++])
        add_samples(profile, 1, turns[at], now, now + times[at], MS);
    profile->runs.items[1].duration = profile->threads.items[1].end = now;
    return analysis_new(profile);
}

static void shares_leave_out_the_probes(UNUSED void **state)
{
    struct profile *profile = profile_new();
    add_run(profile, RUN_PER_CPU, 200 * MS);
    u32 thread = add_thread(profile, "one", 0, 200 * MS);
    add_samples(profile, thread, "main;tiny", 0, 30 * MS, MS);
    add_samples(profile, thread, "main;large", 30 * MS, 100 * MS, MS);
    u32 probes = profile_stack(profile, add_stack(profile, "main"), profile_bracketed_frame(profile, ROW_PROBES));
    for (u64 time = 101 * MS; time <= 200 * MS; time += MS)
        vec_push(&profile->samples, {time - 1, thread, probes, .periods = 1});
    AUTO(analysis_free) struct analysis *analysis = analysis_new(profile);
    AUTO(selection_free) struct selection *selection = select_by(analysis, EVERYTHING);
    static const enum report_by keys[] = {BY_FUNCTION, BY_MODULE, BY_LINE};
    for (size_t at = 0; at < COUNT_OF(keys); at++) {
        AUTO(table_free) struct table *table = query_report(selection, keys[at]);
        assert_int_equal(table->whole, 100 * MS);
        assert_int_equal(column_sum(table, "self_s"), 200 * MS);
    }
    AUTO(summary_free) struct summary *summary = query_summary(selection);
    assert_int_equal(summary->whole, 100 * MS);
    assert_int_equal(summary->hotspots.count, 2);
    assert_int_equal(summary->path.items[0].total, 100 * MS);
    assert_string_equal(function_name(profile, vec_last(&summary->path)->function), "large");
}

static void namesakes_show_their_modules(UNUSED void **state)
{
    AUTO(analysis_free)
    struct analysis *analysis = run_in_turn((const char *[]){"main;libc.so.6`now;[vdso]`now", "main;libc.so.6`now"},
                                            (u64[]){90 * MS, 10 * MS}, 2);
    AUTO(selection_free) struct selection *selection = select_by(analysis, EVERYTHING);
    AUTO(table_free) struct table *table = query_utilisation(selection);
    assert_non_null(table->columns.items[table_find_column(table, "module")].title);

    AUTO(summary_free) struct summary *summary = query_summary(selection);
    AUTO(free) char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    summary_write(out, summary, analysis->profile, &(struct summary_files){0}, &(struct style){0});
    (void)fclose(out);
    assert_non_null(strstr(text, "main > now in libc.so.6 > now in [vdso] 90%"));
}

static void only_rows_within_noise_are_tied(UNUSED void **state)
{
    AUTO(analysis_free)
    struct analysis *analysis =
        run_in_turn((const char *[]){"a", "b", "c", "d"}, (u64[]){500 * MS, 210 * MS, 200 * MS, 90 * MS}, 4);
    AUTO(table_free) struct table *table = report_of(analysis, EVERYTHING, BY_FUNCTION);
    for (size_t row = 0; row < 4; row++)
        assert_string_equal(cell_at(table, row, "tied").text, row == 1 ? "~" : "");
}

static void assert_tree(const struct analysis *analysis, struct filter filter, const char *from, bool inverted,
                        const char *wanted)
{
    AUTO(selection_free) struct selection *selection = select_by(analysis, filter);
    struct tree_options options = {.inverted = inverted};
    if (from)
        assert_null(selection_find_function(selection, from, &options.from));
    AUTO(table_free) struct table *table = query_tree(selection, options);
    assert_null(table_sort(table, "total", false));
    char text[512] = "";
    for (size_t row = 0; row < table_row_count(table); row++)
        (void)snprintf(text + strlen(text), sizeof text - strlen(text), "%.*s%s=%d ",
                       (int)cell_at(table, row, "depth").integer, ">>>>", cell_at(table, row, "function").text,
                       (int)(cell_at(table, row, "total_s").integer / (i64)MS));
    assert_string_equal(text, wanted);
}

static void trees_go_both_ways(UNUSED void **state)
{
    AUTO(analysis_free)
    struct analysis *analysis =
        run_in_turn((const char *[]){"main;a;copy", "main;b+c;copy", "main;a;a"}, (u64[]){30 * MS, 10 * MS, 5 * MS}, 3);
    assert_tree(analysis, EVERYTHING, NULL, false, "main=45 >a=35 >>copy=30 >>a=5 >b=10 >>c=10 >>>copy=10 ");
    assert_tree(analysis, EVERYTHING, "a", false, "a=35 >copy=30 >a=5 ");
    assert_tree(analysis, (struct filter){.no_inline = true}, "copy", true, "copy=40 >a=30 >>main=30 >b=10 >>main=10 ");
    assert_tree(analysis, (struct filter){.focus = "^a$"}, NULL, true, "copy=30 >a=30 >>main=30 a=5 >a=5 >>main=5 ");
}

static void deep_recursion_counts_a_sample_once(UNUSED void **state)
{
    enum {
        DEPTH = 200000
    };
    AUTO(free) char *path = allocate(DEPTH, 2);
    for (size_t at = 0; at < 2 * DEPTH - 1; at++)
        path[at] = at % 2 ? ';' : 'f';
    AUTO(analysis_free) struct analysis *analysis = run_in_turn((const char *[]){path}, (u64[]){9 * MS}, 1);
    AUTO(selection_free) struct selection *selection = select_by(analysis, EVERYTHING);
    AUTO(table_free) struct table *table = query_report(selection, BY_FUNCTION);
    assert_int_equal(cell_of(table, "f", "total_s").integer, 9 * MS);
    AUTO(call_tree_free) struct call_tree *tree = call_tree_new(selection, (struct tree_options){.inverted = true});
    assert_int_equal(tree->nodes.count, DEPTH + 1);
}

static void serial_work_has_its_share_of_elapsed_time(UNUSED void **state)
{
    struct profile *profile = profile_new();
    add_run(profile, RUN_PER_CPU, 2500 * MS);
    for (u32 thread = 1; thread <= 2; thread++) {
        u64 start = thread == 1 ? 0 : 1000 * MS;
        add_thread(profile, "worker", start, 2500 * MS);
        add_switch(profile, thread, start, STATE_RUNNING);
        add_samples(profile, thread, "serial", start, 1000 * MS, MS);
        add_samples(profile, thread, "parallel", 1000 * MS, 2000 * MS, MS);
        add_switch(profile, thread, 2000 * MS, STATE_BLOCKED);
    }
    AUTO(analysis_free) struct analysis *analysis = analysis_new(profile);
    AUTO(selection_free) struct selection *selection = select_by(analysis, EVERYTHING);
    AUTO(table_free) struct table *table = query_report(selection, BY_FUNCTION);
    assert_int_equal(cell_of(table, "serial", "elapsed_s").integer, 1000 * MS);
    assert_int_equal(cell_of(table, "serial", "poor_s").integer, 1000 * MS);
    assert_int_equal(cell_of(table, "parallel", "elapsed_s").integer, 1000 * MS);
    assert_int_equal(cell_of(table, "parallel", "ideal_s").integer, 2000 * MS);
    assert_int_equal(cell_of(table, ROW_ALL_BLOCKED, "elapsed_s").integer, 500 * MS);
    AUTO(summary_free) struct summary *summary = query_summary(selection);
    assert_string_equal(summary->findings.items[0].text,
                        "Partly serial: one thread ran alone for 40.0% of the elapsed time, 1.00 s of it in serial.");
}

static void time_goes_to_the_innermost_task(UNUSED void **state)
{
    struct profile *profile = profile_new();
    add_run(profile, 0, 100 * MS);
    add_samples(profile, add_thread(profile, "one", 0, 100 * MS), "work", 0, 100 * MS, MS);
    vec_push(&profile->markers, {20 * MS, 10 * MS, 1, 1, profile_string(profile, "inner"), MARKER_TASK});
    vec_push(&profile->markers, {10 * MS, 50 * MS, 1, 1, profile_string(profile, "outer"), MARKER_TASK});
    AUTO(analysis_free) struct analysis *analysis = analysis_new(profile);
    AUTO(table_free) struct table *table = report_of(analysis, EVERYTHING, BY_TASK);
    assert_int_equal(cell_of(table, "inner", "self_s").integer, 10 * MS);
    assert_int_equal(cell_of(table, "outer", "self_s").integer, 40 * MS);
    assert_int_equal(cell_of(table, "[no task]", "self_s").integer, 50 * MS);
}

static void a_wait_belongs_to_the_user_and_its_stack_tells_why(UNUSED void **state)
{
    static const struct {
        const char *path, *function;
        enum wait_reason reason;
    } cases[] = {
        {"main;Log::append(int)+std::mutex::lock();libc.so.6`pthread_mutex_lock", "Log::append(int)", WAIT_LOCK},
        {"pool+void std::condition_variable::wait<F>(F);libc.so.6`pthread_cond_clockwait", "pool", WAIT_CONDITION},
        {"pool;libc.so.6`pthread_cond_wait;libc.so.6`__pthread_mutex_cond_lock", "pool", WAIT_LOCK},
        {"main;libstdc++.so.6`std::thread::join()", "main", WAIT_CHILD},
        {"app::run;std::sys::sync::mutex::futex::Mutex::lock_contended;libc.so.6`syscall", "app::run", WAIT_LOCK},
        {"loop;libgomp.so.1`GOMP_parallel", "loop", WAIT_CONDITION},
        {"my_mutex;libc.so.6`syscall", "my_mutex", WAIT_FUTEX},
    };
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        struct profile *profile = profile_new();
        struct wait wait = {.stack = add_stack(profile, cases[at].path), .reason = WAIT_FUTEX};
        AUTO(analysis_free) struct analysis *analysis = analysis_new(profile);
        assert_string_equal(function_name(profile, stack_user_function(analysis, wait.stack, false)),
                            cases[at].function);
        assert_int_equal(wait_refined_reason(analysis, &wait), cases[at].reason);
    }
}

static void a_long_command_keeps_its_files(UNUSED void **state)
{
    AUTO(free)
    char *brief = command_in_brief("/usr/lib/gcc/12/cc1 -quiet -I src -imultiarch x86_64-linux-gnu src/parse.c "
                                   "-dumpbase parse.c -dumpbase-ext .c -O2 -o /tmp/ccX.s");
    assert_string_equal(brief, "cc1 ... src/parse.c");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_view_sums_to_the_same_integer),
        cmocka_unit_test(threads_sum_to_their_clocks_and_states_to_their_lives),
        cmocka_unit_test(ranges_of_time_sum_to_the_whole),
        cmocka_unit_test(absurd_figures_still_sum),
        cmocka_unit_test(intervals_cover_the_truth),
        cmocka_unit_test(shares_leave_out_the_probes),
        cmocka_unit_test(namesakes_show_their_modules),
        cmocka_unit_test(only_rows_within_noise_are_tied),
        cmocka_unit_test(trees_go_both_ways),
        cmocka_unit_test(deep_recursion_counts_a_sample_once),
        cmocka_unit_test(serial_work_has_its_share_of_elapsed_time),
        cmocka_unit_test(time_goes_to_the_innermost_task),
        cmocka_unit_test(a_wait_belongs_to_the_user_and_its_stack_tells_why),
        cmocka_unit_test(a_long_command_keeps_its_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
