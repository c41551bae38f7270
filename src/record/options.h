/* What the user asked a recording to hold. Strings are borrowed. */
#pragma once

#include "collect/source.h"

struct record_options {
    char *const *command; /* The program to launch, NULL-terminated; or NULL. */
    const char *source;   /* Or NULL for the best. */
    struct source_request request;
    struct symbol_paths symbol_paths;

    u64 duration_ns, delay_ns; /* Or 0. */
    u32 repeats;               /* At least 1. */
    bool paused, no_arguments, uarch;

    bool locks, kernel_locks, itt;
    bool calls, timed;
    const char *call_modules; /* Separated by commas; NULL for the executable. */
    const char *call_pattern; /* A regular expression for the functions to count; or NULL. */
};
