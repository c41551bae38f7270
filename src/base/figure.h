/* Numbers as people read them, the same in every table and sentence. */
#pragma once

#include "base/types.h"

/* Returned by value, so `figure_count(n).text` can be an argument of printf. */
struct figure {
    char text[32];
};

struct figure figure_duration(i64 ns);    /* "12.3 s", "456 ms", "7.89 us" */
struct figure figure_count(i64 count);    /* "1,234,567" */
struct figure figure_share(double share); /* "12.3%" */
struct figure figure_size(u64 bytes);     /* "1.23 MB" */
