/* Completes and checks what the user asked for, before anything runs. */
#pragma once

#include "record/options.h"

/*
 * Resolves the named events and adds those that come unasked, widens `-p` to the processes' descendants, and sets
 * what other options imply.
 */
MUST_USE struct error *plan_recording(struct record_options *options, const text_vec *event_names);

/* Frees the events. */
void plan_free(struct record_options *options);
DEFINE_CLEANUP(struct record_options, plan_free)
