/* Flat tables of time and events. */
#pragma once

#include "query/functions.h"
#include "query/table.h"

enum report_by {
    BY_FUNCTION,
    BY_MODULE,
    BY_PROGRAM,
    BY_PROCESS,
    BY_THREAD,
    BY_LINE,
    BY_CPU,
    BY_RANK,
    BY_HOST,
    BY_TASK,
};

/* In the order of the enum, then NULL. */
extern const char *const report_by_names[];

/*
 * The heaviest row is first. By function, CPU time is also split by utilisation (idle_s, poor_s, ok_s, ideal_s,
 * over_s) and by effort (effective_s, spin_s, overhead_s).
 */
struct table *query_report(const struct selection *selection, enum report_by by);
