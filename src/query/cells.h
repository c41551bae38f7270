/* The columns, cells and notes that several tables share. */
#pragma once

#include "query/selection.h"
#include "query/table.h"

/* One for each event, and CPI where there are cycles and instructions. Also notes which counts are scaled. */
void add_event_columns(struct table *table, const struct profile *profile);

/* `counts` is by event. Its first, for time, is not used. */
void add_event_cells(struct table *table, const struct profile *profile, const u64 *counts);

/* The cells `function` and `module`, and the row's entry in `table.functions`. */
void table_add_function(struct table *table, const struct profile *profile, u32 function);

/* The cells `pid`, `tid` and `thread`. */
void table_add_thread(struct table *table, const struct profile *profile, u32 thread);

/* Says what is missing from the recording. */
void note_warnings(struct table *table, const struct profile *profile);

/* Also says that the figures are means, where they are. */
void note_selection(struct table *table, const struct selection *selection);

/* For sorting rows of any kind from the heaviest. Ties go by id. */
struct ranked {
    u64 weight;
    u32 id;
};

typedef VEC(struct ranked) ranked_vec;

int compare_ranked(const void *left, const void *right);
