/* Turns a perf.data file into a run of a recording, through the same pipeline as a live source. */
#pragma once

#include "record/recorder.h"

/* It is told now and then how many samples have been read. */
struct import_progress {
    void (*update)(void *context, u64 samples);
    void *context;
};

/* The caller finishes the recording. Whatever could not be read is named in the run's notes. */
MUST_USE struct error *perf_import(struct bytes file, struct recording *recording,
                                   const struct import_progress *progress);
