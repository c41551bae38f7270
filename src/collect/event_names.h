/* The names that events go by: the kernel's generic ones, tracepoints, sysfs's and libpfm4's. */
#pragma once

#include "collect/events.h"

/* Adds the encodings of an event's bare name: no modifiers, and nothing probed. */
MUST_USE struct error *event_encode(struct event_host *host, const char *name, struct event_spec *event);

/* Adds an encoding that applies where the PMU does, or everywhere for NULL. */
void event_add_encoding(struct event_spec *event, const struct event_host *host, const struct pmu *pmu,
                        const struct perf_event_attr *attr);

/* A period that gives a busy program some hundreds or thousands of samples a second. */
u64 event_default_period(const char *name, const struct perf_event_attr *attr);

enum event_kind {
    EVENT_KIND_GENERIC,
    EVENT_KIND_SOFTWARE,
    EVENT_KIND_CPU,
    EVENT_KIND_OTHER_PMU,
    EVENT_KIND_TRACEPOINT,
};

/* Text lasts as long as the host. */
struct event_name {
    const char *name, *description;
    enum event_kind kind;
};
typedef VEC(struct event_name) event_names;

/* Every name that this machine knows, whether or not it can count the event. The caller frees the vector. */
event_names event_names_list(struct event_host *host);
