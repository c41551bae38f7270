/* The summary, laid out to fit one screen. */
#pragma once

#include "formats/style.h"
#include "query/summary.h"

/* The recordings, for the commands that the summary suggests. */
struct summary_files {
    char *const *paths;
    size_t count; /* 0 if the recording was not kept. */
    bool implied; /* Those commands would find the one file without being told. */
};

void summary_write(FILE *out, const struct summary *summary, const struct profile *profile,
                   const struct summary_files *files, const struct style *style);
