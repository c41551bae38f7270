/* Appends a growing profile to a recording, one self-checking chunk at a time. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

struct writer;

/* Writes the file's header. Borrows the descriptor and the profile. */
MUST_USE struct error *writer_open(int fd, struct profile *profile, struct writer **writer);

/*
 * Opens a recording in order to add to it. `fd` is open for reading and writing. The caller owns `*profile`, and frees
 * it after the writer. It holds the rows as they are stored: references are in range and parents come first, but a
 * frame that was never named has location 0. Rows that are already in the file are not written again.
 */
MUST_USE struct error *writer_resume(int fd, struct profile **profile, struct writer **writer);

/* Says that a row which may already be in the file has changed: writer_touch(writer, &profile->threads, id). */
void writer_touch(struct writer *writer, const void *table, u32 row);

/*
 * Appends every new and changed row, and empties the streamed tables. The file is whole after each call. After a
 * failure, what was written before still opens, and every later call fails in the same way.
 */
MUST_USE struct error *writer_flush(struct writer *writer);

void writer_free(struct writer *writer);
DEFINE_CLEANUP(struct writer, writer_free)
