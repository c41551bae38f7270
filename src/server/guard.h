/* The checks that decide who may read a recording. */
#pragma once

#include <netinet/in.h>

#include "base/error.h"

/* 128 random bits, in hexadecimal. */
struct secret {
    char text[33];
};

MUST_USE struct error *secret_draw(struct secret *secret);

/* Takes the same time wherever the two differ. `given` may be NULL. */
bool secret_matches(const struct secret *secret, const char *given);

/* Whether a Host header, which may be NULL, names loopback. Any port will do, as a tunnel may change it. */
bool host_is_loopback(const char *host);

/* Whether the socket at `peer`, which is connected to this machine's `port`, belongs to this process's user. */
bool peer_is_same_user(const struct sockaddr_in *peer, u16 port);
