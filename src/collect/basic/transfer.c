/*
 * A stop cuts a long transfer short, as a signal would: a write to a full pipe, a read from /dev/zero. Programs with
 * no handlers need not expect that. So the thread stays stopped while the rest is moved for it, and its result is
 * raised after each piece: if spent dies meanwhile, the program sees a short count, but a true one.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/file.h"
#include "collect/basic/tracer.h"

enum {
    PIECE_BYTES = 256 << 10,
    WAIT_NS = 100000,
    SIGNAL_CHECK_NS = 2000000,
    MEMORY_DEVICES = 1, /* The major number of /dev/zero and /dev/urandom. */
};

struct span {
    u64 address, size;
};

struct transfer {
    struct stopped stopped;
    int fd, flags;
    bool writes, is_socket;
    VEC(struct span) spans;
    u64 checked_at;
};

static void transfer_free(struct transfer *transfer)
{
    cleanup_close(&transfer->fd);
    vec_free(&transfer->spans);
    free(transfer);
}
DEFINE_CLEANUP(struct transfer, transfer_free)

static void read_spans(struct transfer *transfer, u64 address, u64 count)
{
    vec_resize(&transfer->spans, count <= IOV_MAX ? count : 0);
    size_t size = transfer->spans.count * sizeof(struct span);
    if (tracee_read(transfer->stopped.tid, address, transfer->spans.items, size) != size)
        transfer->spans.count = 0;
}

/* Fills in the direction, the flags and the buffers. Other calls get no buffers. */
static void describe(struct transfer *transfer, long number)
{
    const struct stopped *stopped = &transfer->stopped;
    u64 second = stopped_argument(stopped, 1), third = stopped_argument(stopped, 2);
    struct msghdr message = {0};
    transfer->writes = number == SYS_write || number == SYS_writev || number == SYS_sendto || number == SYS_sendmsg;
    if (number == SYS_sendto || number == SYS_recvfrom || number == SYS_sendmsg)
        transfer->flags = (int)stopped_argument(stopped, number == SYS_sendmsg ? 2 : 3);
    if (number == SYS_getrandom)
        vec_push(&transfer->spans, {stopped_argument(stopped, 0), second});
    else if (number == SYS_read || number == SYS_write || number == SYS_sendto || number == SYS_recvfrom)
        vec_push(&transfer->spans, {second, third});
    else if (number == SYS_readv || number == SYS_writev)
        read_spans(transfer, second, third);
    else if (number == SYS_sendmsg && tracee_read(stopped->tid, second, &message, sizeof message))
        read_spans(transfer, (uintptr_t)message.msg_iov, message.msg_iovlen);
}

/* What comes next, or nothing. No call moves more than 2 GB less a page. */
static struct span next_piece(const struct transfer *transfer)
{
    u64 done = (u64)stopped_result(&transfer->stopped), room = min_u64(excess(0x7ffff000, done), PIECE_BYTES);
    vec_each (span, &transfer->spans) {
        if (done < span->size)
            return (struct span){span->address + done, min_u64(span->size - done, room)};
        done -= span->size;
    }
    return (struct span){0};
}

static bool is_blocking(u32 tid, int fd)
{
    AUTO(vec_free) u8_vec text = {0};
    const char *flags = file_read(&text, "/proc/%u/fdinfo/%d", tid, fd) ? strstr((char *)text.items, "flags:") : NULL;
    return flags && !(strtoul(flags + strlen("flags:"), NULL, 8) & O_NONBLOCK);
}

static int borrow_socket(u32 pid, int fd, bool writes)
{
    AUTO(close) int process = (int)syscall(SYS_pidfd_open, pid, 0);
    AUTO(close) int copy = process < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, process, fd, 0);
    struct timeval timeout = {0};
    int type = 0;
    getsockopt(copy, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
    getsockopt(copy, SOL_SOCKET, writes ? SO_SNDTIMEO : SO_RCVTIMEO, &timeout, &(socklen_t){sizeof timeout});
    return type == SOCK_STREAM && !timeout.tv_sec && !timeout.tv_usec ? fcntl(copy, F_DUPFD_CLOEXEC, 0) : -1;
}

static bool is_terminal(dev_t device)
{
    return major(device) == 4 || (major(device) >= 136 && major(device) <= 143);
}

