#include "record/calls/server.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/file.h"

enum {
    BATCH_LIMIT = 256 /* So that a flood of requests cannot keep the recorder from its samples. */
};

struct sender {
    struct sockaddr_un address;
    socklen_t address_size;
    u32 pid;
};

struct error *plan_server_open(struct plan_server *server, u32 flags, environment *variables)
{
    server->socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    u64 random[2];
    /* With no name, the kernel picks an abstract one. */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = sizeof address;
    if (server->socket < 0 || getrandom(random, sizeof random, 0) != sizeof random ||
        setsockopt(server->socket, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) != 0 ||
        bind(server->socket, &address, sizeof address.sun_family) != 0 ||
        getsockname(server->socket, &address, &size) != 0)
        return error_errno("cannot make a socket for --calls");
    (void)snprintf(server->secrets, sizeof server->secrets, "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    AUTO(free) char *setting = text_format("%u%s%s", flags, server->secrets, address.sun_path + 1);
    environment_set(variables, CALLS_VARIABLE, setting);
    return NULL;
}

void plan_server_close(struct plan_server *server)
{
    if (server->socket >= 0)
        close(server->socket);
    server->socket = -1;
}

#define WRITE_ITEMS(fd, vec) file_write_all(fd, (vec)->items, (vec)->count * sizeof *(vec)->items)

/* Returns the plan's file, or -1. */
static int write_plan(const struct call_target *target, struct plan_reply *reply)
{
    const struct probe_plan *plan = &target->plan;
    *reply = (struct plan_reply){
        .lowest = plan->lowest,
        .highest = plan->highest,
        .reach = plan->reach,
        .plan = target->number,
        .range_count = (u32)target->ranges.count,
        .patch_count = (u32)plan->patches.count,
        .fixup_count = (u32)plan->fixups.count,
        .code_size = (u32)plan->code.count,
    };
    int fd = memfd_create("spent-plan", MFD_CLOEXEC);
    if (fd < 0 || (WRITE_ITEMS(fd, &target->ranges) && WRITE_ITEMS(fd, &plan->patches) &&
                   WRITE_ITEMS(fd, &plan->fixups) && WRITE_ITEMS(fd, &plan->code)))
        return fd;
    close(fd);
    return -1;
}

static void send_reply(const struct plan_server *server, struct sender *sender, const struct call_target *target)
{
    struct plan_reply reply = {0};
    AUTO(close) int fd = target ? write_plan(target, &reply) : -1;
    memcpy(reply.secret, server->secrets + AGENT_SECRET_LENGTH, sizeof reply.secret);
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof fd)];
    } control = {.header = {.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    struct msghdr message = {
        .msg_name = &sender->address,
        .msg_namelen = sender->address_size,
        .msg_iov = &(struct iovec){&reply, sizeof reply},
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = fd < 0 ? 0 : sizeof control,
    };
    if (sendmsg(server->socket, &message, MSG_NOSIGNAL) < 0 && fd >= 0) {
        /* Too many descriptors are in flight. The agent must still hear something. */
        message.msg_controllen = 0;
        (void)sendmsg(server->socket, &message, MSG_NOSIGNAL);
    }
}

/* Returns the message's size, or -1 if there is none. */
static ssize_t receive(const struct plan_server *server, struct plan_request *request, struct sender *sender)
{
    /* There is room for the credentials alone, so the kernel discards any descriptor. */
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof(struct ucred))];
    } control = {0};
    struct msghdr message = {
        .msg_name = &sender->address,
        .msg_namelen = sizeof sender->address,
        .msg_iov = &(struct iovec){request, sizeof *request},
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = sizeof control,
    };
    ssize_t size = recvmsg(server->socket, &message, MSG_CMSG_CLOEXEC);
    struct ucred credentials;
    memcpy(&credentials, CMSG_DATA(&control.header), sizeof credentials);
    sender->address_size = message.msg_namelen;
    sender->pid = (u32)credentials.pid;
    return size;
}

void plan_server_serve(struct plan_server *server, struct call_targets *targets)
{
    for (int served = 0; served < BATCH_LIMIT; served++) {
        struct plan_request request;
        struct sender sender;
        ssize_t size = receive(server, &request, &sender);
        if (size < 0)
            return;
        if (size != sizeof request || memcmp(request.secret, server->secrets, sizeof request.secret) != 0)
            continue;
        request.name[sizeof request.name - 1] = '\0';
        send_reply(server, &sender, call_targets_answer(targets, sender.pid, &request));
    }
}
