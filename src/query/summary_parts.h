/* The findings that every summary has. */
#pragma once

#include "query/cells.h"
#include "query/functions.h"
#include "query/summary.h"
#include "query/waits.h"

/* Waiting, idle threads, serial time and spinning. `waits` are by function and system call. */
void add_thread_findings(const struct selection *selection, const struct function_times *times,
                         const wait_group_vec *waits, struct summary *summary);

/* How the data was collected, and what is missing from it. */
void add_trust_findings(const struct selection *selection, const struct function_times *times, struct summary *summary);

static inline double share_of(u64 part, u64 whole)
{
    return whole ? (double)part / (double)whole : 0;
}
