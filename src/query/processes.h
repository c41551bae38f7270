/* Processes, with their commands and lives. */
#pragma once

#include "query/selection.h"
#include "query/table.h"

/* pid, ppid, command, start_s, elapsed_s, self_s, total_s. A tree has `depth` too, and goes in order of start. */
struct table *query_processes(const struct selection *selection, bool tree);

/* The same for people: a child that only forks and execs is one row, not two. */
struct table *query_commands(const struct selection *selection, bool tree);

/* Its command line, or failing that its name. */
const char *process_command(const struct profile *profile, const struct process *process);

/* A long command cut down to what tells it from the next: the program and the files that it works on. */
char *command_in_brief(const char *command);

/* Likewise, but a child that never ran a program of its own goes by its name. The caller frees either. */
char *process_in_brief(const struct profile *profile, const struct process *process);
