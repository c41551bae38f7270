/* Reads recordings. A file that was cut short or damaged opens as far as it is whole, with a note that says so. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* The result keeps the promises in profile.h whatever the bytes are, and does not borrow them. */
MUST_USE struct error *profile_parse(struct bytes file, struct profile **profile);

/* Reads the files in parallel and merges them. Errors name the file. */
MUST_USE struct error *profile_load(const char *const *paths, size_t count, struct profile **profile);
