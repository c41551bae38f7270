/* What a perf.data file says about itself: in its header, or for a pipe in records at the start of the stream. */
#pragma once

#include "base/cursor.h"
#include "collect/perf/record.h"

/* perf's own record types, which follow the kernel's. */
enum perf_tool_record {
    TOOL_ATTR = 64,
    TOOL_TRACING_DATA = 66,
    TOOL_BUILD_ID = 67,
    TOOL_FINISHED_ROUND = 68,
    TOOL_AUXTRACE = 71,
    TOOL_EVENT_UPDATE = 78,
    TOOL_FEATURE = 80,
    TOOL_COMPRESSED = 81,
    TOOL_COMPRESSED2 = 83,
};

struct perf_header_event {
    struct perf_event_attr attr;
    const char *name; /* Or NULL. */
};

/* All zeros is an empty one. Text is owned by `strings`, and is NULL if the file does not say. */
struct perf_header {
    VEC(struct perf_header_event) events;
    MAP(u64, u32) event_by_id;
    MAP(u32, struct bytes) build_ids; /* By the id of the file's path. */
    const char *host, *release, *machine, *cpu_model;
    u32 cpus;
    u64 unix_ns, timestamp; /* One moment by the wall clock and by the samples' clock, or zeros. */
    bool is_directory;      /* The samples are in other files, beside this one. */
    bool unfinished;        /* perf was killed, or the file is cut, so what follows the records is missing. */
    struct strings strings;
};

/* Sets `records` to the part of the file that holds them. */
MUST_USE struct error *perf_header_read(struct perf_header *header, struct bytes file, struct bytes *records);

/* Takes in one of perf's own records. Returns false if it is malformed. Those that say nothing of use are ignored. */
MUST_USE bool perf_header_update(struct perf_header *header, struct bytes record);

/* The index of the event whose attributes give a kernel record its layout. There must be at least one event. */
u32 perf_header_event_of(struct perf_header *header, struct bytes record);

/* No bytes if it is not known. */
struct bytes perf_header_build_id(struct perf_header *header, const char *path);

void perf_header_free(struct perf_header *header);
