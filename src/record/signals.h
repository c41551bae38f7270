/* While recording, spent takes signals from a descriptor, so that none can end it before the file is whole. */
#pragma once

#include "collect/launch.h"

/*
 * Call it before any thread starts. It also lifts spent's own limit on descriptors, and notes all that it changed.
 */
MUST_USE struct error *signals_take(struct inheritance *inheritance, int *fd);

/*
 * Reads the signals that are waiting, and passes on to `program`, unless it is 0, those that it has not had too.
 * Returns whether any of them asks for an end.
 */
bool signals_handle(int fd, u32 program);
