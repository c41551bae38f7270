#include "unit.h"

#include "base/random.h"
#include "profile/masked.h"
#include "record/command_line.h"
#include "record/space.h"
#include "record/thread_clock.h"

/* The bias tells the mappings apart. */
static u64 bias_at(struct space *space, u64 time, u64 address)
{
    const struct mapping *mapping = space_find(space, time, address);
    return mapping ? mapping->region.bias : 0;
}

static void an_address_resolves_against_the_mappings_of_its_moment(void **state UNUSED)
{
    enum {
        ADDRESSES = 64,
        STEPS = 200
    };
    static u64 model[STEPS][ADDRESSES];
    struct space *space = NULL, *forked = NULL;
    u64 seed = 7;
    for (u64 time = 1; time < STEPS; time++) {
        u64 start = random_below(&seed, ADDRESSES), end = min_u64(start + 1 + random_below(&seed, 12), ADDRESSES);
        for (u64 address = 0; address < ADDRESSES; address++)
            model[time][address] = start <= address && address < end ? time : model[time - 1][address];
        assert_true(space_map(&space, (struct mapping){{start, end, .bias = time}, .since = time}));
        assert_false(space_map(&space, (struct mapping){{start, end, .bias = time}, .since = time}));
        if (time == STEPS / 2)
            forked = space_share(space);
    }
    for (u64 address = 0; address < ADDRESSES; address++) {
        for (u64 time = 1; time < STEPS; time++)
            if (model[time][address])
                assert_int_equal(bias_at(space, time, address), model[time][address]);
        assert_int_equal(bias_at(forked, STEPS, address), model[STEPS / 2][address]);
    }
    space_release(space);
    space_release(forked);
}

static void a_clock_runs_on_between_readings_and_yields_to_them(void **state UNUSED)
{
    struct thread_clock clock = {0};
    struct clock totals = {0};
    thread_clock_switch(&clock, 1000, STATE_RUNNING);
    thread_clock_switch(&clock, 1400, STATE_BLOCKED);
    thread_clock_take(&clock, 5000, &totals);
    assert_int_equal(totals.cpu_ns, 400);

    thread_clock_read(&clock, 6000, (struct raw_clock){.cpu_ns = 450}, true);
    thread_clock_switch(&clock, 7000, STATE_RUNNING);
    thread_clock_read(&clock, 7300, (struct raw_clock){.cpu_ns = 450}, true); /* No tick has come yet. */
    thread_clock_take(&clock, 7500, &totals);
    assert_int_equal(totals.cpu_ns, 950);
    assert_int_equal(totals.kernel_ns, 50);
}

static void a_clock_counts_from_when_it_was_found_and_not_while_paused(void **state UNUSED)
{
    struct thread_clock clock = {.needs_origin = true};
    struct clock totals = {0};
    thread_clock_read(&clock, 100, (struct raw_clock){.cpu_ns = 90000}, false);
    thread_clock_read(&clock, 200, (struct raw_clock){.cpu_ns = 90070}, false);
    thread_clock_take(&clock, 200, &totals);
    thread_clock_read(&clock, 300, (struct raw_clock){.cpu_ns = 90170}, false);
    thread_clock_take(&clock, 300, NULL);
    thread_clock_read(&clock, 400, (struct raw_clock){.cpu_ns = 90175}, false);
    thread_clock_take(&clock, 400, &totals);
    assert_int_equal(totals.cpu_ns, 75);
}

static void command_lines_are_quoted_for_a_shell(void **state UNUSED)
{
    AUTO(free) char *line = command_line_from_words((char *[]){"cc", "-DX=1", "é b.c", "", "it's", NULL});
    assert_string_equal(line, "cc -DX=1 'é b.c' '' 'it'\\''s'");
}

static u32 kernel_stack(struct profile *profile, const char *root, const char *middle, const char *leaf)
{
    u32 module = profile_module(profile, (struct module){.kind = MODULE_KERNEL}), stack = 0;
    const char *names[] = {root, middle, leaf};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        u32 function =
            profile_function(profile, (struct function){profile_string(profile, names[i]), .module = module});
        u32 frame = profile_frame(profile, module, function);
        profile->frames.items[frame].location = profile_location(profile, (struct location){.function = function});
        stack = profile_stack(profile, stack, frame);
    }
    return stack;
}

static void interrupts_are_not_idle_time(void **state UNUSED)
{
    AUTO(profile_free) struct profile *profile = profile_new();
    u32 run = (u32)vec_push(&profile->runs, {.period_ns = 1000, .flags = RUN_STACKS});
    u32 process = (u32)vec_push(&profile->processes, {.run = run, .flags = PROCESS_IDLE});
    u32 idle = (u32)vec_push(&profile->threads, {.process = process});
    u32 halted = kernel_stack(profile, "do_idle", "default_idle", "safe_halt");
    u32 busy = kernel_stack(profile, "do_idle", "asm_common_interrupt", "net_rx_action");
    for (u32 i = 0; i < 10; i++)
        vec_push(&profile->samples,
                 {.thread = idle, .stack = i < 3 ? busy : halted, .periods = 1, .flags = SAMPLE_KERNEL});
    vec_push(&profile->clocks, {.cpu_ns = 10000, .thread = idle});
    profile_charge_masked_time(profile);
    const struct thread *thread = &profile->threads.items[profile->samples.items[2].thread];
    assert_string_equal(profile_text(profile, profile->processes.items[thread->process].name), ROW_INTERRUPTS);
    assert_int_equal(profile->samples.items[3].thread, idle);
    assert_int_equal(profile->clocks.items[0].cpu_ns, 7000);
}

/* What becomes of a sample of three periods that lands in `leaf`, called from `owner`. */
static void check_charge(const char *leaf, u16 flags, const char *expected, u16 periods)
{
    AUTO(profile_free) struct profile *profile = profile_new();
    u32 stack = kernel_stack(profile, "vfs_write", "owner", leaf);
    vec_push(&profile->samples, {.stack = stack, .periods = 3, .flags = SAMPLE_KERNEL | flags});
    profile_charge_masked_time(profile);
    const struct sample *sample = &profile->samples.items[0];
    u32 location = profile->frames.items[profile->stacks.items[sample->stack].frame].location;
    u32 function = profile->locations.items[location].function;
    assert_string_equal(profile_text(profile, profile->functions.items[function].name), expected);
    assert_int_equal(sample->periods, periods);
}

static void masking_is_told_from_steal(void **state UNUSED)
{
    check_charge("_raw_spin_unlock_irqrestore", 0, "[interrupts off] in owner", 3);
    check_charge("finish_task_switch", SAMPLE_LATE, "[interrupts off] in context_switch", 3);
    check_charge("unlock_table", SAMPLE_LATE, "[interrupts off] in owner", 3);
    check_charge("handle_softirqs", SAMPLE_LATE | SAMPLE_AFTER_UNMASK, "[interrupts off] in handle_softirqs", 3);
    check_charge("copy_page", SAMPLE_LATE, "copy_page", 1);
    check_charge("copy_page", SAMPLE_AFTER_UNMASK, "copy_page", 3);
    check_charge("mutex_unlock", 0, "mutex_unlock", 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_address_resolves_against_the_mappings_of_its_moment),
        cmocka_unit_test(a_clock_runs_on_between_readings_and_yields_to_them),
        cmocka_unit_test(a_clock_counts_from_when_it_was_found_and_not_while_paused),
        cmocka_unit_test(command_lines_are_quoted_for_a_shell),
        cmocka_unit_test(masking_is_told_from_steal),
        cmocka_unit_test(interrupts_are_not_idle_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