/* Our own way to the same object, if it is one on which the call would have moved everything. */
static int open_object(struct transfer *transfer, u32 pid, long number)
{
    if (number == SYS_getrandom)
        return open("/dev/urandom", O_RDONLY | O_CLOEXEC);
    u32 tid = transfer->stopped.tid;
    int fd = (int)stopped_argument(&transfer->stopped, 0);
    AUTO(free) char *path = text_format("/proc/%u/fd/%d", tid, fd);
    AUTO(close) int handle = open(path, O_PATH | O_CLOEXEC);
    struct stat status;
    if (handle < 0 || fstat(handle, &status) < 0)
        return -1;
    transfer->is_socket = S_ISSOCK(status.st_mode);
    bool plain_flags = !(transfer->flags & ~(MSG_WAITALL | MSG_NOSIGNAL | MSG_MORE));
    if (transfer->is_socket)
        return plain_flags && (transfer->writes || (transfer->flags & MSG_WAITALL)) && is_blocking(tid, fd)
                   ? borrow_socket(pid, fd, transfer->writes)
                   : -1;
    bool device = S_ISCHR(status.st_mode);
    u32 minor_number = minor(status.st_rdev);
    bool endless = device && major(status.st_rdev) == MEMORY_DEVICES && minor_number >= 5 && minor_number <= 9;
    bool fills = S_ISFIFO(status.st_mode) || (device && is_terminal(status.st_rdev));
    if (transfer->writes ? !fills || !is_blocking(tid, fd) : !endless)
        return -1;
    /* Through the handle, so that the program cannot swap the descriptor for another in between. */
    AUTO(free) char *same = text_format("/proc/self/fd/%d", handle);
    return open(same, (transfer->writes ? O_WRONLY : O_RDONLY) | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

/* Whether a signal would have ended the call in any case. */
static bool is_signalled(u32 tid, int signal)
{
    struct tracee_status status;
    return !tracee_status(tid, &status) || ((status.pending | signal_bit(signal)) & ~status.ignored);
}

bool transfer_begin(struct tracer *tracer, const struct stopped *stopped, int signal)
{
    if (!native_syscall()->remembered || stopped_call(stopped) < 0 || stopped_result(stopped) <= 0)
        return false;
    AUTO(transfer_free) struct transfer *transfer = NEW(struct transfer);
    *transfer = (struct transfer){.stopped = *stopped, .fd = -1, .checked_at = clock_now()};
    describe(transfer, stopped_call(stopped));
    if (!next_piece(transfer).size)
        return false;
    transfer->fd = open_object(transfer, task_find(tracer, stopped->tid)->process->pid, stopped_call(stopped));
    if (transfer->fd < 0 || is_signalled(stopped->tid, signal))
        return false;
    vec_push(&tracer->transfers, TAKE(transfer));
    return true;
}

/* Returns whether there is more to do. */
static bool move_piece(struct transfer *transfer, u8 *buffer)
{
    struct stopped *stopped = &transfer->stopped;
    struct span piece = next_piece(transfer);
    ssize_t moved;
    if (transfer->writes) {
        size_t size = tracee_read(stopped->tid, piece.address, buffer, piece.size);
        moved = transfer->is_socket ? send(transfer->fd, buffer, size, transfer->flags | MSG_DONTWAIT | MSG_NOSIGNAL)
                                    : write(transfer->fd, buffer, size);
    } else {
        moved = transfer->is_socket ? recv(transfer->fd, buffer, piece.size, MSG_DONTWAIT)
                                    : read(transfer->fd, buffer, piece.size);
        if (moved > 0)
            moved = (ssize_t)tracee_write(stopped->tid, piece.address, buffer, (size_t)moved);
    }
    if (moved <= 0)
        return moved < 0 && (errno == EAGAIN || errno == EINTR);
    return stopped_set_result(stopped, stopped_result(stopped) + moved) && next_piece(transfer).size;
}

static void finish(struct tracer *tracer, struct transfer *transfer)
{
    struct task *task = task_find(tracer, transfer->stopped.tid);
    if (task)
        tracer_resume(task, 0);
    transfer_free(transfer);
}

void transfers_advance(struct tracer *tracer)
{
    AUTO(vec_free) VEC(struct pollfd) polled = {0};
    vec_each (transfer, &tracer->transfers)
        vec_push(&polled, {(*transfer)->fd, (*transfer)->writes ? POLLOUT : POLLIN, 0});
    ppoll(polled.items, polled.count, &(struct timespec){.tv_nsec = WAIT_NS}, NULL);
    size_t kept = 0;
    u64 now = clock_now();
    for (size_t at = 0; at < polled.count; at++) {
        struct transfer *transfer = tracer->transfers.items[at];
        bool more = !polled.items[at].revents || move_piece(transfer, tracer->scratch);
        if (more && now - transfer->checked_at >= SIGNAL_CHECK_NS) {
            transfer->checked_at = now;
            more = !is_signalled(transfer->stopped.tid, 0);
        }
        if (more)
            tracer->transfers.items[kept++] = transfer;
        else
            finish(tracer, transfer);
    }
    tracer->transfers.count = kept;
}

void transfers_abandon(struct tracer *tracer)
{
    vec_each (transfer, &tracer->transfers)
        finish(tracer, *transfer);
    tracer->transfers.count = 0;
}
