/* Processes, with their commands and lives. */
#pragma once

#include "query/selection.h"
#include "query/table.h"

/* pid, ppid, command, start_s, elapsed_s, self_s, total_s. A tree has `depth` too, and goes in order of start. */
struct table *query_processes(const struct selection *selection, bool tree);
