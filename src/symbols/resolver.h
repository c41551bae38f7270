/*
 * Says what the addresses in one binary mean, from the best of its debug info, symbols and unwind entries. It may be
 * used by any one thread at a time. The strings that it returns stay in place until it is freed.
 */
#pragma once

#include "symbols/debug_file.h"
#include "symbols/position.h"
#include "symbols/symtab.h"

enum resolver_purpose {
    RESOLVE_CODE,
    /* These two read only symbols, and never download. */
    RESOLVE_FUNCTIONS,
    RESOLVE_VARIABLES,
};

struct resolver;

/* Finds and reads the binary's debug file, which can take a while. */
struct resolver *resolver_new(const struct binary *binary, enum resolver_purpose purpose);
void resolver_free(struct resolver *resolver);

/* Appends the inline chain of an ELF address: at least one position. */
void resolver_find(struct resolver *resolver, u64 address, position_vec *chain);

/* The function, or the part of one, that covers an address. */
bool resolver_bounds(struct resolver *resolver, u64 address, u64 *start, u64 *end);

/* Replaces `addresses` with `start` and each later one before `end` at which the chain may change, in order. */
void resolver_boundaries(struct resolver *resolver, u64 start, u64 end, u64_vec *addresses);

/* The name of the function that starts at an address, or NULL. */
const char *resolver_entry_name(struct resolver *resolver, u64 address);

/* The name of the function whose address the loader stores at `slot`, or NULL. */
const char *resolver_slot_name(struct resolver *resolver, u64 slot);

const char *resolver_variable(struct resolver *resolver, u64 address, u64 *offset);

struct symtab *resolver_symtab(const struct resolver *resolver);

/* Moves what the user should be told to the end of `notes`. */
void resolver_take_notes(struct resolver *resolver, symbol_notes *notes);
