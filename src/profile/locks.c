/* How the lock tables are stored. */
#include "profile/schema.h"

#define LOCK COLUMN(lock, .refers_to = "locks")
#define THREAD COLUMN(thread, .refers_to = "threads")
#define STACK COLUMN(stack, .refers_to = "stacks")

// clang-format off
#define ROW struct lock
SCHEMA_TABLE(locks, locks.locks, TABLE_REFERENCED,
    COLUMN(instances), COLUMN(variable), COLUMN(offset), COLUMN(process, .refers_to = "processes"),
    COLUMN(symbol, .refers_to = "strings"), STACK, COLUMN(kind), COLUMN(flags));
#undef ROW

#define ROW struct lock_use
SCHEMA_TABLE(lock_uses, locks.uses, TABLE_KEPT,
    COLUMN(acquired), COLUMN(contended), COLUMN(failed), COLUMN(holds), COLUMN(wait_ns), COLUMN(wait_max_ns),
    COLUMN(hold_ns), COLUMN(hold_max_ns), COLUMN(blamed_ns), COLUMN(handover_ns), LOCK, THREAD, STACK);
#undef ROW

#define ROW struct lock_bucket
SCHEMA_TABLE(lock_buckets, locks.buckets, TABLE_KEPT,
    COLUMN(low_ns), COLUMN(high_ns), COLUMN(count), LOCK, STACK, COLUMN(phase));
#undef ROW

#define ROW struct lock_interval
SCHEMA_TABLE(lock_intervals, locks.intervals, TABLE_STREAMED,
    COLUMN(start, .delta = true), COLUMN(duration), COLUMN(weight), LOCK, THREAD, STACK,
    COLUMN(holder_stack, .refers_to = "stacks"), COLUMN(phase));
#undef ROW
// clang-format on
