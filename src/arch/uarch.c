#include "arch/uarch.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "arch/arm64/parts.h"
#include "arch/x86_64/parts.h"

const char *const uarch_measure_names[UARCH_MEASURE_COUNT] = {
    "slots",         "retiring",     "frontend_bound",     "backend_bound", "bad_speculation", "heavy_operations",
    "fetch_latency", "memory_bound", "branch_mispredicts",
};

const struct uarch_model *uarch_model_at(size_t index)
{
    const struct uarch_model *const lists[] = {x86_64_uarch_models, arm64_uarch_models};
    for (size_t list = 0; list < COUNT_OF(lists); list++)
        for (const struct uarch_model *model = lists[list]; model->name; model++)
            if (index-- == 0)
                return model;
    return NULL;
}

struct formula {
    const char *at;
    const struct uarch_event *events;
    const double *counts, *measures;
};

static bool take(struct formula *formula, char symbol)
{
    formula->at += strspn(formula->at, " ");
    bool found = *formula->at == symbol;
    formula->at += found;
    return found;
}

static double read_name(struct formula *formula)
{
    const char *name = formula->at;
    size_t length = strcspn(name, " ()+-*/");
    formula->at += length;
    for (size_t at = 0; formula->events[at].name; at++)
        if (strlen(formula->events[at].name) == length && memcmp(formula->events[at].name, name, length) == 0)
            return formula->counts[at];
    for (size_t at = 0; at < UARCH_MEASURE_COUNT; at++)
        if (strlen(uarch_measure_names[at]) == length && memcmp(uarch_measure_names[at], name, length) == 0)
            return formula->measures[at];
    return NAN;
}

static double read_sum(struct formula *formula);

static double read_factor(struct formula *formula)
{
    if (take(formula, '(')) {
        double value = read_sum(formula);
        return take(formula, ')') ? value : NAN;
    }
    return isdigit((u8)*formula->at) ? (double)strtoul(formula->at, (char **)&formula->at, 10) : read_name(formula);
}

static double read_product(struct formula *formula)
{
    double value = read_factor(formula);
    for (bool times; (times = take(formula, '*')) || take(formula, '/');) {
        double factor = read_factor(formula);
        value = times ? value * factor : factor != 0 ? value / factor : 0;
    }
    return value;
}

static double read_sum(struct formula *formula)
{
    double value = read_product(formula);
    for (bool plus; (plus = take(formula, '+')) || take(formula, '-');)
        value += plus ? read_product(formula) : -read_product(formula);
    return value;
}

void uarch_evaluate(const struct uarch_model *model, const double *counts, double measures[UARCH_MEASURE_COUNT])
{
    for (size_t at = 0; at < UARCH_MEASURE_COUNT; at++)
        measures[at] = NAN;
    for (size_t at = 0; at < UARCH_MEASURE_COUNT; at++) {
        struct formula formula = {model->formulas[at], model->events, counts, measures};
        double value = formula.at ? read_sum(&formula) : NAN;
        double most = at == UARCH_SLOTS ? INFINITY : at < UARCH_HEAVY ? 1 : measures[at - UARCH_CATEGORY_COUNT];
        if (!isnan(value) && !*formula.at)
            measures[at] = fmax(0, fmin(value, most));
    }
}
