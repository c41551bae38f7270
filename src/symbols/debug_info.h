/* Lines and inline chains from DWARF. A compilation unit is read when an address first falls in it. One thread only. */
#pragma once

#include "base/strings.h"
#include "symbols/debug_file.h"
#include "symbols/position.h"

/* What the reader needs from its owner. Everything here must outlive it. */
struct debug_info_host {
    const struct binary_contents *binary;
    struct strings *strings; /* Where names and paths are kept. */
    symbol_notes *notes;
    const char *(*demangle)(void *context, const char *symbol);
    const char *(*symbol_at)(void *context, u64 address); /* The demangled symbol that covers an address, or NULL. */
    void *context;
};

struct debug_info;

/* `shared` is dwz's file, or empty. Returns NULL if the image has no DWARF that can be read. */
struct debug_info *debug_info_new(const struct image *image, const struct image *shared,
                                  const struct debug_info_host *host);
void debug_info_free(struct debug_info *info);

/* Appends the inline chain of an address, if a unit covers it. The first position's function may be "". */
void debug_info_find(struct debug_info *info, u64 address, position_vec *chain);

/* Appends, in no order, each address in (start, end) at which the chain may change. */
void debug_info_boundaries(struct debug_info *info, u64 start, u64 end, u64_vec *addresses);
