/* From samples to time, on profiles whose answer is known. */
#include "made_up.h"
#include "query/waits.h"

static struct profile *one_thread(u32 flags, u64 life)
{
    struct profile *profile = profile_new();
    add_run(profile, flags, life);
    add_thread(profile, "one", 0, life);
    return profile;
}

static void a_change_of_frequency_stays_in_its_window(UNUSED void **state)
{
    struct profile *profile = one_thread(RUN_PER_CPU, 200 * MS);
    add_samples(profile, 1, "fast", 0, 100 * MS, MS / 2);
    add_samples(profile, 1, "slow", 100 * MS, 200 * MS, 2 * MS);
    add_clock(profile, 1, 100 * MS, 100 * MS);
    add_clock(profile, 1, 200 * MS, 200 * MS - 7);
    AUTO(analysis_free) struct analysis *analysis = analysis_new(profile);
    assert_int_equal(self_time(analysis, EVERYTHING, "fast"), 100 * MS);
    assert_int_equal(self_time(analysis, EVERYTHING, "slow"), 100 * MS - 7);
}

static void a_late_sample_weighs_the_periods_that_it_missed(UNUSED void **state)
{
    struct profile *profile = one_thread(RUN_PER_CPU, 40 * MS);
    add_samples(profile, 1, "prompt", 0, 10 * MS, MS);
    vec_push(&profile->samples, {39 * MS, 1, add_stack(profile, "late"), .periods = 30});
    add_clock(profile, 1, 40 * MS, 40 * MS);
    AUTO(analysis_free) struct analysis *analysis = analysis_new(profile);
    AUTO(table_free) struct table *table = report_of(analysis, EVERYTHING, BY_FUNCTION);
    assert_int_equal(cell_of(table, "late", "self_s").integer, 30 * MS);
    assert_true(cell_of(table, "late", "self_low_s").integer < (i64)(10 * MS));
}

static void hidden_ticks_are_kernel_time_where_they_fell(UNUSED void **state)
{
    struct profile *profile = one_thread(RUN_KERNEL_HIDDEN, 100 * MS);
    add_switch(profile, 1, 0, STATE_RUNNING);
    add_samples(profile, 1, "user", 0, 40 * MS, MS);
    add_clock(profile, 1, 100 * MS, 100 * MS);
    AUTO(analysis_free) struct analysis *analysis = analysis_new(profile);
    assert_near(self_time(analysis, EVERYTHING, ROW_KERNEL), 60 * MS, MS);
    assert_int_equal(self_time(analysis, (struct filter){.to = 40 * MS}, ROW_KERNEL), 0);
    assert_near(self_time(analysis, (struct filter){.from = 70 * MS}, ROW_KERNEL), 30 * MS, 2 * MS);
}

static void a_partial_period_is_not_kernel_time(UNUSED void **state)
{
    struct profile *profile = one_thread(RUN_KERNEL_HIDDEN, 11 * MS);
    add_samples(profile, 1, "user", 0, 10 * MS, MS);
    add_clock(profile, 1, 11 * MS, 11 * MS - 100);
    add_clock(profile, add_thread(profile, "brief", 0, MS), MS, MS / 2);
    AUTO(analysis_free) struct analysis *analysis = analysis_new(profile);
    assert_int_equal(self_time(analysis, EVERYTHING, ROW_KERNEL), 0);
    assert_int_equal(self_time(analysis, (struct filter){.thread = "brief"}, ROW_UNSAMPLED), MS / 2);
}

static void kernel_time_that_is_found_late_still_counts(UNUSED void **state)
{
    struct profile *profile = one_thread(0, 100 * MS);
    add_samples(profile, 1, "user", 0, 100 * MS, 2 * MS);
    add_clock(profile, 1, 75 * MS, 75 * MS);
    vec_push(&profile->clocks, {100 * MS, 100 * MS, .kernel_ns = 50 * MS, .thread = 1});
    AUTO(analysis_free) struct analysis *analysis = analysis_new(profile);
    assert_int_equal(self_time(analysis, EVERYTHING, ROW_KERNEL), 50 * MS);
    assert_int_equal(self_time(analysis, EVERYTHING, "user"), 50 * MS);
}

