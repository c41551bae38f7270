/*
 * System calls are made through syscall(): the program, a sanitizer or another preloaded library may have replaced
 * their wrappers, and some of those are cancellation points.
 */
#include "agent/agent.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

static const bool never_attached;
struct agent agent = {.attached = &never_attached};
__thread void *agent_own_area;
__thread u32 agent_own_index;
static __thread bool thread_was_refused;

static struct {
    bool started;
    const struct agent_layout *layout;
    void (*inherit)(struct agent_header *child, struct agent_header *parent);
    bool *attached;
    char secret[AGENT_SECRET_LENGTH];
    struct sockaddr_un recorder;
    socklen_t recorder_size;
} setup;

static const char *after_prefix(const char *text, const char *prefix)
{
    while (*prefix)
        if (*text++ != *prefix++)
            return NULL;
    return text;
}

/* Not getenv(), which some programs, such as bash, replace. */
static const char *find_setting(const char *name)
{
    for (char **variable = environ; *variable; variable++) {
        const char *rest = after_prefix(*variable, AGENT_VARIABLE_PREFIX);
        if (rest && (rest = after_prefix(rest, name)) && *rest == '=')
            return rest + 1;
    }
    return NULL;
}

static bool parse_setting(const char *setting)
{
    const size_t secret_at = 2, socket_at = secret_at + AGENT_SECRET_LENGTH + 1;
    size_t length = setting ? strlen(setting) : 0;
    if (length <= socket_at || length - socket_at >= sizeof setup.recorder.sun_path)
        return false;
    agent.use_counter = setting[0] == '1';
    memcpy(setup.secret, setting + secret_at, AGENT_SECRET_LENGTH);
    setup.recorder.sun_family = AF_UNIX;
    memcpy(setup.recorder.sun_path + 1, setting + socket_at, length - socket_at);
    setup.recorder_size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length - socket_at);
    return true;
}

static void *map_memory(void *address, size_t size, int flags, long fd)
{
    long mapped = syscall(SYS_mmap, address, size, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, fd, 0L);
    return mapped == -1 ? NULL : (void *)mapped;
}

