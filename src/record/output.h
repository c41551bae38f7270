/* The file that a recording goes to. Nothing that exists is lost until output_keep(). */
#pragma once

#include "base/error.h"

struct output {
    int fd;
    char *path;
    char *temporary; /* What to remove if it is not kept. NULL once it is. */
};

/*
 * Creates, with mode 0600, what will become `path` or, if that is NULL, STEM.N.spent with the next free N. A `rank`
 * that is not negative goes into the name. Under sudo the invoking user owns it. No link is ever followed.
 */
MUST_USE struct error *output_create(const char *path, const char *stem, long rank, struct output *output);

/* Puts it in the place of any file that had its name. */
MUST_USE struct error *output_keep(struct output *output);

/* Writes it again under its name if it has been deleted, as a program that cleans its folder would do. */
MUST_USE struct error *output_restore(const struct output *output);

static inline bool output_is_kept(const struct output *output)
{
    return !output->temporary;
}

void output_close(struct output *output);

static inline void cleanup_output_close(struct output *output)
{
    output_close(output);
}
