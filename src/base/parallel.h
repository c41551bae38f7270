/* Spreads independent pieces of work over the CPUs. */
#pragma once

#include "base/types.h"

enum {
    PARALLEL_MAX_WORKERS = 16
};

/* `worker` is below PARALLEL_MAX_WORKERS, and no two calls that overlap in time share it. */
typedef void parallel_work(void *context, size_t index, unsigned worker);

/* Calls `work` once for each index below `count`, on at most `workers` threads, the caller's among them, and waits. */
void parallel_for(size_t count, size_t workers, parallel_work *work, void *context);
