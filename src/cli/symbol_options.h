/* The options of the commands that look for names. */
#pragma once

#include "cli/options.h"

/* --debug-dir and --sysroot, which fill a `struct symbol_paths`. */
extern const struct option_group symbol_option_group;
