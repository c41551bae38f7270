/* A live recording from start to end: the file, the program, the source, and the loop that keeps them moving. */
#pragma once

#include "collect/launch.h"
#include "record/output.h"
#include "record/recorder.h"
#include "record/signals.h"

struct session {
    const struct record_options *options;
    struct recording *recording;
    struct output output;
    struct launch launch; /* The latest. Its pid is set while the program may still be running. */
    bool interrupted;     /* The user asked for an end, so no further run should start. */
    bool could_not_run;   /* The error is the program's failure to start. */

    /* Told the time and the samples so far, about once a second; or NULL. */
    void (*report_progress)(void *context, u64 elapsed_ns, u64 samples);
    void *context;

    struct inheritance inheritance;
    struct signals signals;
    int control_fd;
    int stop_connection; /* Of a `spent control stop`, which is answered once the file is whole. */
};

/* Checks the program and creates the file, which is named `path` unless that is NULL. Needs closing even if it fails.
 */
MUST_USE struct error *session_open(struct session *session, const struct record_options *options, const char *path);

/* Records one run. If the recording ends first, or fails, the program runs on. */
MUST_USE struct error *session_run(struct session *session, u32 repeat);

/* Whether another run should start, once the last one's program has ended. */
bool session_may_repeat(const struct session *session);

/* Whether a signal has asked for an end since the last call. */
bool session_check_signals(struct session *session);

/* Writes what is left, and lets go of all but the program. */
MUST_USE struct error *session_finish(struct session *session);

/* Waits for the program to end, passing signals on to it. Returns its status. */
int session_await_program(struct session *session);

void session_close(struct session *session);

static inline void cleanup_session_close(struct session *session)
{
    session_close(session);
}
