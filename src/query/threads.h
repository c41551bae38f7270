/* What each thread did with its life. */
#pragma once

#include "query/selection.h"
#include "query/table.h"

/* pid, tid, thread, running_s, runnable_s, blocked_s, switches, the other states, and a timeline as text. */
struct table *query_threads(const struct selection *selection);

/* The histogram of CPUs in use: cpus, utilisation, elapsed_s. */
struct table *query_cpus_in_use(const struct selection *selection);

/* The same in about `most_rows` rows, each from `cpus` on. */
struct table *query_cpus_in_bands(const struct selection *selection, size_t most_rows);

/* The report by function, from the largest share of elapsed time, with utilisation and effort on show. */
struct table *query_utilisation(const struct selection *selection);
