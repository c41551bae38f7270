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

/* In the order of the enum, then NULL. */
extern const char *const waits_by_names[];

/* function, reason, syscall, object, blocked_s, count; after the columns that `by` adds. */
struct table *query_waits(const struct selection *selection, enum waits_by by);

/* Blocked time that is alike in all of these. Those that the grouping does not use are 0. */
struct wait_key {
    u32 function;
    u32 reason;          /* enum wait_reason, refined. */
    u32 syscall, object; /* Text. */
    u32 lock;            /* For query_waits() only: the name of the lock, in its table's strings. */
    u32 thread;
    u32 waker, waker_function;
    u32 described; /* If not, no wait row speaks for it, and only its length is known. */
};

struct wait_group {
    struct wait_key key;
    u64 blocked, count;
};

typedef VEC(struct wait_group) wait_group_vec;

/* What to tell groups apart by, besides the reason. */
enum wait_field {
    WAIT_FIELD_FUNCTION = 1 << 0, /* And the object. */
    WAIT_FIELD_THREAD = 1 << 1,
    WAIT_FIELD_WAKER = 1 << 2,
    WAIT_FIELD_SYSCALL = 1 << 3,
};

/* The longest is first. `filter.weight` makes no difference. */
wait_group_vec group_waits(const struct selection *selection, u32 fields);
