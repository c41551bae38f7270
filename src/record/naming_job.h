/* One module's share of the naming: what is asked, and what a background thread finds. It never touches the profile. */
#pragma once

#include "base/strings.h"
#include "symbols/kernel.h"
#include "symbols/resolver.h"

/* An inline chain within a job's `positions`. */
struct chain {
    u32 first, count;
};

struct named_frame {
    u64 address;
    u32 frame;
    struct chain chain;
};

struct named_line {
    u64 address;
    struct chain chain;
};

/* The machine code of a sampled function. Its lines follow those of the code before it, and there is at least one. */
struct named_code {
    u64 address;
    struct bytes bytes;
    u32 line_count;
    u32 old_function; /* When names are revised: the row that it belonged to. */
};

struct named_target {
    u64 address;
    const char *name;
};

struct named_source {
    const char *path;
    u64 digest;
    bool newer; /* It was modified after the binary. */
};

/* What a module's jobs share. They run one at a time. */
struct naming_module {
    u32 row, arch;
    const struct binary *binary; /* NULL for the kernel. */
    bool revised; /* It is from a finished recording, and the binary may be known only by its debug file. */
    struct resolver *resolver;
    struct kernel_symbols *kernel;
    MAP(u64, bool) kept_code, kept_targets;
    MAP(const char *, bool) kept_sources;
};

struct naming_job {
    struct naming_module *module;
    VEC(struct named_frame) frames; /* Their chains are filled in. */
    u64_vec sampled;                /* Addresses whose code is wanted. */

    VEC(struct named_code) recorded; /* Code that a finished recording holds, whose lines are wanted. */

    /* The answers. Their text and bytes last as long as the module. */
    position_vec positions;
    VEC(struct named_code) codes;
    VEC(struct named_line) lines;
    VEC(struct named_target) targets;
    VEC(struct named_source) sources;
    symbol_notes notes;
};

void naming_job_run(struct naming_job *job);
void naming_job_free(struct naming_job *job);
void naming_module_free(struct naming_module *module);
