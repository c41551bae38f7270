/* Adds names to a finished recording, from debug info that was not at hand while it was made. */
#pragma once

#include "profile/writer.h"
#include "symbols/binary.h"

/* `writer` is NULL to change only the profile in memory. Returns how many frames got a better name. */
size_t revise_names(struct profile *profile, struct writer *writer, const struct symbol_paths *paths);
