/* What an address means in the source. */
#pragma once

#include "base/vec.h"

/* A line within a function. Its strings are never NULL, last as long as their maker, and may be read by any thread. */
struct position {
    const char *function;
    const char *declared_file, *file;
    u32 declared_line, line;
    u32 flags; /* enum function_flags */
};

/* An inline chain is a run of these: the function that holds the code first, the innermost last. */
typedef VEC(struct position) position_vec;
