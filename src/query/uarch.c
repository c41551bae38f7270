#include "query/uarch.h"

#include <math.h>

#include "arch/uarch.h"
#include "base/registry.h"
#include "query/cells.h"
#include "query/functions.h"
#include "query/summary.h"

enum {
    FEWEST_SAMPLES = 20, /* With fewer, a function's ratios would be mostly noise. */
    MODEL_EVENT_LIMIT = 32,
};

static const struct rate {
    struct column column;
    const char *numerator, *denominator;
} rates[] = {
    {{"cpi", COLUMN_REAL, "CPI", false}, "cycles", "instructions"},
    {{"branch_miss_rate", COLUMN_SHARE, "Br miss", false}, "branch-misses", "branches"},
    {{"l1_miss_rate", COLUMN_SHARE, "L1 miss", false}, "L1-dcache-load-misses", "L1-dcache-loads"},
    {{"cache_miss_rate", COLUMN_SHARE, "Cache miss", false}, "cache-misses", "cache-references"},
};

/* In the order of enum uarch_measure. The first of each category's parts is the one that models measure. */
static const struct category {
    const char *title, *verdict, *advice;
    struct part {
        const char *name, *title, *advice;
    } parts[2];
} categories[UARCH_CATEGORY_COUNT] = {
    {"Retiring",
     "do useful work",
     "the CPU is well used, so run fewer instructions or vectorise",
     {{"heavy_operations", "Heavy",
       "much of it is microcode, so look for divisions, denormals and string instructions"},
      {"light_operations", "Light", NULL}}},
    {"Front end",
     "are front-end bound",
     "instructions arrive too slowly, so shrink the hot code or build with PGO",
     {{"fetch_latency", "Latency", "fetches miss the caches, so keep the hot code together or build with PGO"},
      {"fetch_bandwidth", "Bandwidth", "decoding is the limit, so shrink the hot loops"}}},
    {"Back end",
     "are back-end bound",
     "instructions wait for data or for each other, so start with the cache misses",
     {{"memory_bound", "Memory", "the CPU waits for memory, so shrink the data or visit it in order"},
      {"core_bound", "Core", "instructions wait for each other, so shorten dependency chains and avoid divisions"}}},
    {"Bad spec",
     "go to bad speculation",
     "work is thrown away, so make branches predictable or remove them",
     {{"branch_mispredicts", "Mispredict", NULL},
      {"machine_clears", "Clears", "the pipeline is being cleared, so look for false sharing between threads"}}},
};

struct recorded_model {
    const struct uarch_model *model;
    u32 events[MODEL_EVENT_LIMIT];
};

struct study {
    const struct selection *selection;
    struct function_amount **amounts; /* By event, and then by function. Each is summed when first needed. */
    VEC(struct recorded_model) models;
};

/* 0 if there is none. */
static u32 find_event(const struct profile *profile, const char *name)
{
    for (u32 event = 1; event < profile->events.count; event++)
        if (strcmp(profile_text(profile, profile->events.items[event].name), name) == 0)
            return event;
    return 0;
}

bool uarch_is_recorded(const struct profile *profile)
{
    return find_event(profile, rates[0].numerator) && find_event(profile, rates[0].denominator);
}

static bool find_model_events(const struct profile *profile, struct recorded_model *found)
{
    for (size_t at = 0; found->model->events[at].name; at++) {
        AUTO(free) char *name = text_format("%s:%s", found->model->name, found->model->events[at].name);
        found->events[at] = find_event(profile, name);
        if (!found->events[at])
            return false;
    }
    return true;
}

static struct study study_open(const struct selection *selection)
{
    struct study study = {selection, NEW_ARRAY(struct function_amount *, selection->profile->events.count + 1), {0}};
    struct recorded_model found = {0};
    for (size_t at = 0; (found.model = uarch_model_at(at)); at++)
        if (find_model_events(selection->profile, &found))
            vec_push(&study.models, found);
    return study;
}

static void cleanup_study_close(struct study *study)
{
    for (size_t event = 0; event <= study->selection->profile->events.count; event++)
        free(study->amounts[event]);
    free(study->amounts);
    vec_free(&study->models);
}

