/* Where a command writes its result. A file replaces any of its name only once it is whole, and no link is followed. */
#pragma once

#include "record/output.h"

struct destination {
    FILE *stream;
    const char *name;
    struct output file;
};

/* NULL and "-" mean standard output. Borrows the path. The destination must be closed even if this fails. */
MUST_USE struct error *destination_open(struct destination *destination, const char *path);

/* Checks that everything was written, and puts the file in place. */
MUST_USE struct error *destination_finish(struct destination *destination);

void destination_close(struct destination *destination);

static inline void cleanup_destination_close(struct destination *destination)
{
    destination_close(destination);
}
