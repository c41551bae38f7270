/*
 * Reads recordings. A file that was cut short or damaged opens as far as it is whole, with a note that says so.
 *
 * Whatever the bytes are, the result keeps the promises in profile.h, and these: there is at least one run; the core
 * tables' enums are in range; every stack has a frame, every frame a location and every location a function; every
 * sample, clock, count, switch and wait has a thread, every thread a process and every process a run; and no life
 * ends before it starts.
 */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* The result does not borrow the bytes. */
MUST_USE struct error *profile_parse(struct bytes file, struct profile **profile);

/* Reads the files in parallel and merges them. Errors name the file. */
MUST_USE struct error *profile_load(const char *const *paths, size_t count, struct profile **profile);
