/*
 * Top-down analysis, as data: each kind of core's events, and the formulas that turn them into shares of its pipeline
 * slots. Only events that can be sampled are used, so that every function gets a split of its own.
 */
#pragma once

#include "arch/arch.h"

/* A formula may use the measures that come before it, by the names in uarch_measure_names. */
enum uarch_measure {
    UARCH_SLOTS, /* A count. The rest are shares of it. */
    UARCH_RETIRING,
    UARCH_FRONTEND,
    UARCH_BACKEND,
    UARCH_BAD_SPECULATION,
    /* Level 2: one of the two parts of each of those four, in the same order. */
    UARCH_HEAVY,
    UARCH_FETCH_LATENCY,
    UARCH_MEMORY,
    UARCH_MISPREDICTS,
    UARCH_MEASURE_COUNT,
    UARCH_CATEGORY_COUNT = UARCH_HEAVY - UARCH_RETIRING,
};

extern const char *const uarch_measure_names[UARCH_MEASURE_COUNT];

/* Sampling periods, for events that come several times a cycle, about once a cycle, and now and then. */
enum {
    PER_SLOT = 20000003,
    PER_CYCLE = 4000037,
    RARE = 50021,
};

struct uarch_event {
    const char *name;  /* The vendor's, as formulas spell it. A recording calls it MODEL:NAME. */
    const char *terms; /* In perf's syntax. */
    u32 period;
};

struct uarch_model {
    const char *name;
    /* An extended glob for "VENDOR-FAMILY-MODEL" (decimal, then hexadecimal) or "IMPLEMENTER-PART-rVARIANTpREVISION".
     */
    const char *cpus;
    bool is_small_core;                        /* On a hybrid CPU, it is the one behind cpu_atom. */
    const struct uarch_event *events;          /* Ends with {0}. */
    const char *formulas[UARCH_MEASURE_COUNT]; /* Numbers, names, + - * / and brackets. NULL for one that it lacks. */
};

/* Every model of every CPU, then NULL. The first that matches a core is the one to use. */
const struct uarch_model *uarch_model_at(size_t index);

/*
 * Fills `measures` from one count for each of the model's events. What it lacks is NAN. Division by 0 gives 0, and
 * shares are kept between 0 and 1: events that were counted at different moments need not add up.
 */
void uarch_evaluate(const struct uarch_model *model, const double *counts, double measures[UARCH_MEASURE_COUNT]);
