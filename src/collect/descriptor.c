#include "collect/descriptor.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <netdb.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

static char *link_path(const struct descriptor *descriptor)
{
    return text_format("/proc/%u/fd/%d", descriptor->tid, descriptor->fd);
}

bool descriptor_identify(struct descriptor *descriptor)
{
    AUTO(free) char *path = link_path(descriptor);
    /* The thread may be blocked because the file's server does not answer, so that must not be asked. */
    struct statx status;
    if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &status) < 0)
        return false;
    descriptor->mode = status.stx_mode;
    descriptor->inode = status.stx_ino;
    return true;
}

struct endpoint {
    struct sockaddr_storage address;
    socklen_t size;
};

static char *unix_name(const struct endpoint *end)
{
    const char *path = ((const struct sockaddr_un *)&end->address)->sun_path;
    int length = (int)excess(end->size, offsetof(struct sockaddr_un, sun_path));
    if (!length)
        return NULL;
    return *path ? text_format("unix %.*s", length, path) : text_format("unix @%.*s", length - 1, path + 1);
}

static char *internet_name(const char *protocol, const struct endpoint *end, unsigned long *port)
{
    char host[NI_MAXHOST], service[NI_MAXSERV];
    if (getnameinfo((const struct sockaddr *)&end->address, end->size, host, sizeof host, service, sizeof service,
                    NI_NUMERICHOST | NI_NUMERICSERV))
        return NULL;
    *port = strtoul(service, NULL, 10);
    return text_format(strchr(host, ':') ? "%s [%s]:%s" : "%s %s:%s", protocol, host, service);
}

/* A connection goes by its server's end, which has the path or the lower port, so that clients add up. */
static char *socket_name(const struct descriptor *descriptor)
{
    AUTO(close) int process = (int)syscall(SYS_pidfd_open, descriptor->pid, 0);
    AUTO(close) int fd = (int)syscall(SYS_pidfd_getfd, process, descriptor->fd, 0);
    struct endpoint own = {.size = sizeof own.address}, peer = own;
    int type = 0;
    if (getsockname(fd, (struct sockaddr *)&own.address, &own.size) < 0 ||
        getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) < 0)
        return NULL;
    if (getpeername(fd, (struct sockaddr *)&peer.address, &peer.size) < 0)
        peer = own;
    if (own.address.ss_family == AF_UNIX) {
        char *name = unix_name(&own);
        return name ? name : unix_name(&peer);
    }
    const char *protocol = type == SOCK_STREAM ? "tcp" : "udp";
    unsigned long own_port = 0, peer_port = 0;
    AUTO(free) char *own_name = internet_name(protocol, &own, &own_port);
    AUTO(free) char *peer_name = internet_name(protocol, &peer, &peer_port);
    return own_port < peer_port ? TAKE(own_name) : TAKE(peer_name);
}

char *descriptor_name(const struct descriptor *descriptor)
{
    AUTO(free) char *name = S_ISSOCK(descriptor->mode) ? socket_name(descriptor) : NULL;
    if (!name) {
        AUTO(free) char *path = link_path(descriptor);
        char target[PATH_MAX];
        ssize_t length = readlink(path, target, sizeof target);
        name = length > 0 ? text_format("%.*s", (int)length, target) : NULL;
    }
    struct descriptor now = *descriptor;
    return descriptor_identify(&now) && now.inode == descriptor->inode ? TAKE(name) : NULL;
}

char *descriptor_guess_name(const struct descriptor *descriptor, const char *last_part)
{
    if (last_part && *last_part && !S_ISSOCK(descriptor->mode))
        return text_copy(last_part);
    const char *kind = S_ISSOCK(descriptor->mode) ? "socket" : S_ISFIFO(descriptor->mode) ? "pipe" : "file";
    return text_format("%s:[%" PRIu64 "]", kind, descriptor->inode);
}

enum wait_reason descriptor_reason(const struct descriptor *descriptor, const char *name)
{
    switch (descriptor->mode & S_IFMT) {
    case S_IFIFO:
        return WAIT_PIPE;
    case S_IFSOCK:
        return WAIT_SOCKET;
    case S_IFREG:
    case S_IFDIR:
    case S_IFBLK:
        return name && strstr(name, "anon_inode:") ? WAIT_POLL : WAIT_DISK;
    case S_IFCHR:
        return name && (strstr(name, "/dev/pt") || strstr(name, "tty") || strstr(name, "console")) ? WAIT_TERMINAL
                                                                                                   : WAIT_OTHER;
    default:
        return WAIT_POLL; /* An eventfd, a timerfd or the like. */
    }
}
