#include "agent/channel.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "agent/system_call.h"

enum {
    PATIENCE_US = 200000 /* Between checks that the recorder is still there. */
};

const char *channel_find(struct channel *channel, const char *variable)
{
    size_t length = strlen(variable);
    char **entry = environ;
    while (entry && *entry && (strncmp(*entry, variable, length) != 0 || (*entry)[length] != '='))
        entry++;
    const char *text = entry && *entry ? *entry + length + 1 : "", *space = strchr(text, ' ');
    const size_t name_at = sizeof channel->request_secret + sizeof channel->reply_secret;
    size_t name_length = space ? excess((size_t)(space - text), name_at) : 0;
    if (!name_length || name_length >= sizeof channel->recorder.sun_path)
        return NULL;
    memcpy(channel->request_secret, text, AGENT_SECRET_LENGTH);
    memcpy(channel->reply_secret, text + AGENT_SECRET_LENGTH, AGENT_SECRET_LENGTH);
    channel->recorder.sun_family = AF_UNIX;
    memcpy(channel->recorder.sun_path + 1, text + name_at, name_length);
    channel->recorder_size = (u32)(offsetof(struct sockaddr_un, sun_path) + 1 + name_length);
    return space + 1;
}

int channel_connect(const struct channel *channel)
{
    int fd = (int)SYSTEM_CALL(socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    sa_family_t any_name = AF_UNIX;
    struct timeval patience = {.tv_usec = PATIENCE_US};
    SYSTEM_CALL(setsockopt, fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    if (SYSTEM_CALL(bind, fd, &any_name, sizeof any_name) == 0 &&
        SYSTEM_CALL(connect, fd, &channel->recorder, channel->recorder_size) == 0)
        return fd;
    SYSTEM_CALL(close, fd);
    return -1;
}

/* Returns the size of the reply, or minus an errno. */
static long exchange(int connection, const struct msghdr *request, struct msghdr *reply)
{
    long size;
    while ((size = SYSTEM_CALL(sendmsg, connection, request, MSG_NOSIGNAL)) == -EINTR)
        continue;
    while (size >= 0 || size == -EAGAIN) {
        size = SYSTEM_CALL(recvmsg, connection, reply, MSG_CMSG_CLOEXEC);
        if (size != -EAGAIN && size != -EINTR)
            break;
        size = SYSTEM_CALL(sendto, connection, "", 0, MSG_NOSIGNAL | MSG_DONTWAIT); /* Refused once it is gone. */
    }
    return size;
}

int channel_ask(const struct channel *channel, int connection, struct iovec request, struct iovec reply)
{
    char secret[AGENT_SECRET_LENGTH] = {0};
    union descriptor_message control = {0};
    struct iovec sent[] = {{(char *)channel->request_secret, sizeof secret}, request};
    struct iovec received[] = {{secret, sizeof secret}, reply};
    long size = exchange(
        connection, &(struct msghdr){.msg_iov = sent, .msg_iovlen = 2},
        &(struct msghdr){
            .msg_iov = received, .msg_iovlen = 2, .msg_control = &control, .msg_controllen = CMSG_LEN(sizeof(int))});
    if (control.header.cmsg_type != SCM_RIGHTS)
        return -1;
    int fd;
    __builtin_memcpy(&fd, CMSG_DATA(&control.header), sizeof fd);
    bool genuine = (size_t)size == sizeof secret + reply.iov_len;
    for (size_t at = 0; at < sizeof secret; at++)
        genuine &= secret[at] == channel->reply_secret[at];
    if (!genuine)
        SYSTEM_CALL(close, fd);
    return genuine ? fd : -1;
}
