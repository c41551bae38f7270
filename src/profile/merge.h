/* Joins recordings, such as those of MPI ranks, into one profile with the runs of them all. */
#pragma once

#include "profile/profile.h"

struct merger;

/* Borrows `whole`, a new profile. */
struct merger *merger_new(struct profile *whole);
void merger_free(struct merger *merger);
DEFINE_CLEANUP(struct merger, merger_free)

/*
 * Adds a loaded profile, which is then fit only to be freed. Events, modules, functions, locations, frames, stacks
 * and machine code that are the same in several parts get one row. The rows of every other table are appended.
 */
void merger_add(struct merger *merger, struct profile *part);
