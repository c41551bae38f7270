#include "profile/schema.h"

#define FRAME .refers_to = "frames", .delta = true
#define THREAD .refers_to = "threads", .delta = true

// clang-format off
#define ROW struct call_edge
SCHEMA_TABLE(call_edges, calls.edges, TABLE_KEPT,
    COLUMN(calls), COLUMN(thread, THREAD), COLUMN(site, FRAME), COLUMN(callee, FRAME));
#undef ROW

#define ROW struct call_timing
SCHEMA_TABLE(call_timings, calls.timings, TABLE_REFERENCED,
    COLUMN(calls), COLUMN(total_ns), COLUMN(min_ns), COLUMN(max_ns), COLUMN(thread, THREAD), COLUMN(callee, FRAME));
#undef ROW

#define ROW struct call_duration
SCHEMA_TABLE(call_durations, calls.durations, TABLE_KEPT,
    COLUMN(ns), COLUMN(calls), COLUMN(timing, .refers_to = "call_timings", .delta = true));
#undef ROW

#define ROW struct call_skip
SCHEMA_TABLE(call_skips, calls.skips, TABLE_STREAMED,
    COLUMN(callee, FRAME), COLUMN(reason));
#undef ROW

#define ROW struct call_part
SCHEMA_TABLE(call_parts, calls.parts, TABLE_STREAMED,
    COLUMN(callee, FRAME), COLUMN(name, .refers_to = "strings"));
#undef ROW

#define ROW struct call_module
SCHEMA_TABLE(call_modules, calls.modules, TABLE_STREAMED,
    COLUMN(module, .refers_to = "modules"), COLUMN(patched));
#undef ROW
// clang-format on

const char *skip_reason_text(u32 reason)
{
    static const char *const texts[SKIP_REASON_COUNT] = {
        [SKIP_TOO_SHORT] = "too short to hold a jump",
        [SKIP_BRANCH_INTO_PATCH] = "a branch lands within its first bytes",
        [SKIP_LOOPS_TO_ENTRY] = "it loops back to its entry",
        [SKIP_CANNOT_MOVE] = "its first instructions cannot be moved",
        [SKIP_NOT_CALLED_NORMALLY] = "it is not entered by an ordinary call",
        [SKIP_CHANGED_IN_MEMORY] = "something else had already patched it",
    };
    return reason < SKIP_REASON_COUNT && texts[reason] ? texts[reason] : "for a reason that this version does not know";
}
