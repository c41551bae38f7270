/*
 * For an agent that must ask the recorder something and wait for the answer (record/agent_channel.h). Each message is
 * one datagram that starts with a secret. Anyone can bind an abstract name that has been let go, so each direction has
 * its own. After channel_find(), nothing here calls libc.
 */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "agent/shared.h"

#pragma GCC visibility push(hidden)

/* The environment variable holds both secrets, the socket's name, a space and the agent's own setting. */
struct channel {
    char request_secret[AGENT_SECRET_LENGTH], reply_secret[AGENT_SECRET_LENGTH];
    struct sockaddr_un recorder;
    u32 recorder_size;
};

union descriptor_message {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

/* Returns the setting, or NULL if nobody is recording. */
const char *channel_find(struct channel *channel, const char *variable);

/* A descriptor for the caller to close, or -1. */
int channel_connect(const struct channel *channel);

/*
 * Waits for as long as the recorder lives. Returns the descriptor that came with a whole reply, for the caller to
 * close; or -1 if there was none.
 */
int channel_ask(const struct channel *channel, int connection, struct iovec request, struct iovec reply);

#pragma GCC visibility pop