/* Returns NULL, with the cause in errno. */
static struct agent_header *make_block(int *fd)
{
    /* Growing a file past this limit would kill the program with SIGXFSZ. */
    size_t size = agent_block_size(setup.layout);
    struct rlimit limit;
    if (syscall(SYS_prlimit64, 0, RLIMIT_FSIZE, NULL, &limit) == 0 && limit.rlim_cur < size) {
        errno = EFBIG;
        return NULL;
    }
    *fd = (int)syscall(SYS_memfd_create, "spent", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (*fd < 0 || syscall(SYS_ftruncate, *fd, size) != 0 ||
        syscall(SYS_fcntl, *fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        return NULL;
    struct agent_header *header = map_memory(NULL, size, MAP_SHARED, *fd);
    if (header) {
        syscall(SYS_madvise, header, size, MADV_DONTDUMP);
        header->recording = true;
    }
    return header;
}

static bool send_greeting(long connection, struct agent_greeting *greeting, int fd)
{
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof fd)];
    } control = {.header = {.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    memcpy(greeting->secret, setup.secret, sizeof setup.secret);
    struct msghdr message = {
        .msg_iov = &(struct iovec){greeting, sizeof *greeting},
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = greeting->error ? 0 : sizeof control,
    };
    return syscall(SYS_sendmsg, connection, &message, MSG_NOSIGNAL) > 0;
}

/* A new block that the recorder now has too, or NULL. */
static struct agent_header *share_block(long connection)
{
    int fd = -1;
    struct agent_header *header = make_block(&fd);
    struct agent_greeting greeting = {.error = header ? 0 : errno};
    greeting.ticks = agent_ticks();
    greeting.address = (u64)(agent.header ? agent.header : header);
    greeting.pid = (u32)syscall(SYS_getpid);
    if (!send_greeting(connection, &greeting, fd) && header) {
        syscall(SYS_munmap, header, agent_block_size(setup.layout));
        header = NULL;
    }
    if (fd >= 0)
        syscall(SYS_close, fd);
    return header;
}

/* Once the recorder has gone, anyone may listen at its address; and whoever has the block can read and steer the agent.
 */
static bool is_trusted(long connection)
{
    struct ucred peer;
    return syscall(SYS_getsockopt, connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           (peer.uid == 0 || peer.uid == (uid_t)syscall(SYS_geteuid));
}

static struct agent_header *attach(void)
{
    long connection = syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (connection < 0)
        return NULL;
    bool connected =
        syscall(SYS_connect, connection, &setup.recorder, setup.recorder_size) == 0 && is_trusted(connection);
    struct agent_header *header = connected ? share_block(connection) : NULL;
    syscall(SYS_close, connection);
    return header;
}

static void replace_block_after_fork(void)
{
    int saved_errno = errno;
    size_t size = agent_block_size(setup.layout);
    struct agent_header *shared = attach();
    /* Even unrecorded, the child must not write to its parent's block. */
    struct agent_header *child = shared ? shared : map_memory(NULL, size, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (child) {
        if (agent_own_area) {
            child->owners[agent_own_index] = (u32)syscall(SYS_gettid);
            SHARED_WRITE(child->threads_used, agent_own_index + 1);
        }
        if (setup.inherit)
            setup.inherit(child, agent.header);
        *setup.attached = syscall(SYS_mremap, child, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, agent.header) != -1;
    }
    errno = saved_errno;
}

bool agent_start(const char *name, const struct agent_layout *layout,
                 void (*inherit)(struct agent_header *child, struct agent_header *parent))
{
    /* There is no environment until libc has been initialised. */
    if (!environ || setup.started || __atomic_exchange_n(&setup.started, true, __ATOMIC_ACQ_REL))
        return *agent.attached;
    int saved_errno = errno;
    setup.layout = layout;
    setup.inherit = inherit;
    if (parse_setting(find_setting(name)) && (setup.attached = map_memory(NULL, 1, MAP_PRIVATE | MAP_ANONYMOUS, -1)) &&
        (agent.header = attach())) {
        syscall(SYS_madvise, setup.attached, 1, MADV_WIPEONFORK);
        pthread_atfork(NULL, NULL, replace_block_after_fork);
        *setup.attached = true;
        SHARED_WRITE(agent.attached, setup.attached);
    }
    errno = saved_errno;
    return *agent.attached;
}

static bool is_free(u32 owner)
{
    return owner == 0;
}

static bool has_ended(u32 owner)
{
    return owner != AGENT_OWNER_RECORDER && syscall(SYS_tgkill, syscall(SYS_getpid), owner, 0) != 0 && errno == ESRCH;
}

static bool claim_area(u32 first, bool (*is_available)(u32 owner))
{
    struct agent_header *header = agent.header;
    u32 tid = (u32)syscall(SYS_gettid), count = setup.layout->thread_count;
    for (u32 step = 0; step < count; step++) {
        u32 index = (first + step) % count, owner = SHARED_READ(header->owners[index]);
        if (!is_available(owner) || !SHARED_REPLACE(header->owners[index], owner, tid))
            continue;
        for (u32 used; (used = SHARED_READ(header->threads_used)) <= index;)
            SHARED_REPLACE(header->threads_used, used, index + 1);
        agent_own_index = index;
        agent_own_area = agent_thread_area(header, setup.layout, index);
        return true;
    }
    return false;
}

void *agent_claim_thread(void)
{
    if (!*agent.attached || thread_was_refused)
        return NULL;
    int saved_errno = errno;
    if (!claim_area(0, is_free) && !claim_area((u32)agent_ticks() % AGENT_THREAD_LIMIT, has_ended)) {
        thread_was_refused = true;
        SHARED_ADD(agent.header->threads_refused, 1);
    }
    errno = saved_errno;
    return agent_own_area;
}

size_t agent_read_memory(void *to, u64 address, size_t size)
{
    int saved_errno = errno;
    long copied = syscall(SYS_process_vm_readv, syscall(SYS_gettid), &(struct iovec){to, size}, 1L,
                          &(struct iovec){(void *)address, size}, 1L, 0L);
    errno = saved_errno;
    return copied < 0 ? 0 : (size_t)copied;
}
