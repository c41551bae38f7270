/* Starts the program under test so that it cannot tell spent from a shell. */
#pragma once

#include <signal.h>
#include <sys/resource.h>

#include "base/error.h"

/* What spent changes about itself, and must put back for the program. */
struct inheritance {
    sigset_t signal_mask;
    struct sigaction child_signal;
    struct rlimit descriptors;
};

struct launch {
    u32 pid; /* 0 before the start, and once it is reaped. */
    int go_fd, failure_fd;
    int status; /* As a shell would give it, once it is reaped. */
    bool killed;
    u64 cpu_ns; /* Of it and of every descendant that was waited for. */
};

/* Fails, with the code that exec would give, if there is no such program or it may not be run. */
MUST_USE struct error *launch_check(const char *program);

/* Forks. The child waits for launch_release(), and exits without running anything if spent ends first. */
MUST_USE struct error *launch_prepare(char *const *command, char *const *variables,
                                      const struct inheritance *inheritance, struct launch *launch);

/* Lets it exec, and waits to hear whether it could. */
MUST_USE struct error *launch_release(struct launch *launch, const char *program);

/* Does not reap it. */
bool launch_has_ended(const struct launch *launch);

/* Waits for it to end. One that was never released is told to give up. */
void launch_reap(struct launch *launch);
