/* A selection in other tools' formats. No export holds a command line. The caller checks `out` for errors. */
#pragma once

#include "query/selection.h"

/*
 * `event` is 0 for the selection's time. Formats with room for several events hold them all, and those that show a
 * timeline hold only time.
 */
typedef struct error *exporter(FILE *out, const struct selection *selection, u32 event);

exporter export_folded, export_svg, export_pprof, export_firefox, export_perfetto, export_callgrind;

/* "cpu", "blocked" or "wall" for event 0, and otherwise the event's name. */
const char *export_event_name(const struct selection *selection, u32 event);

/* What was profiled, without its arguments. */
const char *export_title(const struct profile *profile);

/* "NAME", or where there are several runs "NAME (rank 3)" or "NAME (run 2)". The caller frees it. */
char *export_process_name(const struct profile *profile, u32 process);

bool export_keeps_marker(const struct selection *selection, const struct marker *marker);
const char *export_marker_name(const struct profile *profile, const struct marker *marker);

/* A thread's selected slices of one event, in order of their start. For time, `time` is then that start. */
typedef void thread_visitor(void *context, u32 thread, const struct slice *slices, size_t count);
void export_each_thread(const struct selection *selection, u32 event, thread_visitor *visit, void *context);

/* A thread's selected total for each stack that has one. `amounts` is by stack. */
typedef void thread_sum_visitor(void *context, u32 thread, const u32_vec *stacks, const struct amount *amounts);
void export_each_thread_sum(const struct selection *selection, u32 event, thread_sum_visitor *visit, void *context);
