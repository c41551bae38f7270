/* Joins a skeleton unit to its body in a .dwo file. */
#pragma once

#include "symbols/dwarf_file.h"

/*
 * Reads the body from the open file `fd`, and fails if that is from another build. The body lasts as long as `holder`,
 * which must be closed before `file`, the skeleton's.
 */
bool dwarf_split_open(struct dwarf_file *holder, const struct dwarf_file *file, Dwarf_Die *skeleton, int fd,
                      Dwarf_Die *body);
