/* While recording, spent takes signals from a descriptor, so that none can end it before the file is whole. */
#pragma once

#include "collect/launch.h"

struct signals {
    int fd; /* Readable when one is waiting. */
    /* A signal does not say whether it went to the whole process group. A second, idle member of the group can. */
    pid_t witness;
    int witness_fd;
};
#define NO_SIGNALS                 \
    {                              \
        .fd = -1, .witness_fd = -1 \
    }

/* Call it before any thread starts. It also lifts spent's own limit on descriptors, and notes all that it changed. */
MUST_USE struct error *signals_take(struct signals *signals, struct inheritance *inheritance);
void signals_close(struct signals *signals);

/*
 * Reads the signals that are waiting, and passes on to `program`, unless it is 0, those that it has not had too.
 * Returns whether any of them asks for an end.
 */
bool signals_handle(const struct signals *signals, u32 program);
