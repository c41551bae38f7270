#include "busy_threads.h"
#include "query/flame.h"
#include "query/neighbours.h"
#include "query/timeline.h"
#include "unit.h"

#define SEEDS 40

static struct timeline_column sum_window(const struct timeline *timeline, struct timeline_window window, u32 thread)
{
    AUTO(free) struct timeline_column *columns = NEW_ARRAY(struct timeline_column, window.columns);
    timeline_add_threads(timeline, window, &thread, 1, columns);
    struct timeline_column sum = {0};
    for (u32 column = 0; column < window.columns; column++) {
        u64 filled = 0;
        for (int activity = 0; activity < ACTIVITY_COUNT; activity++) {
            sum.time[activity] += columns[column].time[activity];
            filled += columns[column].time[activity];
        }
        assert_true(filled <= timeline_column_start(window, column + 1) - timeline_column_start(window, column));
    }
    return sum;
}

static void columns_sum_to_the_thread_times(UNUSED void **state)
{
    for (u64 seed = 0; seed < SEEDS; seed++) {
        AUTO(analysis_free) struct analysis *analysis = busy_threads_new(seed);
        AUTO(timeline_free) struct timeline *timeline = timeline_new(analysis);
        for (u32 thread = 1; thread <= BUSY_THREADS; thread++) {
            struct timeline_window window = {0, BUSY_DURATION, 1 + (u32)seed * 53};
            struct timeline_column sum = sum_window(timeline, window, thread);
            const struct thread_times *times = &analysis->weights->times[thread];
            assert_int_equal(sum.time[ACTIVITY_RUNNING] + sum.time[ACTIVITY_SPINNING], times->running);
            assert_int_equal(sum.time[ACTIVITY_RUNNABLE], times->runnable);
            assert_int_equal(sum.time[ACTIVITY_BLOCKED], times->blocked);
            assert_in_range(sum.time[ACTIVITY_SPINNING], 1, times->running - 1);
        }
    }
}

/* Some of the windows have fewer nanoseconds than columns. */
static void any_cut_of_a_window_gives_the_same_sums(UNUSED void **state)
{
    AUTO(analysis_free) struct analysis *analysis = busy_threads_new(1);
    AUTO(timeline_free) struct timeline *timeline = timeline_new(analysis);
    u64 seed = 2;
    for (int trial = 0; trial < 500; trial++) {
        u32 thread = 1 + (u32)random_below(&seed, BUSY_THREADS);
        u64 from = random_below(&seed, BUSY_DURATION);
        u64 middle = from + 1 + random_below(&seed, UINT64_C(1) << random_below(&seed, 28));
        u64 to = middle + 1 + random_below(&seed, UINT64_C(1) << random_below(&seed, 28));
        struct timeline_column whole = sum_window(timeline, (struct timeline_window){from, to, 1}, thread);
        struct timeline_column left = sum_window(timeline, (struct timeline_window){from, middle, 300}, thread);
        struct timeline_column right = sum_window(timeline, (struct timeline_window){middle, to, 7}, thread);
        for (int activity = 0; activity < ACTIVITY_COUNT; activity++)
            assert_int_equal(left.time[activity] + right.time[activity], whole.time[activity]);
    }
}

static void a_moment_is_the_switch_under_the_pointer(UNUSED void **state)
{
    AUTO(analysis_free) struct analysis *analysis = busy_threads_new(3);
    AUTO(timeline_free) struct timeline *timeline = timeline_new(analysis);
    struct moment moment;
    vec_each (change, &analysis->profile->switches) {
        assert_true(timeline_find_moment(timeline, change->thread, change->time, change->time + 1, &moment));
        assert_int_equal(moment.start, change->time);
        assert_int_equal(moment.state, change->state);
    }
    vec_each (sample, &analysis->profile->samples) {
        assert_true(timeline_find_moment(timeline, sample->thread, sample->time - 1, sample->time, &moment));
        assert_int_equal(moment.stack, sample->stack);
        assert_false(moment.estimated);
    }
    const struct thread *thread = &analysis->profile->threads.items[1];
    assert_false(timeline_find_moment(timeline, 1, 0, thread->start, &moment));
    assert_false(timeline_find_moment(timeline, 1, thread->end, BUSY_DURATION, &moment));
}

static void without_switches_samples_say_when_a_thread_ran(UNUSED void **state)
{
    struct profile *profile = busy_profile_new(7);
    profile->switches.count = 0;
    AUTO(analysis_free) struct analysis *analysis = analysis_new(profile);
    AUTO(timeline_free) struct timeline *timeline = timeline_new(analysis);
    for (u32 thread = 1; thread <= BUSY_THREADS; thread++) {
        struct timeline_column sum = sum_window(timeline, (struct timeline_window){0, BUSY_DURATION, 100}, thread);
        u64 running = analysis->weights->times[thread].running;
        assert_in_range(sum.time[ACTIVITY_RUNNING] + sum.time[ACTIVITY_SPINNING], running - 3 * NS_PER_MS, running);
    }
}