static const struct function_amount *amount(struct study *study, u32 event, u32 function)
{
    if (!study->amounts[event])
        study->amounts[event] = selection_by_function(study->selection, event);
    return &study->amounts[event][function];
}

/* Function 0 is the whole. An event with no samples of its own says nothing about single functions. */
static double count_of(struct study *study, u32 event, u32 function)
{
    bool known = event && !(function && (study->selection->profile->events.items[event].flags & EVENT_COUNT_ONLY));
    return known ? (double)amount(study, event, function)->self : NAN;
}

static double rate_of(struct study *study, const struct rate *rate, u32 function)
{
    const struct profile *profile = study->selection->profile;
    double denominator = count_of(study, find_event(profile, rate->denominator), function);
    double ratio =
        denominator > 0 ? count_of(study, find_event(profile, rate->numerator), function) / denominator : NAN;
    return rate->column.type == COLUMN_SHARE && ratio > 1 ? 1 : ratio;
}

/* On a hybrid CPU, each kind of core weighs as much as its slots. A part is averaged as a share of its category. */
static void split_slots(struct study *study, u32 function, double shares[UARCH_MEASURE_COUNT])
{
    double sums[UARCH_MEASURE_COUNT] = {0}, wholes[UARCH_MEASURE_COUNT] = {0};
    bool defined[UARCH_MEASURE_COUNT] = {0};
    vec_each (recorded, &study->models) {
        double counts[MODEL_EVENT_LIMIT], measures[UARCH_MEASURE_COUNT];
        for (size_t at = 0; recorded->model->events[at].name; at++)
            counts[at] = count_of(study, recorded->events[at], function);
        uarch_evaluate(recorded->model, counts, measures);
        for (size_t at = UARCH_RETIRING; at < UARCH_MEASURE_COUNT && measures[UARCH_SLOTS] > 0; at++) {
            if (isnan(measures[at]))
                continue;
            defined[at] = true;
            sums[at] += measures[UARCH_SLOTS] * measures[at];
            wholes[at] += measures[UARCH_SLOTS] * (at < UARCH_HEAVY ? 1 : measures[at - UARCH_CATEGORY_COUNT]);
        }
    }
    for (size_t at = 0; at < UARCH_MEASURE_COUNT; at++) {
        double share = wholes[at] > 0 ? sums[at] / wholes[at] : defined[at] ? 0 : NAN;
        shares[at] = at < UARCH_HEAVY ? share : share * shares[at - UARCH_CATEGORY_COUNT];
    }
}

/* Retiring is the worst only if no kind of stall takes a fifth of the slots. Returns NULL without a split. */
static char *describe_worst(const double shares[UARCH_MEASURE_COUNT])
{
    size_t worst = UARCH_FRONTEND;
    for (size_t at = UARCH_FRONTEND; at < UARCH_HEAVY; at++)
        if (shares[at] > shares[worst])
            worst = at;
    if (shares[worst] < 0.2 && shares[UARCH_RETIRING] > shares[worst])
        worst = UARCH_RETIRING;
    if (isnan(shares[worst]))
        return NULL;
    const struct category *category = &categories[worst - UARCH_RETIRING];
    double first = shares[worst + UARCH_CATEGORY_COUNT];
    const char *advice = isnan(first) ? NULL : category->parts[2 * first < shares[worst]].advice;
    return text_format("%.0f%% of pipeline slots %s: %s.", 100 * shares[worst], category->verdict,
                       advice ?: category->advice);
}

static void add_value(struct table *table, double value, bool trusted)
{
    if (trusted && !isnan(value))
        table_add_real(table, value);
    else
        table_add_unavailable(table);
}

