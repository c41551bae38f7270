/* The socket on which agents ask the recorder for something (agent/channel.h). Each waits for its reply. */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "record/instrument.h"

struct agent_channel;

struct agent_caller {
    u32 pid; /* In the recorder's PID namespace. */
    struct sockaddr_un address;
    socklen_t address_size;
};

/* Tells agents how to reach it, and `setting`. An instrument has one descriptor, so this also watches `other_fd`. */
MUST_USE struct error *agent_channel_open(const char *variable, const char *setting, int other_fd,
                                          environment *variables, struct agent_channel **channel);
void agent_channel_close(struct agent_channel *channel);
int agent_channel_fd(const struct agent_channel *channel);

/* Reads each request that has come into `room`, which it must fill, and has `answer` reply. Never waits for one. */
void agent_channel_serve(struct agent_channel *channel, struct iovec room,
                         void (*answer)(void *context, const struct agent_caller *caller, void *request),
                         void *context);

/* `fd` is sent too, unless it is -1. */
void agent_channel_reply(struct agent_channel *channel, const struct agent_caller *caller, struct iovec reply, int fd);
