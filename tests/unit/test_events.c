/* Event names and --uarch, on made-up machines: from sysfs, through the kernel's encodings, to the report. */
#include <errno.h>
#include <ftw.h>
#include <math.h>
#include <sys/stat.h>

#include "arch/uarch.h"
#include "base/text.h"
#include "collect/event_names.h"
#include "query/summary.h"
#include "query/uarch.h"
#include "unit.h"

#define DEVICES "sys/bus/event_source/devices/"
#define INTEL(model) \
    "processor\t: 0\nvendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: " #model "\nmodel name\t: X\n"
#define AMD(family, model) \
    "processor\t: 0\nvendor_id\t: AuthenticAMD\ncpu family\t: " #family "\nmodel\t\t: " #model "\n"
#define ARM(part, revision)                                                                                          \
    "processor\t: 0\nCPU implementer\t: 0x41\nCPU variant\t: 0x0\nCPU part\t: " #part "\nCPU revision\t: " #revision \
    "\n"

struct mock {
    char root[32];
    struct event_host host;
    event_specs events;
};

static PRINTF_LIKE(3, 4) void put(const struct mock *mock, const char *text, const char *format, ...)
{
    AUTO(free) char *relative = FORMATTED(format);
    AUTO(free) char *path = text_format("%s/%s", mock->root, relative);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    AUTO(fclose) FILE *file = fopen(path, "we");
    assert_true(fprintf(file, "%s\n", text) > 0);
}

static void put_core(const struct mock *mock, const char *name, const char *type, const char *cpus, const char *event)
{
    put(mock, type, DEVICES "%s/type", name);
    if (cpus)
        put(mock, cpus, DEVICES "%s/cpus", name);
    put(mock, event, DEVICES "%s/format/event", name);
    put(mock, "config:8-15", DEVICES "%s/format/umask", name);
    put(mock, "config:18", DEVICES "%s/format/edge", name);
    put(mock, "config:24-31", DEVICES "%s/format/cmask", name);
    put(mock, "config1:0-15", DEVICES "%s/format/ldlat", name);
    put(mock, "event=0xcd,umask=0x1,ldlat=3", DEVICES "%s/events/mem-loads", name);
}

static int allow_all(UNUSED const struct perf_event_attr *attr)
{
    return 0;
}

static int allow_user_space(const struct perf_event_attr *attr)
{
    return attr->exclude_kernel ? 0 : EACCES;
}

static int allow_software(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE ? 0 : ENOENT;
}

static int allow_counting(const struct perf_event_attr *attr)
{
    return attr->sample_period ? EOPNOTSUPP : 0;
}

enum cores {
    NO_CORES,
    ONE_KIND,
    HYBRID,
};

static struct mock *mock_new(const char *cpuinfo, enum cores cores, int (*probe)(const struct perf_event_attr *))
{
    struct mock *mock = NEW(struct mock);
    assert_non_null(mkdtemp(strcpy(mock->root, "/tmp/spent-events-XXXXXX")));
    put(mock, cpuinfo, "proc/cpuinfo");
    put(mock, "321", "sys/kernel/tracing/events/sched/sched_switch/id");
    put(mock, "sched:sched_switch", "sys/kernel/tracing/available_events");
    put(mock, "20", DEVICES "uncore_imc/type");
    put(mock, "0", DEVICES "uncore_imc/cpumask");
    if (cores == HYBRID) {
        put_core(mock, "cpu_core", "4", "0-3", "config:0-7");
        put_core(mock, "cpu_atom", "10", "4-5,7", "config:0-7");
    } else if (cores == ONE_KIND && strstr(cpuinfo, "implementer")) {
        put_core(mock, "armv8_pmuv3_0", "4", "0-7", "config:0-15");
    } else if (cores == ONE_KIND) {
        put_core(mock, "cpu", "4", NULL, strstr(cpuinfo, "AMD") ? "config:0-7,32-35" : "config:0-7");
    }
    event_host_open(&mock->host, mock->root, probe);
    return mock;
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int kind, UNUSED struct FTW *walk)
{
    return remove(path);
}

