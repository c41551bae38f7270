/* Turns a finished naming job into rows of the profile. */
#pragma once

#include "profile/writer.h"
#include "record/naming_job.h"

struct naming_store {
    struct profile *profile;
    struct writer *writer;          /* Or NULL. */
    MAP(const char *, u32) strings; /* The profile's ids of the text in answers. */
};

void naming_store_job(struct naming_store *store, const struct naming_job *job, u32 run);