static void time_in_a_gap_is_lost(UNUSED void **state)
{
    struct profile *profile = one_thread(RUN_PER_CPU, 100 * MS);
    add_samples(profile, 1, "work", 0, 30 * MS, MS);
    add_samples(profile, 1, "work", 80 * MS, 100 * MS, MS);
    add_clock(profile, 1, 100 * MS, 100 * MS);
    vec_push(&profile->markers, {30 * MS, 50 * MS, .run = 1, .kind = MARKER_LOST});
    AUTO(analysis_free) struct analysis *analysis = analysis_new(profile);
    assert_int_equal(self_time(analysis, (struct filter){.from = 29 * MS, .to = 80 * MS}, ROW_LOST), 50 * MS);
    assert_int_equal(self_time(analysis, EVERYTHING, "work"), 50 * MS);
}

static void samples_after_the_last_clock_are_worth_a_period(UNUSED void **state)
{
    struct profile *profile = one_thread(RUN_PER_CPU, 90 * MS);
    add_samples(profile, 1, "work", 0, 90 * MS, MS);
    add_clock(profile, 1, 50 * MS, 50 * MS);
    AUTO(analysis_free) struct analysis *analysis = analysis_new(profile);
    assert_int_equal(self_time(analysis, EVERYTHING, "work"), 90 * MS);
}

/* Two entry functions share a name. Threads of one are always sampled, and those of the other seldom. */
static void brief_threads_borrow_stacks_in_the_right_shares(UNUSED void **state)
{
    struct profile *profile = profile_new();
    add_run(profile, RUN_PER_CPU, 4000 * MS);
    u64 seed = 1, now = 0, tiny = 0;
    for (int at = 0; at < 4000; at++) {
        bool is_tiny = random_below(&seed, 5);
        u64 life = is_tiny ? MS / 10 + random_below(&seed, MS / 5) : 5 * MS / 2;
        u32 thread = add_thread(profile, "worker", now, now + life);
        add_samples(profile, thread, is_tiny ? "tiny" : "small", now / MS * MS, now + life, MS);
        add_clock(profile, thread, now + life, life);
        now += life;
        tiny += is_tiny ? life : 0;
    }
    add_clock(profile, add_thread(profile, "loner", now, now + MS), now + MS, MS / 2);
    AUTO(analysis_free) struct analysis *analysis = analysis_new(profile);
    assert_near(self_time(analysis, EVERYTHING, "tiny"), tiny, tiny / 25);
    assert_int_equal(self_time(analysis, EVERYTHING, ROW_UNSAMPLED), MS / 2);
    assert_true(analysis->weights->events[0].starts[profile->threads.count] < 2 * (4001 + now / MS));
}

static void each_thread_keeps_its_own_count(UNUSED void **state)
{
    struct profile *profile = one_thread(RUN_PER_CPU, 10 * MS);
    vec_push(&profile->events, {10000, profile_string(profile, "page-faults"), 0});
    vec_push(&profile->events, {0, profile_string(profile, "cycles"), EVENT_COUNT_ONLY});
    vec_push(&profile->events, {0, profile_string(profile, "instructions:u"), EVENT_COUNT_ONLY});
    u32 other = add_thread(profile, "other", 0, 10 * MS);
    add_samples(profile, 1, "timed", 0, 10 * MS, MS);
    vec_push(&profile->samples, {5 * MS, other, add_stack(profile, "faulting"), .periods = 1, .event = 1});
    vec_push(&profile->counts, {10 * MS, 1000, 1, 1});
    vec_push(&profile->counts, {10 * MS, 3000, other, 1});
    vec_push(&profile->counts, {10 * MS, 900, 1, 2});
    vec_push(&profile->counts, {10 * MS, 600, 1, 3});
    AUTO(analysis_free) struct analysis *analysis = analysis_new(profile);
    AUTO(table_free) struct table *table = report_of(analysis, EVERYTHING, BY_FUNCTION);
    assert_int_equal(cell_of(table, "faulting", "page-faults").integer, 3000);
    assert_int_equal(cell_of(table, ROW_UNSAMPLED, "page-faults").integer, 1000);
    assert_true(cell_of(table, "timed", "cpi").real == 1.5);
    assert_true(cell_of(table, "faulting", "cpi").unavailable);
}

