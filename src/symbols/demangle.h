/* Turns a symbol into the name of its function in the source. */
#pragma once

#include "base/types.h"

/*
 * Demangles C++, Rust and D, and drops the symbol's version and the suffixes that compilers give to parts and clones
 * (.cold, .constprop.0, .llvm.123). Any other name comes back as it is. The caller frees the result.
 */
char *demangle(const char *symbol);

/* For a legacy Rust symbol, the length of what comes before its 16-digit hash; otherwise 0. */
size_t demangle_rust_stem(const char *symbol);
