#include "record/wait_names.h"

#include <inttypes.h>
#include <linux/futex.h>

#include "collect/descriptor.h"

enum subject {
    ABOUT_NOTHING,
    ABOUT_DESCRIPTOR, /* Its kind gives the reason, if it has one. */
    ABOUT_FUTEX,
};

static const struct syscall_group {
    enum wait_reason reason;
    enum subject subject;
    const char *names; /* Each between spaces. */
} groups[] = {
    {WAIT_FUTEX, ABOUT_FUTEX, " futex futex_wait "},
    {WAIT_FUTEX, ABOUT_NOTHING, " futex_waitv "},
    {WAIT_LOCK, ABOUT_DESCRIPTOR, " flock fcntl "},
    {WAIT_LOCK, ABOUT_NOTHING, " semop semtimedop "},
    {WAIT_SLEEP, ABOUT_NOTHING, " nanosleep clock_nanosleep pause rt_sigsuspend rt_sigtimedwait "},
    {WAIT_CHILD, ABOUT_NOTHING, " wait4 waitid vfork clone clone3 "},
    {WAIT_POLL, ABOUT_NOTHING, " poll ppoll select pselect6 epoll_wait epoll_pwait epoll_pwait2 io_uring_enter "},
    {WAIT_PIPE, ABOUT_NOTHING, " msgrcv msgsnd mq_timedreceive mq_timedsend "},
    {WAIT_SOCKET, ABOUT_DESCRIPTOR, " accept accept4 connect recvfrom recvmsg recvmmsg sendto sendmsg sendmmsg "},
    {WAIT_DISK, ABOUT_DESCRIPTOR, " fsync fdatasync sync_file_range syncfs fallocate ftruncate getdents64 readahead "},
    {WAIT_DISK, ABOUT_NOTHING, " sync msync io_getevents io_pgetevents "},
    {WAIT_OTHER, ABOUT_DESCRIPTOR,
     " read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 sendfile splice tee vmsplice"
     " copy_file_range ioctl "},
};

/* Calls that wait for a disk when they cannot be interrupted, and for something else, such as a FIFO, when they can. */
static const char path_calls[] = " open openat openat2 creat close stat lstat fstat newfstatat statx access faccessat"
                                 " faccessat2 unlink unlinkat rename renameat renameat2 mkdir mkdirat rmdir link linkat"
                                 " symlink symlinkat readlink readlinkat truncate execve execveat ";

struct syscall_facts {
    u32 name;
    enum wait_reason reason;
    enum subject subject;
    bool on_path;
};

struct object_key {
    u64 process, subject, number; /* An address, or an inode. */
};

struct object {
    u32 name;
    enum wait_reason reason;
};

struct wait_names {
    struct recorder *recorder;
    struct profile *profile;
    MAP(long, struct syscall_facts) syscalls;
    MAP(struct object_key, struct object) objects;
};

struct wait_names *wait_names_new(struct recorder *recorder)
{
    struct wait_names *names = NEW(struct wait_names);
    names->recorder = recorder;
    names->profile = recorder_recording(recorder)->profile;
    return names;
}

void wait_names_free(struct wait_names *names)
{
    map_free(&names->syscalls);
    map_free(&names->objects);
    free(names);
}

static struct syscall_facts syscall_facts(struct wait_names *names, long number)
{
    struct syscall_facts *facts = map_at(&names->syscalls, number);
    if (facts->name)
        return *facts;
    const char *known = arch_syscall_name(ARCH_NATIVE, number);
    AUTO(free) char *name = known ? text_copy(known) : text_format("syscall %ld", number);
    AUTO(free) char *word = text_format(" %s ", name);
    *facts = (struct syscall_facts){profile_string(names->profile, name), .on_path = strstr(path_calls, word)};
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        if (strstr(groups[i].names, word)) {
            facts->reason = groups[i].reason;
            facts->subject = groups[i].subject;
        }
    }
    return *facts;
}

/* A program may make locks and sockets without end. */
static struct object *remembered(struct wait_names *names, struct object_key key)
{
    enum {
        MAX_OBJECTS = 1 << 16
    };
    if (names->objects.count >= MAX_OBJECTS)
        return map_find(&names->objects, key);
    return map_at(&names->objects, key);
}

static u32 futex_name(struct wait_names *names, u32 process, const struct raw_event *event)
{
    u64 address = event->wait.arguments[0], elf_address, offset;
    struct object *object = remembered(names, (struct object_key){process, ABOUT_FUTEX, address});
    if (!object || object->name)
        return object ? object->name : 0;
    struct binary *binary = recorder_binary(names->recorder, process, event->time, address, &elf_address);
    AUTO(free) char *variable = binary ? binary_variable(binary, elf_address, &offset) : NULL;
    AUTO(free)
    char *name = !variable ? text_format("0x%" PRIx64, address)
                 : offset  ? text_format("%s+%" PRIu64, variable, offset)
                           : text_copy(variable);
    return object->name = profile_string(names->profile, name);
}

static struct object descriptor_object(struct wait_names *names, u32 process, const struct raw_event *event)
{
    const struct raw_wait *wait = &event->wait;
    struct descriptor descriptor = {event->pid, event->tid, (int)wait->arguments[0], wait->file_mode, wait->file_inode};
    if (!descriptor.mode && !descriptor_identify(&descriptor))
        return (struct object){0};
    u64 kind = ABOUT_DESCRIPTOR | (u64)descriptor.mode << 8 | (u64)descriptor.fd << 32;
    struct object unkept = {0}, *object = remembered(names, (struct object_key){process, kind, descriptor.inode});
    if (object && object->name)
        return *object;
    AUTO(free) char *name = object ? descriptor_name(&descriptor) : NULL;
    if (!object)
        object = &unkept;
    else if (!name)
        name = descriptor_guess_name(&descriptor, wait->file_name);
    *object = (struct object){profile_string(names->profile, name), descriptor_reason(&descriptor, name)};
    return *object;
}

void wait_names_describe(struct wait_names *names, u32 process, const struct raw_event *event, struct wait *wait)
{
    const struct raw_wait *raw = &event->wait;
    if (raw->syscall < 0) {
        /* Outside a system call, a thread blocks in a fault, or is stopped by a signal or a debugger. */
        wait->reason = raw->uninterruptible ? WAIT_PAGE_FAULT : WAIT_OTHER;
        return;
    }
    struct syscall_facts facts = syscall_facts(names, raw->syscall);
    wait->syscall = facts.name;
    wait->reason = facts.on_path && raw->uninterruptible ? WAIT_DISK : facts.reason;
    if (facts.subject == ABOUT_FUTEX) {
        wait->object = futex_name(names, process, event);
        /* Locks that leave no name on the stack: libgomp's waits while its word is -1. */
        int operation = (int)raw->arguments[1] & FUTEX_CMD_MASK;
        if (operation == FUTEX_LOCK_PI || (operation == FUTEX_WAIT && (u32)raw->arguments[2] == UINT32_MAX))
            wait->reason = WAIT_LOCK;
    } else if (facts.subject == ABOUT_DESCRIPTOR) {
        struct object object = descriptor_object(names, process, event);
        wait->object = object.name;
        if (wait->reason == WAIT_OTHER)
            wait->reason = object.reason;
    }
}
