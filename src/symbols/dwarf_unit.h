/* The index of one compilation unit's entries: which function and inlined calls cover an address, and what nests. */
#pragma once

#include <elfutils/libdw.h>

#include "base/map.h"
#include "symbols/spans.h"

/* A function's code, or an inlined call within it. */
struct dwarf_scope {
    Dwarf_Die die;
    u32 caller;         /* One more than the index of the scope that it was inlined into, or 0. */
    span_index inlined; /* For a function: every call inlined into it, at any depth. Values index `scopes`. */
    bool expanded;
};

struct dwarf_unit {
    Dwarf_Die root;
    VEC(struct dwarf_scope) scopes;
    span_index functions; /* Values index `scopes`. */
    VEC(Dwarf_Die) containers;
    span_index container_extents; /* By where their children lie in memory. Values index `containers`. */
    MAP(void *, u64) addresses;   /* From an abstract function's entry to where its own code starts. */
};

/* Reads the unit once, in time linear in its size. */
struct dwarf_unit *dwarf_unit_new(Dwarf_Die *root);
void dwarf_unit_free(struct dwarf_unit *unit);

/* The function that covers an address, with its inlined calls indexed; or NULL. Lasts until the next call. */
const struct dwarf_scope *dwarf_unit_function(struct dwarf_unit *unit, u64 address);

/* The namespace, type or function that an entry is declared in, or NULL. */
Dwarf_Die *dwarf_unit_container(const struct dwarf_unit *unit, const Dwarf_Die *die);

/* Follows one kind of reference, such as DW_AT_abstract_origin, as far as it goes. */
Dwarf_Die dwarf_follow(Dwarf_Die die, unsigned attribute);

/* Adds each of an entry's address ranges. */
void dwarf_add_ranges(Dwarf_Die *die, u32 value, span_index *index);
