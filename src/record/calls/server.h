/* The socket on which agents ask for plans. Each waits for its answer. */
#pragma once

#include "record/calls/targets.h"
#include "record/instrument.h"

struct plan_server {
    int socket;
    char secrets[2 * AGENT_SECRET_LENGTH + 1]; /* The requests', then the replies'. */
};

/* Tells agents how to reach the server, and `flags`. It must be closed even if this fails. */
MUST_USE struct error *plan_server_open(struct plan_server *server, u32 flags, environment *variables);
void plan_server_close(struct plan_server *server);

/* Answers the requests that have come. Never waits for one. */
void plan_server_serve(struct plan_server *server, struct call_targets *targets);
