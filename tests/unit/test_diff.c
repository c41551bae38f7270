/* Verdicts on simulated runs, whose truth is known. */
#include <math.h>

#include "made_up.h"
#include "query/diff.h"
#include "query/statistics.h"

#define TRIALS 400

static double random_normal(u64 *seed)
{
    return sqrt(-2 * log(1 - random_unit(seed))) * cos(2 * M_PI * random_unit(seed));
}

/* `decode` has half the time, less `saving`, and thirty others the rest. Each varies by 2% from run to run. */
static struct analysis *simulate(u64 *seed, u32 repeats, double saving)
{
    struct profile *profile = profile_new();
    for (u32 repeat = 0; repeat < repeats; repeat++) {
        u32 run = add_run(profile, RUN_PER_CPU, 0), thread = add_thread(profile, "one", 0, 0);
        u64 now = 0;
        for (int function = 0; function <= 30; function++) {
            AUTO(free) char *name = function ? text_format("other%d", function) : text_copy("decode");
            double usual = function ? 125e6 / function : 500e6 * (1 - saving);
            u64 end = now + (u64)(usual * (1 + 0.02 * random_normal(seed)));
            add_samples(profile, thread, name, now / MS * MS, end, MS);
            now = end;
        }
        add_clock(profile, thread, now, now);
        profile->runs.items[run].duration = profile->threads.items[thread].end = now;
    }
    return analysis_new(profile);
}

/* Takes both analyses, which must outlast the result's modules: tests do not read those. */
static struct diff *compare(struct analysis *before, struct analysis *after)
{
    struct selection *sides[] = {select_by(before, EVERYTHING), select_by(after, EVERYTHING)};
    struct diff *diff = query_diff(sides[0], sides[1], (struct diff_options){0});
    selection_free(sides[0]);
    selection_free(sides[1]);
    analysis_free(before);
    analysis_free(after);
    return diff;
}

static size_t count_verdicts(const struct table *table)
{
    size_t count = 0;
    for (size_t row = 0; row < table_row_count(table); row++)
        count += strcmp(cell_at(table, row, "verdict").text, "unclear") != 0;
    return count;
}

static void students_t_matches_its_tables(UNUSED void **state)
{
    assert_float_equal(student_limit(0.05, 1), 12.706, 0.001);
    assert_float_equal(student_limit(0.05, 4), 2.776, 0.001);
    assert_float_equal(student_limit(0.001, 8), 5.041, 0.001);
    assert_float_equal(student_limit(0.5, 30), 0.683, 0.001);
    assert_float_equal(student_limit(0.01, INFINITY), 2.576, 0.001);
}

static void an_unchanged_program_gets_no_verdict(UNUSED void **state)
{
    static const u32 repeats[][2] = {{5, 5}, {1, 1}, {2, 2}, {1, 3}, {3, 6}};
    u32 wrong = 0;
    for (u64 trial = 0, seed = 1; trial < TRIALS; trial++) {
        struct analysis *before = simulate(&seed, repeats[trial % COUNT_OF(repeats)][0], 0);
        AUTO(diff_free) struct diff *diff = compare(before, simulate(&seed, repeats[trial % COUNT_OF(repeats)][1], 0));
        wrong += count_verdicts(diff->functions) || count_verdicts(diff->measures);
    }
    print_message("false verdicts in %u of %u\n", wrong, TRIALS);
    assert_in_range(wrong, 0, TRIALS / 100);
}

static void a_tenth_off_half_the_time_is_found_alone(UNUSED void **state)
{
    u32 found = 0, others = 0;
    for (u64 trial = 0, seed = 2; trial < TRIALS; trial++) {
        struct analysis *before = simulate(&seed, 5, 0);
        AUTO(diff_free) struct diff *diff = compare(before, simulate(&seed, 5, 0.1));
        bool faster = strcmp(cell_of(diff->functions, "decode", "verdict").text, "faster") == 0;
        found += faster;
        others += count_verdicts(diff->functions) > faster;
        assert_true(diff->cpu_rise == 0);
    }
    print_message("found in %u of %u, with another verdict in %u\n", found, TRIALS, others);
    assert_in_range(found, TRIALS * 9 / 10, TRIALS);
    assert_in_range(others, 0, TRIALS / 100);
}

static struct analysis *one_run(const char *const paths[3], u64 first_time)
{
    struct profile *profile = profile_new();
    add_run(profile, 0, first_time + 2000 * MS);
    add_thread(profile, "one", 0, first_time + 2000 * MS);
    add_samples(profile, 1, paths[0], 0, 1000 * MS, MS);
    add_samples(profile, 1, paths[1], 1000 * MS, 2000 * MS, MS);
    add_samples(profile, 1, paths[2], 2000 * MS, 2000 * MS + first_time, MS);
    return analysis_new(profile);
}

static void functions_match_across_builds(UNUSED void **state)
{
    struct analysis *before =
        one_run((const char *[]){"liba.so.1`init", "libb.so.1`init", "old`decode.constprop.0"}, 1000 * MS);
    struct analysis *after =
        one_run((const char *[]){"libb.so.2`init", "liba.so.2`init", "new`decode.llvm.77"}, 1800 * MS);
    AUTO(diff_free) struct diff *diff = compare(before, after);
    assert_int_equal(table_row_count(diff->functions), 3);
    assert_string_equal(diff->sentence,
                        "decode is 80% slower; nothing else changed beyond noise. In all, elapsed time rose by 27%.");
    assert_float_equal(diff->cpu_rise, 0.8 / 3, 1e-6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(students_t_matches_its_tables),
        cmocka_unit_test(an_unchanged_program_gets_no_verdict),
        cmocka_unit_test(a_tenth_off_half_the_time_is_found_alone),
        cmocka_unit_test(functions_match_across_builds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
