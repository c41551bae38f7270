/* How well the code used the CPU: cycles per instruction, miss rates, and the top-down split of pipeline slots. */
#pragma once

#include "query/selection.h"
#include "query/table.h"

#define ROW_WHOLE "[all]"

/* Whether the recording has the events for at least cycles per instruction. */
bool uarch_is_recorded(const struct profile *profile);

/*
 * The first row is ROW_WHOLE, and functions follow by self time: function, module, self_s, cpi, branch_miss_rate,
 * l1_miss_rate, cache_miss_rate, the four categories (retiring, frontend_bound, backend_bound, bad_speculation), and
 * the two parts of each. The text format shows the rates and categories at `level` 1, and the parts at 2. The first
 * note says what the worst category suggests.
 */
struct table *query_uarch(const struct selection *selection, u32 level);