static void add_row(struct study *study, struct table *table, u32 function)
{
    const struct profile *profile = study->selection->profile;
    const struct function_amount *time = amount(study, 0, function);
    bool trusted = !function || time->samples >= FEWEST_SAMPLES;
    double shares[UARCH_MEASURE_COUNT];
    split_slots(study, function, shares);
    vec_push(&table->functions, function);
    table_add_text(table, function ? function_name(profile, function) : ROW_WHOLE);
    table_add_text(table, function ? function_module_name(profile, function) : "");
    table_add_integer(table, (i64)time->self);
    for (size_t at = 0; at < COUNT_OF(rates); at++)
        add_value(table, rate_of(study, &rates[at], function), trusted);
    for (size_t at = UARCH_RETIRING; at < UARCH_HEAVY; at++)
        add_value(table, shares[at], trusted);
    for (size_t at = UARCH_HEAVY; at < UARCH_MEASURE_COUNT; at++) {
        add_value(table, shares[at], trusted);
        add_value(table, shares[at - UARCH_CATEGORY_COUNT] - shares[at], trusted);
    }
}

static void add_column(struct table *table, struct column column, bool shown)
{
    column.title = shown ? column.title : NULL;
    table_add_column(table, column);
}

static void add_columns(struct table *table, u32 level, bool has_split)
{
    table_add_column(table, (struct column){.name = "function", .type = COLUMN_FUNCTION, .title = "Function"});
    table_add_column(table, (struct column){.name = "module", .type = COLUMN_TEXT});
    table_add_column(table, (struct column){.name = "self_s", .type = COLUMN_SECONDS, .title = "Self"});
    for (size_t at = 0; at < COUNT_OF(rates); at++)
        add_column(table, rates[at].column, level == 1);
    for (size_t at = 0; at < UARCH_CATEGORY_COUNT; at++) {
        struct column column = {uarch_measure_names[UARCH_RETIRING + at], COLUMN_SHARE, categories[at].title, false};
        add_column(table, column, level == 1 && has_split);
    }
    for (size_t at = 0; at < 2 * (size_t)UARCH_CATEGORY_COUNT; at++) {
        const struct part *part = &categories[at / 2].parts[at % 2];
        add_column(table, (struct column){part->name, COLUMN_SHARE, part->title, false}, level == 2);
    }
}

static void add_notes(struct study *study, struct table *table)
{
    const struct profile *profile = study->selection->profile;
    double shares[UARCH_MEASURE_COUNT];
    split_slots(study, 0, shares);
    AUTO(free) char *sentence = describe_worst(shares);
    vec_push(&table->notes, sentence
                                ? table_keep(table, "%s", sentence)
                                : "There is no top-down split: it needs --uarch, on a CPU whose events spent knows "
                                  "and may count.");
    bool scaled = false;
    vec_each (event, &profile->events)
        scaled |= (event->flags & EVENT_SCALED) != 0;
    if (scaled)
        vec_push(&table->notes, "The events took turns on the counters, so these figures are scaled estimates.");
}

struct table *query_uarch(const struct selection *selection, u32 level)
{
    AUTO(study_close) struct study study = study_open(selection);
    AUTO(vec_free) ranked_vec order = {0};
    for (u32 function = 0; function < selection->profile->functions.count; function++)
        if (!function || amount(&study, 0, function)->self)
            vec_push(&order, {amount(&study, 0, function)->self, function});
    vec_sort(&order, compare_ranked);
    struct table *table = table_new();
    add_columns(table, level, study.models.count);
    vec_each (row, &order)
        add_row(&study, table, row->id);
    table->whole = (i64)amount(&study, 0, 0)->self;
    add_notes(&study, table);
    return table;
}

static void add_findings(const struct selection *selection, struct summary *summary)
{
    if (!uarch_is_recorded(selection->profile))
        return;
    AUTO(study_close) struct study study = study_open(selection);
    double shares[UARCH_MEASURE_COUNT], cpi = rate_of(&study, &rates[0], 0);
    split_slots(&study, 0, shares);
    AUTO(free) char *sentence = describe_worst(shares);
    if (!isnan(cpi))
        summary_add(summary, FINDING_UARCH, 0, "uarch", "%.2f cycles per instruction.%s%s", cpi, sentence ? " " : "",
                    sentence ?: "");
}

static const struct summary_part uarch_findings = {add_findings};
REGISTER(summary_part, uarch_findings);
