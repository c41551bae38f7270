/* From an event's name to what perf_event_open needs. */
#pragma once

#include "collect/pmu.h"

#define NO_PMU_REASON \
    "this machine has no hardware counters, as in most virtual machines; software events such as page-faults work"

/* How one PMU counts an event. A hybrid CPU has one for each kind of core. */
struct event_encoding {
    struct perf_event_attr attr; /* Only type, the configs, and exclude_user or exclude_kernel are set. */
    u32_vec cpus;                /* Where it applies. Empty for everywhere. */
};

struct event_spec {
    char *name;          /* As typed, without ":sav=N". */
    u64 period;          /* Never 0. */
    u32 flags;           /* enum event_flags */
    bool joins_previous; /* It can only be counted in one group with the event before it. */
    VEC(struct event_encoding) encodings;
};
typedef VEC(struct event_spec) event_specs;

/* Appends the events that `-e TEXT` means. An unknown one gets near matches; an unavailable one, the reason. */
MUST_USE struct error *events_parse(const char *text, event_specs *events);

/* Appends the events that --uarch needs on this CPU. */
MUST_USE struct error *events_add_uarch(event_specs *events);

/*
 * Fills in the cycle counter, and says whether its overflows are NMIs. Returns false where it cannot be sampled.
 * `period` is the number of cycles in about `period_ns`.
 */
bool events_cycle_counter(u64 period_ns, struct event_spec *cycles, bool *nmi);

void event_spec_free(struct event_spec *event);

static inline void cleanup_event_spec_free(struct event_spec *event)
{
    event_spec_free(event);
}

/* The same for a given host. */
MUST_USE struct error *events_parse_on(struct event_host *host, const char *text, event_specs *events);
MUST_USE struct error *events_add_uarch_on(struct event_host *host, event_specs *events);

/* One event, as in `-e`. */
MUST_USE struct error *event_resolve(struct event_host *host, const char *text, struct event_spec *event);

/* Asks the kernel for an encoded event, and narrows it to user space or to counting if that is all that it allows. */
MUST_USE struct error *event_settle(struct event_host *host, struct event_spec *event);
