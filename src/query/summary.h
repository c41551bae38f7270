/* What a recording has to say first, as facts and sentences that the terminal and the page each lay out. */
#pragma once

#include "query/selection.h"
#include "query/table.h"

enum finding_kind {
    FINDING_HOTSPOT,
    FINDING_LOCK,
    FINDING_SERIAL,
    FINDING_WAITING,
    FINDING_IDLE, /* Threads that waited for work. */
    FINDING_CALLS,
    FINDING_UARCH,
    FINDING_TRUST, /* How the data was collected. */
    FINDING_WARNING,
    FINDING_HINT,
};

struct finding {
    enum finding_kind kind;
    const char *text;    /* A sentence. It may hold names from the profiled program. */
    const char *command; /* The arguments to spent that show its evidence, such as "waits"; or NULL. */
    u32 function;        /* The one that it is about, or 0. */
};

struct hotspot {
    u32 function;
    u32 file, line; /* Its hottest line: text and a number, or 0. */
    u64 self, total;
};

/* A program and all its runs, or one command. */
struct summary_program {
    const char *name;
    u64 runs, cpu, elapsed;
};

struct path_step {
    u32 function;
    u64 total;
};

struct summary {
    const char *command; /* What was profiled. */
    u64 elapsed, cpu;    /* Of the mean run. */
    enum weight_kind weight;
    u64 whole;  /* What hotspots and the path divide: `cpu`, or the weight that was asked for, less `probes`. */
    u64 probes; /* The time of spent's own code in the program. Programs include it. */
    u64 samples;
    u64 functions; /* How many have self time. */
    u32 processes, threads, repeats, cpus;
    bool has_stacks;
    const char *source;
    double rate;           /* Samples a second on a busy CPU. */
    double complete_share; /* Of stacks; negative if there are none. */
    u64 lost_records;
    VEC(struct hotspot) hotspots;         /* The heaviest few. */
    VEC(struct path_step) path;           /* The hottest call path, from its root. */
    VEC(struct summary_program) programs; /* The heaviest few; none if there is just one process. */
    VEC(struct summary_program) commands; /* The longest few; likewise. */
    VEC(struct finding) findings;         /* In order of kind. */
    struct strings strings;
};

/* Borrows text from the profile. */
struct summary *query_summary(const struct selection *selection);
void summary_free(struct summary *summary);
DEFINE_CLEANUP(struct summary, summary_free)

/* `command` must be a literal, or NULL. */
PRINTF_LIKE(5, 6)
void summary_add(struct summary *summary, enum finding_kind kind, u32 function, const char *command, const char *format,
                 ...);

/* A name that is short enough for a sentence. It lasts as long as the summary. */
const char *summary_function_name(struct summary *summary, const struct profile *profile, u32 function);

/* REGISTER(summary_part, name) lets a feature add its own findings to every summary. */
struct summary_part {
    void (*add_findings)(const struct selection *selection, struct summary *summary);
};
