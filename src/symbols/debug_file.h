/*
 * Finds the separate files that hold a binary's debug info. A file is taken only if its build-id or checksum matches.
 * Each function adds a sentence to `notes` for a file that it has to pass over.
 */
#pragma once

#include "symbols/binary_contents.h"

/* Sentences for the summary, which the vector owns. */
typedef VEC(char *) symbol_notes;

/* Looks in the build-id trees, then follows .gnu_debuglink. `notes` may be NULL. */
bool debug_file_find(struct image *found, const struct binary_contents *binary, symbol_notes *notes);

/* The file that dwz moved shared entries to, named by .gnu_debugaltlink in `debug`. */
bool debug_file_find_shared(struct image *found, const struct binary_contents *binary, const struct image *debug,
                            symbol_notes *notes);

/* Asks the servers in DEBUGINFOD_URLS, if it is set. May take seconds. */
bool debug_file_download(struct image *found, struct debug_search *search, struct bytes build_id, symbol_notes *notes);