static void idle_cpus_use_no_cpu_time(UNUSED void **state)
{
    struct profile *profile = one_thread(RUN_PER_CPU | RUN_WHOLE_SYSTEM, 50 * MS);
    vec_last(&profile->processes)->flags = PROCESS_IDLE;
    add_samples(profile, 1, "halt", 0, 50 * MS, MS);
    add_clock(profile, 1, 50 * MS, 50 * MS);
    AUTO(analysis_free) struct analysis *analysis = analysis_new(profile);
    AUTO(table_free) struct table *table = report_of(analysis, EVERYTHING, BY_FUNCTION);
    assert_int_equal(column_sum(table, "self_s"), 0);
    assert_int_equal(analysis->weights->events[0].items[0].flags, SLICE_IDLE);
}

static void running_time_that_was_not_charged_is_stolen(UNUSED void **state)
{
    struct profile *profile = one_thread(0, 100 * MS);
    add_switch(profile, 1, 10 * MS, STATE_RUNNING);
    add_switch(profile, 1, 60 * MS, STATE_BLOCKED);
    vec_push(&profile->clocks, {60 * MS, 45 * MS, .runnable_ns = 4 * MS, .thread = 1});
    u32 polled = add_thread(profile, "polled", 0, 100 * MS);
    vec_push(&profile->clocks, {100 * MS, 20 * MS, .runnable_ns = 5 * MS, .switches = 7, .thread = polled});
    AUTO(analysis_free) struct analysis *analysis = analysis_new(profile);
    const struct thread_times wanted[] = {{45 * MS, 4 * MS, 36 * MS, 5 * MS, 10 * MS, 0, 1},
                                          {20 * MS, 5 * MS, 75 * MS, 0, 0, 0, 7}};
    assert_memory_equal(&analysis->weights->times[1], wanted, sizeof wanted);
}

static void sampled_waits_speak_for_those_like_them(UNUSED void **state)
{
    struct profile *profile = one_thread(0, 2000 * MS);
    u32 reads = add_stack(profile, "main;fetch;libc.so.6`read"), sleeps = add_stack(profile, "main;nap");
    for (u32 at = 0; at < 100; at++) {
        u64 start = at * 10 * MS, length = at % 2 ? 3 * MS : MS;
        add_switch(profile, 1, start, STATE_BLOCKED);
        add_switch(profile, 1, start + length, STATE_RUNNING);
        if (at % 20 < 2)
            vec_push(&profile->waits, {start, length, 1, at % 2 ? sleeps : reads, .odds = 10, .reason = WAIT_PIPE});
    }
    add_switch(profile, 1, 1000 * MS, STATE_BLOCKED);
    AUTO(analysis_free) struct analysis *analysis = analysis_new(profile);
    AUTO(selection_free) struct selection *selection = select_by(analysis, EVERYTHING);
    AUTO(table_free) struct table *table = query_waits(selection, WAITS_BY_FUNCTION);
    assert_int_equal(cell_of(table, "fetch", "blocked_s").integer, 50 * MS);
    assert_int_equal(cell_of(table, "nap", "blocked_s").integer, 150 * MS);
    assert_int_equal(cell_of(table, ROW_UNSAMPLED, "blocked_s").integer, 1000 * MS);
    assert_int_equal(column_sum(table, "count"), 101);
    struct filter part = {.from = 1500 * MS, .to = 1750 * MS, .weight = WEIGHT_BLOCKED};
    assert_int_equal(self_time(analysis, part, ROW_UNSAMPLED), 250 * MS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_change_of_frequency_stays_in_its_window),
        cmocka_unit_test(a_late_sample_weighs_the_periods_that_it_missed),
        cmocka_unit_test(hidden_ticks_are_kernel_time_where_they_fell),
        cmocka_unit_test(a_partial_period_is_not_kernel_time),
        cmocka_unit_test(kernel_time_that_is_found_late_still_counts),
        cmocka_unit_test(time_in_a_gap_is_lost),
        cmocka_unit_test(samples_after_the_last_clock_are_worth_a_period),
        cmocka_unit_test(brief_threads_borrow_stacks_in_the_right_shares),
        cmocka_unit_test(each_thread_keeps_its_own_count),
        cmocka_unit_test(idle_cpus_use_no_cpu_time),
        cmocka_unit_test(running_time_that_was_not_charged_is_stolen),
        cmocka_unit_test(sampled_waits_speak_for_those_like_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
