/* The options of the commands that show source. */
#pragma once

#include "cli/options.h"

/* --source-dir and --source-map, which fill a `struct source_search`. */
extern const struct option_group source_option_group;
