#include "record/agent_listener.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/vfs.h>

#include "base/file.h"

enum {
    SILENT_LIMIT = 64, /* Anyone may connect, and each connection costs a descriptor. */
    ACCEPT_LIMIT = 8192,
};

static bool kernel_trusts_counter(void)
{
    AUTO(vec_free) u8_vec name = {0};
    return file_read(&name, "/sys/devices/system/clocksource/clocksource0/available_clocksource") &&
           (strstr((char *)name.items, "tsc ") || strstr((char *)name.items, "arch_sys_counter"));
}

/* The tightest of a few tries, since any one may be interrupted. */
struct tick_reading read_both_clocks(bool use_counter)
{
    struct tick_reading best = {0};
    u64 best_gap = UINT64_MAX;
    for (int i = 0; i < 3; i++) {
        u64 before = agent_read_ticks(use_counter), timestamp = clock_now();
        u64 gap = agent_read_ticks(use_counter) - before;
        if (gap < best_gap) {
            best_gap = gap;
            best = (struct tick_reading){use_counter ? before + gap / 2 : timestamp, timestamp};
        }
    }
    return best;
}

static void calibrate(struct agent_listener *listener)
{
    listener->latest = read_both_clocks(listener->use_counter);
    u64 ticks = excess(listener->latest.ticks, listener->first.ticks);
    listener->ns_per_tick =
        ticks ? (double)(listener->latest.timestamp - listener->first.timestamp) / (double)ticks : 1;
}

static int watch(const struct agent_listener *listener, int fd)
{
    return epoll_ctl(listener->fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN});
}

struct error *agent_listener_open(struct agent_listener *listener, const char *name, environment *variables)
{
    *listener = (struct agent_listener){
        .fd = epoll_create1(EPOLL_CLOEXEC),
        .socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
        .use_counter = kernel_trusts_counter(),
    };
    u64 random[2];
    if (listener->fd < 0 || listener->socket < 0 || getrandom(random, sizeof random, 0) != sizeof random)
        return error_errno("cannot make a socket for the %s agent", name);

    /* An abstract address needs no file, and a process that has changed its user or its root can still reach it. */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "spent-%016" PRIx64, random[0]);
    if (bind(listener->socket, &address, (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length)) != 0 ||
        listen(listener->socket, ACCEPT_LIMIT) != 0 || watch(listener, listener->socket) != 0)
        return error_errno("cannot listen for the %s agent", name);

    (void)snprintf(listener->secret, sizeof listener->secret, "%016" PRIx64, random[1]);
    AUTO(free) char *variable = text_format(AGENT_VARIABLE_PREFIX "%s", name);
    AUTO(free) char *setting = text_format("%d %s %s", listener->use_counter, listener->secret, address.sun_path + 1);
    environment_set(variables, variable, setting);
    listener->first = read_both_clocks(listener->use_counter);
    calibrate(listener);
    return NULL;
}

void agent_listener_close(struct agent_listener *listener)
{
    vec_each (connection, &listener->silent)
        close((int)*connection);
    vec_free(&listener->silent);
    cleanup_close(&listener->socket);
    cleanup_close(&listener->fd);
}

/* Only sealed, ordinary shared memory will do: reading anything else could raise SIGBUS. */
static struct agent_header *map_block(int fd, size_t size)
{
    struct stat status;
    struct statfs volume;
    int seals = fcntl(fd, F_GET_SEALS);
    errno = EBADF;
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstatfs(fd, &volume) != 0 || volume.f_type != TMPFS_MAGIC ||
        fstat(fd, &status) != 0 || (size_t)status.st_size != size)
        return NULL;
    void *block = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, fd, 0);
    return block == MAP_FAILED ? NULL : block;
}

/* The first descriptor that came with a message, or -1. Any others are closed. */
static int take_descriptor(struct msghdr *message)
{
    struct cmsghdr *control = CMSG_FIRSTHDR(message);
    int fds[2] = {-1, -1};
    if (control && control->cmsg_level == SOL_SOCKET && control->cmsg_type == SCM_RIGHTS)
        memcpy(fds, CMSG_DATA(control), min_u64(control->cmsg_len - CMSG_LEN(0), sizeof fds));
    cleanup_close(&fds[1]);
    return fds[0];
}

/* Returns false if nothing has come yet. */
static bool receive_one(const struct agent_listener *listener, int connection, size_t size, agent_arrivals *arrivals)
{
    struct agent_arrival arrival = {0};
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(2 * sizeof(int))];
    struct msghdr message = {
        .msg_iov = &(struct iovec){&arrival.greeting, sizeof arrival.greeting},
        .msg_iovlen = 1,
        .msg_control = control,
        .msg_controllen = sizeof control,
    };
    ssize_t received = recvmsg(connection, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (received < 0)
        return errno != EAGAIN;
    AUTO(close) int fd = take_descriptor(&message);
    struct ucred peer;
    if (received != sizeof arrival.greeting ||
        memcmp(arrival.greeting.secret, listener->secret, AGENT_SECRET_LENGTH) != 0 ||
        getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) != 0)
        return true;
    arrival.pid = (u32)peer.pid;
    if (!arrival.greeting.error && !(arrival.header = map_block(fd, size)))
        arrival.greeting.error = errno;
    vec_push(arrivals, arrival);
    return true;
}

void agent_listener_receive(struct agent_listener *listener, size_t block_size, agent_arrivals *arrivals)
{
    size_t kept = 0;
    vec_each (connection, &listener->silent) {
        if (receive_one(listener, (int)*connection, block_size, arrivals))
            close((int)*connection);
        else
            listener->silent.items[kept++] = *connection;
    }
    listener->silent.count = kept;

    int connection;
    for (int i = 0; i < ACCEPT_LIMIT && (connection = accept4(listener->socket, NULL, NULL, SOCK_CLOEXEC)) >= 0; i++) {
        if (!receive_one(listener, connection, block_size, arrivals) && listener->silent.count < SILENT_LIMIT &&
            watch(listener, connection) == 0)
            vec_push(&listener->silent, (u32)connection);
        else
            close(connection);
    }
    calibrate(listener);
}
