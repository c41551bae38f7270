/* Says what a blocked thread is waiting for, from its system call and that call's first arguments. */
#pragma once

#include "record/recorder.h"

/* Remembers what it has looked up. */
struct wait_names;
struct wait_names *wait_names_new(struct recorder *recorder);
void wait_names_free(struct wait_names *names);

/* Fills in the reason, the system call and the object. `event` is a RAW_WAIT of a thread of the row `process`. */
void wait_names_describe(struct wait_names *names, u32 process, const struct raw_event *event, struct wait *wait);
