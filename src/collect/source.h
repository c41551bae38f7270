/* A way to watch tasks. Each source turns what the kernel allows into the same stream of raw events. */
#pragma once

#include "base/registry.h"
#include "collect/events.h"
#include "collect/raw.h"

/* What to watch, and how closely. */
struct source_request {
    /* A child of this process that has not yet called exec, and will once the source is open; or 0. */
    u32 launched;
    u32_vec pids;       /* Processes that are already running, and with them their descendants. */
    bool whole_system;  /* Every task, the idle ones too. */
    const char *cgroup; /* Every task under this directory; or NULL. */

    u32 frequency; /* Samples a second, or 0 for the source's default. */
    bool stacks, waits;
    bool paused; /* It will be paused as soon as it is open. */
    event_specs events;
};

/* What an open source does. Each kind of source embeds this as its first member. */
struct source {
    const struct source_kind *kind;
    int fd;            /* Readable when it should be drained soon; or -1. It is drained at least every 50 ms anyway. */
    u64 period_ns;     /* The mean time between samples. */
    u32 run_flags;     /* RUN_KERNEL_HIDDEN, RUN_PER_CPU, RUN_NMI, RUN_PRECISE. */
    const char *clock; /* What drives sampling, such as "cpu-clock". */
    bool gives_waits;  /* It delivers RAW_WAIT. If not, the recorder looks in /proc for where threads are blocked. */
    bool exact_exits;  /* Each thread gets a final RAW_CLOCK. If not, totals are reconciled with wait4's. */
    VEC(struct source_note {
        enum note_level level;
        char *text;
    }) notes; /* For the summary. The recorder takes them after each drain. */
};

/*
 * The stream starts with RAW_EXEC for a launched program, and with RAW_TASK, RAW_MAP, RAW_CLOCK and RAW_SWITCH for
 * tasks that were already there. A source never reaps the launched process. All calls come from one thread, which
 * has every signal blocked.
 */
struct source_kind {
    const char *name;
    int rank; /* The lowest that opens is chosen. */
    /* Leaves nothing behind if it fails. */
    struct error *(*open)(const struct source_request *request, struct source **source);
    /*
     * Delivers what has happened, and returns a time before which nothing more will come. With `last`, it first
     * stops collecting, and ends with the totals of the threads that are still alive.
     */
    u64 (*drain)(struct source *source, const struct raw_sink *sink, bool last);
    /* A paused source counts no events and need not take samples, but goes on following tasks, mappings and clocks. */
    void (*pause)(struct source *source, bool paused);
    /* Leaves every task as it was found. */
    void (*close)(struct source *source);
};

/* Opens the source with this name or, for NULL, the best that this user may use. */
MUST_USE struct error *source_open(const char *name, const struct source_request *request, struct source **source);
void source_close(struct source *source);
DEFINE_CLEANUP(struct source, source_close)

PRINTF_LIKE(3, 4) void source_note(struct source *source, enum note_level level, const char *format, ...);

/* The processes that the request covers and that are already running. */
void source_existing_processes(const struct source_request *request, u32_vec *pids);

/* A CPU's idle task has the pid 0, and this plus the CPU's number as its tid, which no real thread can have. */
enum {
    SOURCE_IDLE_TID = 1 << 22
};
void source_deliver_idle_task(u32 cpu, u64 time, const struct raw_sink *sink);