static struct selection *select_all(const struct analysis *analysis)
{
    struct selection *selection = NULL;
    assert_null(selection_new(analysis, &(struct filter){0}, &selection));
    return selection;
}

static void every_flame_node_can_be_opened_by_its_key(UNUSED void **state)
{
    AUTO(analysis_free) struct analysis *analysis = busy_threads_new(4);
    AUTO(selection_free) struct selection *selection = select_all(analysis);
    for (int inverted = 0; inverted < 2; inverted++) {
        struct flame_options options = {.tree.inverted = inverted, .resolution = 100000};
        AUTO(flame_free) struct flame *whole = query_flame(selection, NULL, options);
        assert_true(whole->nodes.count > 50);
        options.resolution = 10;
        vec_each (node, &whole->nodes) {
            options.root = node->key;
            AUTO(flame_free) struct flame *part = query_flame(selection, NULL, options);
            assert_int_equal(part->root, node->depth);
            assert_int_equal(part->nodes.items[part->root].total, node->total);
            for (size_t at = part->root + 1; at < part->nodes.count; at++) {
                assert_true(part->nodes.items[at].depth > node->depth);
                assert_in_range(part->nodes.items[at].total, node->total / options.resolution, node->total);
            }
        }
    }
}

static void a_flame_compares_paths_by_name(UNUSED void **state)
{
    AUTO(analysis_free) struct analysis *one = busy_threads_new(5);
    AUTO(analysis_free) struct analysis *other = busy_threads_new(6);
    AUTO(selection_free) struct selection *before = select_all(one);
    AUTO(selection_free) struct selection *after = select_all(other);
    struct flame_options options = {.resolution = 100000};
    AUTO(flame_free) struct flame *old = query_flame(before, NULL, options);
    AUTO(flame_free) struct flame *compared = query_flame(after, before, options);
    size_t shared = 0;
    vec_each (node, &compared->nodes) {
        u64 expected = 0;
        vec_each (twin, &old->nodes) {
            if (twin->key != node->key)
                continue;
            assert_string_equal(function_name(one->profile, twin->function),
                                function_name(other->profile, node->function));
            expected = twin->total;
        }
        assert_int_equal(node->other_total, expected);
        shared += expected > 0;
    }
    assert_in_range(shared, 4, compared->nodes.count - 1);
}

static void assert_first_level(const struct selection *selection, struct tree_options options,
                               const struct neighbours *found)
{
    AUTO(call_tree_free) struct call_tree *tree = call_tree_new(selection, options);
    const struct call_node *nodes = tree->nodes.items, *top = &nodes[nodes[0].first_child];
    const ranked_vec *others = options.inverted ? &found->callers : &found->callees;
    assert_int_equal(found->total, top->total);
    size_t count = 0;
    for (u32 node = top->first_child; node; node = nodes[node].next_sibling, count++) {
        assert_true(count < others->count);
        assert_int_equal(others->items[count].id, nodes[node].function);
        assert_int_equal(others->items[count].weight, nodes[node].total);
    }
    assert_int_equal(count, others->count);
}

static void neighbours_are_the_first_level_of_the_trees(UNUSED void **state)
{
    for (u64 seed = 0; seed < SEEDS; seed++) {
        AUTO(analysis_free) struct analysis *analysis = busy_threads_new(seed);
        AUTO(selection_free) struct selection *selection = select_all(analysis);
        for (u32 function = 1; function < analysis->profile->functions.count; function++) {
            AUTO(neighbours_release) struct neighbours found = neighbours_of(selection, function);
            AUTO(vec_free) ranked_vec sites = call_sites_of(selection, function);
            assert_int_equal(found.self + (sites.count ? sites.items[0].weight : 0), found.total);
            assert_first_level(selection, (struct tree_options){.from = function}, &found);
            assert_first_level(selection, (struct tree_options){.from = function, .inverted = true}, &found);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(columns_sum_to_the_thread_times),
        cmocka_unit_test(any_cut_of_a_window_gives_the_same_sums),
        cmocka_unit_test(a_moment_is_the_switch_under_the_pointer),
        cmocka_unit_test(without_switches_samples_say_when_a_thread_ran),
        cmocka_unit_test(every_flame_node_can_be_opened_by_its_key),
        cmocka_unit_test(a_flame_compares_paths_by_name),
        cmocka_unit_test(neighbours_are_the_first_level_of_the_trees),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
