#include "record/agent_channel.h"

#include <inttypes.h>
#include <sys/epoll.h>
#include <sys/random.h>

#include "agent/channel.h"

enum {
    BATCH_LIMIT = 256 /* So that a flood of requests cannot keep the recorder from its samples. */
};

struct agent_channel {
    int socket, epoll;
    char secrets[2 * AGENT_SECRET_LENGTH + 1]; /* The requests', then the replies'. */
};

struct error *agent_channel_open(const char *variable, const char *setting, int other_fd, environment *variables,
                                 struct agent_channel **channel)
{
    struct agent_channel *self = NEW(struct agent_channel);
    self->socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    self->epoll = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event readable = {.events = EPOLLIN};
    struct sockaddr_un address = {.sun_family = AF_UNIX}; /* With no name, the kernel picks an abstract one. */
    u64 random[2];
    if (self->socket < 0 || self->epoll < 0 || getrandom(random, sizeof random, 0) != sizeof random ||
        setsockopt(self->socket, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) != 0 ||
        bind(self->socket, &address, sizeof address.sun_family) != 0 ||
        getsockname(self->socket, &address, &(socklen_t){sizeof address}) != 0 ||
        epoll_ctl(self->epoll, EPOLL_CTL_ADD, self->socket, &readable) != 0 ||
        epoll_ctl(self->epoll, EPOLL_CTL_ADD, other_fd, &readable) != 0) {
        struct error *error = error_errno("cannot make a socket for an agent");
        agent_channel_close(self);
        return error;
    }
    (void)snprintf(self->secrets, sizeof self->secrets, "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    AUTO(free) char *value = text_format("%s%s %s", self->secrets, address.sun_path + 1, setting);
    environment_set(variables, variable, value);
    *channel = self;
    return NULL;
}

void agent_channel_close(struct agent_channel *channel)
{
    cleanup_close(&channel->socket);
    cleanup_close(&channel->epoll);
    free(channel);
}

int agent_channel_fd(const struct agent_channel *channel)
{
    return channel->epoll;
}

void agent_channel_serve(struct agent_channel *channel, struct iovec room,
                         void (*answer)(void *context, const struct agent_caller *caller, void *request), void *context)
{
    for (int served = 0; served < BATCH_LIMIT; served++) {
        char secret[AGENT_SECRET_LENGTH];
        struct agent_caller caller;
        /* There is room for the credentials alone, so the kernel discards any descriptor. */
        union {
            struct cmsghdr header;
            char room[CMSG_SPACE(sizeof(struct ucred))];
        } control = {0};
        struct msghdr message = {
            .msg_name = &caller.address,
            .msg_namelen = sizeof caller.address,
            .msg_iov = (struct iovec[]){{secret, sizeof secret}, room},
            .msg_iovlen = 2,
            .msg_control = &control,
            .msg_controllen = sizeof control,
        };
        ssize_t size = recvmsg(channel->socket, &message, MSG_CMSG_CLOEXEC);
        if (size < 0)
            return;
        caller.address_size = message.msg_namelen;
        struct ucred credentials;
        memcpy(&credentials, CMSG_DATA(&control.header), sizeof credentials);
        caller.pid = (u32)credentials.pid;
        if ((size_t)size == sizeof secret + room.iov_len && memcmp(secret, channel->secrets, sizeof secret) == 0)
            answer(context, &caller, room.iov_base);
    }
}

void agent_channel_reply(struct agent_channel *channel, const struct agent_caller *caller, struct iovec reply, int fd)
{
    union descriptor_message control = {
        {.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    struct msghdr message = {
        .msg_name = (void *)&caller->address,
        .msg_namelen = caller->address_size,
        .msg_iov = (struct iovec[]){{channel->secrets + AGENT_SECRET_LENGTH, AGENT_SECRET_LENGTH}, reply},
        .msg_iovlen = 2,
        .msg_control = &control,
        .msg_controllen = fd < 0 ? 0 : sizeof control,
    };
    if (sendmsg(channel->socket, &message, MSG_NOSIGNAL) < 0 && fd >= 0) {
        /* Too many descriptors are in flight. The agent must still hear something. */
        message.msg_controllen = 0;
        (void)sendmsg(channel->socket, &message, MSG_NOSIGNAL);
    }
}
