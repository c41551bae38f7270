#include "unit.h"

#include "agent/locks/shared.h"
#include "base/random.h"

static void test_a_bucket_holds_its_durations(void **state UNUSED)
{
    u64 seed = 1;
    for (int i = 0; i < 100000; i++) {
        u64 ticks = random_next(&seed) >> (28 + random_below(&seed, 36));
        u32 bucket = bucket_of(ticks);
        assert_in_range(ticks, bucket_start(bucket), bucket_start(bucket + 1) - 1);
    }
    assert_int_equal(bucket_of(UINT64_MAX), BUCKET_COUNT - 1);
}

/* The clock may be anywhere, so the packed sums overflow all the time. */
static void test_one_word_gives_the_sum_of_overlapping_waits(void **state UNUSED)
{
    u64 seed = 2;
    for (int round = 0; round < 100; round++) {
        u64 now = random_next(&seed), word = 0, waiters = 0, expected = 0;
        for (int step = 0; step < 1000; step++) {
            u64 pause = random_below(&seed, 1 << 24);
            now += pause;
            expected += waiters * pause;
            bool begins = !waiters || random_below(&seed, 2);
            word += begins ? waiting_begun(now) : -waiting_begun(now);
            waiters += begins ? 1 : -1;
            assert_int_equal(waited_between(0, waited_until(word, now)), expected);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_bucket_holds_its_durations),
        cmocka_unit_test(test_one_word_gives_the_sum_of_overlapping_waits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
