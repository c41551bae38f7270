/* Finds what the planner needs in an ELF file: its segments, and where its functions start. */
#pragma once

#include <regex.h>

#include "record/probes/plan.h"
#include "symbols/binary.h"
#include "symbols/image.h"

/* NULL, or why no function of the file can be patched: a phrase that follows "it". */
const char *image_patch_obstacle(const struct image *image);

/*
 * Fills in `module` from the symbols and, for code that has none, the unwind entries. A function is wanted if it is one
 * that the source could call and, unless `pattern` is NULL, one of its names matches.
 */
void find_functions(struct binary *binary, const struct image *image, const regex_t *pattern,
                    struct probe_module *module);

/* Whether it holds a runtime that finds its frames by their return addresses: V8 or OCaml's. */
bool module_walks_stack(const struct probe_module *module);

/* Whether a symbol is that of a piece which the compiler split off a function and calls from it. */
bool symbol_is_part(const char *symbol);
