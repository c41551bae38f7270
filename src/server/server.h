/*
 * Serves the page and its data on loopback, from threads of its own. A request must name a loopback host, so that no
 * web site can point its own name at this port, and must carry the secret, so that no other local user can read it.
 */
#pragma once

#include "query/analysis.h"
#include "query/source_text.h"

struct server;

struct server_options {
    u16 port; /* 0 for any that is free. */
    const struct analysis *analysis;
    const struct analysis *before; /* The recording that `analysis` is compared with, or NULL. */
    const char *name, *before_name;
    const struct source_search *sources;
};

/* What the options point to must outlast the server. */
MUST_USE struct error *server_start(const struct server_options *options, struct server **server);
void server_stop(struct server *server);
DEFINE_CLEANUP(struct server, server_stop)

u16 server_port(const struct server *server);

/* The page's address, with the secret. */
const char *server_url(const struct server *server);

/*
 * An address to put on a browser's command line, which every local user can read. It leads on to the page only for
 * a connection that this same user made.
 */
const char *server_launch_url(const struct server *server);
