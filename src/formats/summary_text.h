/* The summary, laid out to fit one screen. */
#pragma once

#include "formats/style.h"
#include "query/summary.h"

/* `path` is the recording's. The commands that are suggested name it, unless it is `implied`. */
void summary_write(FILE *out, const struct summary *summary, const struct profile *profile, const char *path,
                   bool implied, const struct style *style);
