/* Turns a recording's bytes back into the rows that were written. */
#pragma once

#include "profile/chunk.h"
#include "profile/profile.h"

/* How much of a file could be used. */
struct whole_part {
    size_t size;
    enum chunk_status rest; /* CHUNK_WHOLE if there is no more. */
};

/*
 * Fills a new profile, using up to `workers` threads. Every reference is in range, and one to a row of the same table
 * is to an earlier row.
 */
MUST_USE struct error *profile_decode(struct bytes file, size_t workers, struct profile *profile,
                                      struct whole_part *whole);
