#include "unit.h"

#include <math.h>

#include "base/random.h"
#include "collect/bpf/counters.h"
#include "collect/lateness.h"
#include "collect/perf/totals.h"
#include "collect/period.h"
#include "collect/stream.h"

static double share_of_first_quarter(u64 period, u64 rhythm, u64 phase)
{
    enum {
        SAMPLES = 2000
    };
    int inside = 0;
    for (u64 i = 0; i < SAMPLES; i++)
        inside += (phase + i * period) % rhythm < rhythm / 4;
    return (double)inside / SAMPLES;
}

static void no_period_locks_on_to_a_common_rhythm(void **state UNUSED)
{
    static const u64 rates[] = {50, 60, 100, 250, 500, 1000, 2000, 4000, 10000};
    for (u64 seed = 0; seed < 100; seed++) {
        u64 random_state = seed, wanted = seed % 2 ? NS_PER_MS : 100 * NS_PER_US;
        u64 period = period_choose(wanted, &random_state);
        assert_in_range(period, wanted * 95 / 100, wanted * 105 / 100);
        for (size_t i = 0; i < COUNT_OF(rates); i++) {
            double share = share_of_first_quarter(period, NS_PER_S / rates[i], random_below(&random_state, NS_PER_S));
            assert_true(fabs(share - 0.25) < 0.02);
        }
    }
}

/* Interrupts are off for three parts in four, in sections that are longer than the period. */
static void late_samples_weigh_the_periods_that_they_missed(void **state UNUSED)
{
    const u64 period = 1000003, cycle = 3700000, masked = cycle / 4 * 3, delay = 3000;
    struct lateness lateness = {0};
    u64 late = 0, all = 0;
    for (u64 due = period; due < 4000 * period;) {
        u64 wait = excess(masked, due % cycle);
        struct raw_sample sample = {0};
        lateness_judge(&lateness, wait + delay, UINT64_MAX, period, &sample);
        late += sample.flags & SAMPLE_LATE ? sample.periods : 0;
        all += sample.periods;
        due += sample.periods * period;
    }
    assert_true(fabs((double)late / (double)all - 0.75) < 0.02);

    struct raw_sample newcomer = {0};
    lateness_judge(&lateness, 5 * period, period / 2, period, &newcomer);
    assert_int_equal(newcomer.periods, 1);
}

static void keep_count(void *totals, const struct raw_event *event)
{
    ((struct raw_count *)totals)[event->tid] = event->count;
}

static void a_shared_counter_is_scaled_at_each_threads_own_rate(void **state UNUSED)
{
    struct raw_count totals[3] = {0};
    struct raw_sink sink = {keep_count, totals};
    struct counters counters = {.count = 1};
    struct counter_value reading = {0};
    /* A foreign task, then threads at 1 and 10 events a nanosecond. The counter runs in every other round. */
    static const u64 rates[] = {7, 1, 10};
    for (u32 turn = 0; turn < 300; turn++) {
        u64 running = turn / 3 % 2 * 100;
        reading = (struct counter_value){reading.value + running * rates[turn % 3], reading.enabled_ns + 100,
                                         reading.running_ns + running};
        counters_charge(&counters, (struct counters_reading){.values = &reading}, &(struct raw_event){.tid = turn % 3},
                        &sink);
    }
    counters_free(&counters);
    assert_int_equal(totals[0].total, 0);
    assert_int_equal(totals[1].total, 10000);
    assert_int_equal(totals[2].total, 100000);
    assert_true(totals[1].scaled);
}

static void a_turn_whose_start_was_missed_takes_no_foreign_events(void **state UNUSED)
{
    struct raw_count totals[2] = {0};
    struct raw_sink sink = {keep_count, totals};
    struct counters counters = {.count = 1};
    counters_charge(&counters, (struct counters_reading){&(struct counter_value){10, 100, 100}, 100, false},
                    &(struct raw_event){.tid = 1}, &sink);
    counters_charge(&counters, (struct counters_reading){&(struct counter_value){9000, 700, 700}, 150, true},
                    &(struct raw_event){.tid = 1}, &sink);
    counters_free(&counters);
    assert_int_equal(totals[1].total, 15);
    assert_true(totals[1].scaled);
}

static void the_thread_without_a_report_gets_what_is_left(void **state UNUSED)
{
    struct raw_count counts[3] = {0};
    struct raw_sink sink = {keep_count, counts};
    struct totals totals = {.event_count = 1, .cpu_count = 2};
    totals_add_thread(&totals, 1);
    totals_add_thread(&totals, 2);
    totals_note_report(&totals, &(struct perf_record){.raw.tid = 2, .count = {30, 100, 40}}, 1, &sink);
    totals_note_report(&totals, &(struct perf_record){.raw.tid = 2, .count = {50, 100, 60}}, 1, &sink);
    totals_finish(&totals, 1, (struct perf_count){200, 600, 300}, 0, &sink);
    totals_free(&totals);
    assert_int_equal(counts[1].total, 120);
    assert_int_equal(counts[2].total, 80);
    assert_false(counts[1].scaled || counts[2].scaled);
}

struct ticker {
    struct stream stream;
    u64 next, step;
    u64_vec *taken;
};

static bool peek_ticker(struct stream *stream)
{
    stream->time = ((struct ticker *)stream)->next;
    return true;
}

static void take_ticker(struct stream *stream)
{
    struct ticker *ticker = (struct ticker *)stream;
    vec_push(ticker->taken, ticker->next);
    ticker->next += ticker->step;
}

static void streams_merge_in_order_of_time(void **state UNUSED)
{
    AUTO(vec_free) u64_vec taken = {0};
    AUTO(vec_free) stream_vec streams = {0};
    struct ticker tickers[11];
    size_t expected = 0;
    for (u64 i = 0; i < COUNT_OF(tickers); i++) {
        tickers[i] = (struct ticker){{peek_ticker, take_ticker, 0}, 50 - 4 * i, 3 + i, &taken};
        vec_push(&streams, &tickers[i].stream);
        expected += (999 - tickers[i].next) / tickers[i].step + 1;
    }
    streams_merge(&streams, 400);
    streams_merge(&streams, 1000);
    assert_int_equal(taken.count, expected);
    for (size_t i = 1; i < taken.count; i++)
        assert_true(taken.items[i - 1] <= taken.items[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_period_locks_on_to_a_common_rhythm),
        cmocka_unit_test(late_samples_weigh_the_periods_that_they_missed),
        cmocka_unit_test(a_shared_counter_is_scaled_at_each_threads_own_rate),
        cmocka_unit_test(a_turn_whose_start_was_missed_takes_no_foreign_events),
        cmocka_unit_test(the_thread_without_a_report_gets_what_is_left),
        cmocka_unit_test(streams_merge_in_order_of_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