static void mock_free(struct mock *mock)
{
    vec_each (event, &mock->events)
        event_spec_free(event);
    vec_free(&mock->events);
    event_host_close(&mock->host);
    nftw(mock->root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    free(mock);
}
DEFINE_CLEANUP(struct mock, mock_free)

static const struct event_spec *parsed(struct mock *mock, const char *text)
{
    struct error *error = events_parse_on(&mock->host, text, &mock->events);
    if (error)
        fail_msg("%s", error->message);
    return vec_last(&mock->events);
}

static const struct perf_event_attr *expect_encoding(struct mock *mock, const char *text, u32 type, u64 config)
{
    const struct perf_event_attr *attr = &parsed(mock, text)->encodings.items[0].attr;
    assert_int_equal(attr->type, type);
    assert_int_equal(attr->config, config);
    return attr;
}

static void expect_refusal(struct mock *mock, const char *text, const char *words)
{
    AUTO(error_free) struct error *error = events_parse_on(&mock->host, text, &mock->events);
    if (!error || !strstr(error->message, words))
        fail_msg("%s: wanted \"%s\", got \"%s\"", text, words, error ? error->message : "success");
}

static void every_kind_of_name_is_encoded(UNUSED void **state)
{
    AUTO(mock_free) struct mock *mock = mock_new(AMD(25, 17), ONE_KIND, allow_all);
    expect_encoding(mock, "branch-misses", PERF_TYPE_HARDWARE, 5);
    expect_encoding(mock, "llc-store-misses", PERF_TYPE_HW_CACHE, 0x10102);
    expect_encoding(mock, "faults", PERF_TYPE_SOFTWARE, 2);
    expect_encoding(mock, "sched:sched_switch", PERF_TYPE_TRACEPOINT, 321);
    expect_encoding(mock, "r20d1", PERF_TYPE_RAW, 0x20d1);
    expect_encoding(mock, "cpu/r1a8/", 4, 0x1a8);
    expect_encoding(mock, "cpu/config=77/", 4, 77);
    expect_encoding(mock, "cpu/event=0x1a0,umask=30,edge,cmask=6/", 4, 0x106041ea0);
    assert_int_equal(expect_encoding(mock, "mem-loads", 4, 0x1cd)->config1, 3);
    assert_int_equal(expect_encoding(mock, "cpu/mem-loads,ldlat=32/", 4, 0x1cd)->config1, 32);
    assert_true(expect_encoding(mock, "cpu/event=1/k", 4, 1)->exclude_user);
    assert_true(expect_encoding(mock, "cycles:upp", PERF_TYPE_HARDWARE, 0)->exclude_kernel);
}

static void libpfm_knows_the_cpu_s_own_names(UNUSED void **state)
{
#ifndef __x86_64__
    skip(); /* It is built with the native CPUs' tables only. */
#endif
    AUTO(mock_free) struct mock *mock = mock_new(INTEL(106), ONE_KIND, allow_all);
    setenv("LIBPFM_FORCE_PMU", "icx", true);
    assert_int_equal(parsed(mock, "mem_load_retired.l3_miss")->encodings.items[0].attr.config & 0xffff, 0x20d1);
    expect_refusal(mock, "mem_load_retired.l3_mss", "MEM_LOAD_RETIRED.L3_MISS");
    unsetenv("LIBPFM_FORCE_PMU");
}

static void periods_and_lists(UNUSED void **state)
{
    AUTO(mock_free) struct mock *mock = mock_new(INTEL(143), ONE_KIND, allow_all);
    const struct event_spec *last = parsed(mock, "cycles,cpu/event=1,umask=2/,sched:sched_switch:sav=7:k");
    assert_int_equal(mock->events.count, 3);
    assert_int_equal(last->period, 7);
    assert_string_equal(last->name, "sched:sched_switch:k");
    assert_true(mock->events.items[0].period > 1000000);
    assert_in_range(parsed(mock, "cache-misses")->period, 1000, 100000);
}

static void a_hybrid_cpu_gets_an_encoding_for_each_kind_of_core(UNUSED void **state)
{
    AUTO(mock_free) struct mock *mock = mock_new(INTEL(151), HYBRID, allow_all);
    const struct event_encoding *both = parsed(mock, "instructions")->encodings.items;
    assert_int_equal(both[0].attr.config, UINT64_C(10) << 32 | 1);
    assert_memory_equal(both[0].cpus.items, ((u32[]){4, 5, 7}), 3 * sizeof(u32));
    assert_int_equal(both[1].attr.config, UINT64_C(4) << 32 | 1);
    assert_int_equal(both[1].cpus.count, 4);
    assert_int_equal(parsed(mock, "cpu/event=1/")->encodings.count, 2);
    assert_int_equal(parsed(mock, "cpu_atom/cycles/")->encodings.count, 1);
    assert_int_equal(parsed(mock, "page-faults")->encodings.items[0].cpus.count, 0);
}

static void refusals_give_the_reason(UNUSED void **state)
{
    AUTO(mock_free) struct mock *mock = mock_new(INTEL(143), ONE_KIND, allow_user_space);
    assert_true(parsed(mock, "cycles")->encodings.items[0].attr.exclude_kernel);
    expect_refusal(mock, "cycles", "twice");
    expect_refusal(mock, "context-switches", "sudo");
    expect_refusal(mock, "cache-mises", "'cache-misses'");
    expect_refusal(mock, "sched:sched_swich", "'sched:sched_switch'");
    expect_refusal(mock, "cpu/event=0x100/", "8 bits");
    expect_refusal(mock, "cpu/umsk=1/", "'umask'");
    expect_refusal(mock, "cpu/event=x/", "number");
    expect_refusal(mock, "cpu/event=1", "PMU/TERM");
    expect_refusal(mock, "uncore_imc/config=1/", "socket");
    expect_refusal(mock, "branches:sav=0", "above 0");
    expect_refusal(mock, "", "no such event");

    AUTO(mock_free) struct mock *virtual = mock_new(INTEL(143), NO_CORES, allow_software);
    expect_refusal(virtual, "cycles", "no hardware counters");
    AUTO(error_free) struct error *error = events_add_uarch_on(&virtual->host, &virtual->events);
    assert_non_null(strstr(error->message, "no hardware counters"));
    AUTO(mock_free) struct mock *counting = mock_new(INTEL(143), ONE_KIND, allow_counting);
    assert_true(parsed(counting, "cycles")->flags & EVENT_COUNT_ONLY);
}

static void every_formula_is_well_formed(UNUSED void **state)
{
    const struct uarch_model *model;
    for (size_t index = 0; (model = uarch_model_at(index)); index++) {
        double counts[32], measures[UARCH_MEASURE_COUNT];
        for (size_t at = 0; at < COUNT_OF(counts); at++)
            counts[at] = 100 + (double)at;
        uarch_evaluate(model, counts, measures);
        for (size_t at = 0; at < UARCH_MEASURE_COUNT; at++)
            assert_int_equal(isnan(measures[at]) != 0, !model->formulas[at]);
    }
}

/* What a made-up PMU counts for one of the kernel's encodings, in millions. Anything else counts 0. */
struct counter {
    u32 type;
    u64 config, millions;
};
#define COUNTERS(...) ((const struct counter[]){__VA_ARGS__, {0}})

static u64 read_counters(const struct event_spec *event, const struct counter *counters)
{
    u64 total = 0;
    vec_each (encoding, &event->encodings)
        for (const struct counter *counter = counters; counter->millions; counter++)
            if (counter->type == encoding->attr.type && counter->config == encoding->attr.config)
                total += counter->millions * 1000000;
    return total;
}

/* One thread for each function, a second long. The function's events are all the thread's. */
static void add_function(struct profile *profile, const struct mock *mock, const char *name, u32 samples,
                         const struct counter *counters)
{
    u32 module = profile_module(profile, (struct module){.name = profile_string(profile, "program")});
    u32 function = profile_function(profile, (struct function){profile_string(profile, name), .module = module});
    u32 frame = profile_frame(profile, module, function);
    profile->frames.items[frame].location = profile_location(profile, (struct location){.function = function});
    u32 stack = profile_stack(profile, 0, frame);
    u32 thread = (u32)vec_push(&profile->threads, {.end = NS_PER_S, .process = 1, .tid = function});
    for (u32 at = 1; at <= samples; at++)
        vec_push(&profile->samples, {at * NS_PER_MS, thread, stack, .periods = 1});
    vec_push(&profile->clocks, {NS_PER_S, samples * NS_PER_MS, .thread = thread});
    for (u16 event = 1; event <= mock->events.count; event++) {
        u64 total = read_counters(&mock->events.items[event - 1], counters);
        if (total)
            vec_push(&profile->samples,
                     {NS_PER_S - 1, thread, stack, (u16)max_u64(total / mock->events.items[event - 1].period, 1),
                      .event = event});
        vec_push(&profile->counts, {NS_PER_S, total, thread, event});
    }
}

struct report {
    struct analysis *analysis;
    struct selection *selection;
    struct table *table;
};

static void cleanup_report_free(struct report *report)
{
    table_free(report->table);
    selection_free(report->selection);
    analysis_free(report->analysis);
}

/* The rows are the whole, "hot" with these counters, and "brief" with too few samples and no events. */
static struct report report_on(const char *cpuinfo, enum cores cores, const struct counter *counters)
{
    AUTO(mock_free) struct mock *mock = mock_new(cpuinfo, cores, allow_all);
    assert_null(events_add_uarch_on(&mock->host, &mock->events));
    struct profile *profile = profile_new();
    vec_push(&profile->runs, {.duration = NS_PER_S, .period_ns = NS_PER_MS, .cpus = 2, .flags = RUN_FINISHED});
    vec_push(&profile->processes, {.end = NS_PER_S, .run = 1, .pid = 1});
    vec_each (event, &mock->events)
        vec_push(&profile->events, {event->period, profile_string(profile, event->name), event->flags});
    add_function(profile, mock, "hot", 900, counters);
    add_function(profile, mock, "brief", 5, COUNTERS({0}));
    struct report report = {analysis_new(profile), NULL, NULL};
    assert_null(selection_new(report.analysis, &(struct filter){0}, &report.selection));
    report.table = query_uarch(report.selection, 1);
    assert_string_equal(table_row(report.table, 1)->text, "hot");
    return report;
}

/* "COLUMN=VALUE ...", with "nan" for what is unavailable. */
static void expect_figures(const struct report *report, const char *figures, const char *sentence)
{
    AUTO(free) char *copy = text_copy(figures);
    for (char *rest = copy, *name; (name = strsep(&rest, "="));) {
        double wanted = strtod(strsep(&rest, " "), NULL);
        int column = table_find_column(report->table, name);
        assert_true(column > 0);
        assert_true(table_row(report->table, 2)[column].unavailable);
        for (size_t row = 0; row < 2; row++) {
            const struct cell *cell = &table_row(report->table, row)[column];
            if (isnan(wanted) ? !cell->unavailable : cell->unavailable || fabs(cell->real - wanted) > 1e-6)
                fail_msg("%s is %g, not %g", name, cell->unavailable ? NAN : cell->real, wanted);
        }
    }
    if (!strstr(report->table->notes.items[0], sentence))
        fail_msg("%s", report->table->notes.items[0]);
}

static void sapphire_rapids(UNUSED void **state)
{
    AUTO(report_free)
    struct report report = report_on(
        INTEL(143), ONE_KIND,
        COUNTERS({0, 0, 1000}, {0, 1, 800}, {0, 4, 200}, {0, 5, 10}, {0, 2, 50}, {0, 3, 20}, {3, 0, 400},
                 {3, 0x10000, 60}, {4, 0x01a4, 6000}, {4, 0x02c2, 1200}, {4, 0x019c, 660}, {4, 0x10ad, 60},
                 {4, 0x02a4, 3600}, {4, 0x10a4, 2700}, {4, 0x08a4, 480}, {4, 0x01c2, 300}, {4, 0x0600019c, 70}));
    expect_figures(&report,
                   "cpi=1.25 branch_miss_rate=.05 cache_miss_rate=.4 l1_miss_rate=.15 retiring=.2 frontend_bound=.1 "
                   "backend_bound=.6 bad_speculation=.1 memory_bound=.45 core_bound=.15 fetch_latency=.06 "
                   "fetch_bandwidth=.04 branch_mispredicts=.08 machine_clears=.02 heavy_operations=.05 "
                   "light_operations=.15",
                   "60% of pipeline slots are back-end bound: the CPU waits for memory");
    AUTO(summary_free) struct summary *summary = query_summary(report.selection);
    size_t at = vec_partition(&summary->findings, finding, finding->kind < FINDING_UARCH);
    assert_non_null(strstr(summary->findings.items[at].text, "1.25 cycles per instruction. 60%"));
}

static void ice_lake(UNUSED void **state)
{
    AUTO(report_free)
    struct report report = report_on(
        INTEL(106), ONE_KIND,
        COUNTERS({4, 0x01a4, 5000}, {4, 0x02c2, 1000}, {4, 0x019c, 550}, {4, 0x100d, 50}, {4, 0x02a4, 1400},
                 {4, 0x0104010d, 20}, {4, 0x0500019c, 60}, {4, 0xc5, 18}, {4, 0x010401c3, 2}, {4, 0x140014a3, 90},
                 {4, 0x020040a6, 10}, {4, 0x040004a3, 300}, {4, 0x02a6, 70}, {4, 0x04a6, 100}));
    expect_figures(&report,
                   "retiring=.2 frontend_bound=.1 backend_bound=.3 bad_speculation=.4 fetch_latency=.05 "
                   "memory_bound=.075 branch_mispredicts=.36 heavy_operations=nan",
                   "40% of pipeline slots go to bad speculation");
}

static void alder_lake_adds_up_both_kinds_of_core(UNUSED void **state)
{
    AUTO(report_free)
    struct report report =
        report_on(INTEL(151), HYBRID,
                  COUNTERS({4, 0x01a4, 3000}, {4, 0x02c2, 600}, {4, 0x019c, 1500}, {4, 0x02a4, 600}, {4, 0x10a4, 300},
                           {10, 0x3c, 200}, {10, 0xc2, 400}, {10, 0x71, 300}, {10, 0x74, 200}));
    expect_figures(&report, "retiring=.25 frontend_bound=.45 backend_bound=.2 bad_speculation=.1 memory_bound=.1",
                   "45% of pipeline slots are front-end bound");
}

static void zen(UNUSED void **state)
{
    const struct counter *counters =
        COUNTERS({4, 0x76, 1000}, {4, 0xc1, 3600}, {4, 0x07aa, 4080}, {4, 0x1000001a0, 720}, {4, 0x100001ea0, 960},
                 {4, 0x1060001a0, 50}, {4, 0x1080001a0, 40}, {4, 0xc3, 9}, {4, 0x96, 1}, {4, 0x019f, 3},
                 {4, 0xa2d6, 30}, {4, 0x02d6, 120}, {4, 0x1000000c2, 360});
    AUTO(report_free) struct report four = report_on(AMD(25, 97), ONE_KIND, counters);
    expect_figures(&four,
                   "retiring=.6 frontend_bound=.12 backend_bound=.16 bad_speculation=.08 fetch_latency=.05 "
                   "memory_bound=.04 branch_mispredicts=.072 heavy_operations=.06",
                   "60% of pipeline slots do useful work");
    AUTO(report_free) struct report five = report_on(AMD(26, 2), ONE_KIND, counters);
    expect_figures(&five, "retiring=.45 backend_bound=.12 fetch_latency=.04 branch_mispredicts=.045", "45%");
    AUTO(report_free) struct report three = report_on(AMD(25, 33), ONE_KIND, COUNTERS({0, 0, 30}, {0, 1, 60}));
    expect_figures(&three, "cpi=.5 retiring=nan branch_miss_rate=nan", "no top-down split");
}

static void neoverse(UNUSED void **state)
{
    const struct counter *counters =
        COUNTERS({4, 0x11, 1000}, {4, 0x3a, 900}, {4, 0x3b, 1000}, {4, 0x3d, 2400}, {4, 0x3e, 1600}, {4, 0x3f, 4000},
                 {4, 0x10, 10}, {4, 0x23, 100}, {4, 0x24, 500});
    AUTO(report_free) struct report v1 = report_on(ARM(0xd40, 1), ONE_KIND, counters);
    expect_figures(&v1, "retiring=.45 frontend_bound=.16 backend_bound=.3 bad_speculation=.09 memory_bound=nan", "30%");
    AUTO(report_free) struct report v2 = report_on(ARM(0xd4f, 0), ONE_KIND, counters);
    expect_figures(&v2, "retiring=.45 frontend_bound=.19 backend_bound=.27 bad_speculation=.09", "27%");
    AUTO(report_free) struct report early = report_on(ARM(0xd49, 0), ONE_KIND, counters);
    expect_figures(&early, "retiring=.36 frontend_bound=.11 backend_bound=.45 bad_speculation=.08", "45%");
    AUTO(report_free) struct report n2 = report_on(ARM(0xd49, 3), ONE_KIND, counters);
    expect_figures(&n2, "retiring=.18 frontend_bound=.31 backend_bound=.45 bad_speculation=.06", "45%");
    AUTO(report_free) struct report n1 = report_on(ARM(0xd0c, 1), ONE_KIND, counters);
    expect_figures(&n1, "retiring=nan frontend_bound=.1 backend_bound=.5", "50%");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_name_is_encoded),
        cmocka_unit_test(libpfm_knows_the_cpu_s_own_names),
        cmocka_unit_test(periods_and_lists),
        cmocka_unit_test(a_hybrid_cpu_gets_an_encoding_for_each_kind_of_core),
        cmocka_unit_test(refusals_give_the_reason),
        cmocka_unit_test(every_formula_is_well_formed),
        cmocka_unit_test(sapphire_rapids),
        cmocka_unit_test(ice_lake),
        cmocka_unit_test(alder_lake_adds_up_both_kinds_of_core),
        cmocka_unit_test(zen),
        cmocka_unit_test(neoverse),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
