/*
 * Intel's JIT profiling API. Each method that a runtime announces is appended to a jitdump, in a folder of the
 * recorder's, so that it is named like any other generated code. No descriptor is kept open.
 */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "agent/itt/events.h"

enum {
    EVENT_LOAD = 13,
    EVENT_LOAD_V2 = 21,
    EVENT_LOAD_V3 = 22,
    RECORD_CODE = 0,
    RECORD_LINES = 2,
};

struct method {
    u32 id;
    const char *name;
    u64 address;
    u32 size, line_count;
    const struct method_line {
        u32 end, line; /* It covers the code from the entry before. */
    } * lines;
    const char *texts[3]; /* The source file is the last of these in the first version, and then the second. */
};

struct dump_header {
    u32 magic, version, size, machine, padding, pid;
    u64 time, flags;
};

struct record_header {
    u32 kind, size;
    u64 time;
};

struct code_record {
    struct record_header header;
    u32 pid, tid;
    u64 mapped_address, address, size, index;
};

struct lines_record {
    struct record_header header;
    u64 address, count;
};

struct line_entry {
    u64 address;
    u32 line, column;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    char path[PATH_MAX];
    pid_t pid;
    u64 size, methods;
} dump;

/* Growing a file past the limit would kill the program with SIGXFSZ. */
static bool append(int fd, const void *data, size_t size)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || dump.size + size > limit.rlim_cur)
        return false;
    ssize_t written = pwrite(fd, data, size, (off_t)dump.size);
    dump.size += (size_t)written == size ? size : 0;
    return (size_t)written == size;
}

/* A jitdump is announced by mapping it as code. */
static int create_dump(void)
{
    (void)snprintf(dump.path, sizeof dump.path, "%s/jit-%d.dump.XXXXXX", itt_jit_folder(), getpid());
    dump.pid = getpid();
    dump.size = 0;
#if defined(__x86_64__)
    const u32 machine = EM_X86_64;
#else
    const u32 machine = EM_AARCH64;
#endif
    struct dump_header header = {0x4a695444, 1, sizeof header, machine, 0, (u32)dump.pid, clock_now(), 0};
    int fd = mkostemp(dump.path, O_CLOEXEC);
    if (fd >= 0 && append(fd, &header, sizeof header))
        (void)mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
    return fd;
}

static u8 *put(u8 *at, const void *data, size_t size)
{
    return mempcpy(at, data, size);
}

static u8 *put_lines(u8 *at, const struct method *method, const char *file, size_t size)
{
    struct lines_record record = {{RECORD_LINES, (u32)size, clock_now()}, method->address, method->line_count};
    at = put(at, &record, sizeof record);
    for (u32 i = 0; i < method->line_count; i++) {
        struct line_entry entry = {method->address + (i ? method->lines[i - 1].end : 0), method->lines[i].line, 0};
        at = put(put(at, &entry, sizeof entry), file, strlen(file) + 1);
    }
    return at;
}

static bool write_method(int fd, const struct method *method, const char *file)
{
    size_t lines_size =
        file && method->lines && method->line_count
            ? sizeof(struct lines_record) + method->line_count * (sizeof(struct line_entry) + strlen(file) + 1)
            : 0;
    size_t code_size = sizeof(struct code_record) + strlen(method->name) + 1 + method->size;
    u8 *records = lines_size + code_size <= UINT32_MAX ? calloc(1, lines_size + code_size) : NULL;
    if (!records)
        return false;
    struct code_record record = {.header = {RECORD_CODE, (u32)code_size, clock_now()},
                                 .pid = (u32)dump.pid,
                                 .tid = (u32)gettid(),
                                 .mapped_address = method->address,
                                 .address = method->address,
                                 .size = method->size,
                                 .index = ++dump.methods};
    u8 *at = lines_size ? put_lines(records, method, file, lines_size) : records;
    at = put(put(at, &record, sizeof record), method->name, strlen(method->name) + 1);
    agent_read_memory(at, method->address, method->size);
    bool written = append(fd, records, lines_size + code_size);
    free(records);
    return written;
}

static void free_lock_in_child(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

/* Returns 1 to say that sampling is on. */
AGENT_EXPORT unsigned Initialize(void) // NOLINT(readability-identifier-naming)
{
    return itt_start() && pthread_atfork(NULL, NULL, free_lock_in_child) == 0;
}

AGENT_EXPORT unsigned NotifyEvent(unsigned event, const struct method *method) // NOLINT(readability-identifier-naming)
{
    if (event != EVENT_LOAD && event != EVENT_LOAD_V2 && event != EVENT_LOAD_V3)
        return 1;
    if (!itt_start() || !method || !method->name)
        return 0;
    int saved_errno = errno, cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    pthread_mutex_lock(&lock);
    int fd = dump.pid == getpid() ? open(dump.path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW) : create_dump();
    bool written = fd >= 0 && write_method(fd, method, method->texts[event == EVENT_LOAD ? 2 : 1]);
    if (fd >= 0)
        close(fd);
    pthread_mutex_unlock(&lock);
    pthread_setcancelstate(cancellation, NULL);
    errno = saved_errno;
    return written;
}
