/* Self time and events by something other than the function. */
#pragma once

#include "query/report.h"

struct table *report_groups(const struct selection *selection, enum report_by by);

/*
 * By process: whether it is a run of its program, as opposed to the moment between a fork and an exec, in which a child
 * still has its parent's name. The caller frees it.
 */
bool *find_program_runs(const struct profile *profile);

/* What the idle tasks of a whole-system run had of the selection's time. Empty without any. The caller frees it. */
u64_vec idle_time_by_cpu(const struct selection *selection);
