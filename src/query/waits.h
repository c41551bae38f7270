/* Blocked time, by where and why. */
#pragma once

#include "query/selection.h"
#include "query/table.h"

enum waits_by {
    WAITS_BY_FUNCTION,
    WAITS_BY_THREAD,
    WAITS_BY_WAKER,
    WAITS_BY_REASON,
};

/* function, reason, syscall, object, blocked_s, count; after the columns that `by` adds. */
struct table *query_waits(const struct selection *selection, enum waits_by by);
