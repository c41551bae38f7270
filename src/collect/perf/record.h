/* Decodes one record of the kernel's perf format, from a live ring or from a perf.data file. */
#pragma once

#include <linux/perf_event.h>

#include "collect/raw.h"

struct perf_record {
    u32 type; /* PERF_RECORD_* */
    u16 misc;
    u64 id;     /* The event's, where the layout has it. */
    u64 period; /* Of a sample, where the layout has it. */
    struct perf_count {
        u64 value, enabled_ns, running_ns;
    } count;            /* Of a PERF_RECORD_READ. */
    struct bytes group; /* Of a sample that reads its group: each member's value, and what `read_format` adds to it. */

    /*
     * The time, task and CPU are always filled in. The rest is, with `is_raw`, for samples (as one period of event 0),
     * executable mappings, forks, execs, names, exits, switches and losses. It points into the record's bytes and into
     * this struct.
     */
    struct raw_event raw;
    bool is_raw;

    struct registers registers;
    u64 address;
};

/* `bytes` is a whole record, aligned to 8 bytes, from an event with these attributes. False if it is malformed. */
bool perf_record_parse(const struct perf_event_attr *attr, enum arch arch, struct bytes bytes,
                       struct perf_record *record);
