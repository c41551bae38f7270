/* The units that count events, as sysfs describes them. */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"
#include "base/strings.h"

struct pmu {
    const char *name;
    const char *directory;
    u32 type;
    bool is_core;   /* It is part of a CPU core. A hybrid CPU has several. */
    bool is_shared; /* It counts for a whole socket or device, and knows nothing of threads. */
    u32_vec cpus;   /* Empty for all. */
};

/* The machine that events are resolved for. Tests make up their own. */
struct event_host {
    const char *root; /* What "/sys" and "/proc" are under: "" for this machine. */
    /* Whether the kernel accepts the event for this process: 0 or an errno. */
    int (*probe)(const struct perf_event_attr *attr);
    VEC(struct pmu) pmus; /* By name. */
    u32 core_count;
    int tracefs; /* A private mount, or -1. */
    struct strings strings;
};

/* With NULL for both, this machine. */
void event_host_open(struct event_host *host, const char *root, int (*probe)(const struct perf_event_attr *attr));
void event_host_close(struct event_host *host);

static inline void cleanup_event_host_close(struct event_host *host)
{
    event_host_close(host);
}

/* A copy that lasts as long as the host. */
PRINTF_LIKE(2, 3) const char *event_host_keep(struct event_host *host, const char *format, ...);

/* The first line of a file, kept likewise; or NULL. */
PRINTF_LIKE(2, 3) const char *event_host_read(struct event_host *host, const char *path_format, ...);

/* The names in a directory, sorted and kept likewise. The caller frees the vector. */
PRINTF_LIKE(2, 3) text_vec event_host_list(struct event_host *host, const char *path_format, ...);

/* The directory of a readable tracefs, or NULL. Where none is mounted, root gets one that nothing else sees. */
const char *event_host_tracefs(struct event_host *host);

const struct pmu *pmu_find(const struct event_host *host, const char *name);

/* The terms that one of a PMU's named events stands for, or NULL. */
const char *pmu_alias(struct event_host *host, const struct pmu *pmu, const char *name);

/* Sets the type and the configs from perf's terms, such as "event=0xd1,umask=0x20" or "mem-loads,ldlat=30". */
MUST_USE struct error *pmu_encode(struct event_host *host, const struct pmu *pmu, const char *terms,
                                  struct perf_event_attr *attr);

/* A whole number as C writes it, with nothing after it. */
bool event_parse_number(const char *text, u64 *number);
