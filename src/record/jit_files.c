#include "record/jit_files.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "symbols/locate.h"

#define MAP_LIMIT (UINT64_C(1) << 30)
#define DUMP_LIMIT (UINT64_C(8) << 30)
#define CLOCK_SLACK_NS (50 * NS_PER_MS) /* File times and start times both count in ticks. */

enum {
    READ_SIZE = 1 << 20,
    TAIL_SIZE = 64,
    START_TIME_FIELD = 22,
};

/* The last number on a line of /proc/PID/status. */
static void read_status_field(const u8_vec *status, const char *label, u32 *value)
{
    char *at = strstr((char *)status->items, label);
    for (at = at ? at + strlen(label) : NULL; at && *at == '\t';)
        *value = (u32)strtoul(at, &at, 10);
}

static void read_status(struct jit_files *files)
{
    AUTO(vec_free) u8_vec status = {0};
    if (!file_read(&status, "/proc/%u/status", files->pid))
        return;
    read_status_field(&status, "\nUid:", &files->users[1]);
    read_status_field(&status, "\nNSpid:", &files->own_pid);
}

static u64 read_start_time(u32 pid)
{
    AUTO(vec_free) u8_vec text = {0};
    const char *field = file_read(&text, "/proc/%u/stat", pid) ? strrchr((char *)text.items, ')') : NULL;
    for (int number = 2; field && number < START_TIME_FIELD; number++)
        field = strchr(field + 1, ' ');
    /* A process that has already gone was here a moment ago, and brief. */
    u64 age = field ? excess(clock_read(CLOCK_BOOTTIME),
                             scale_u64(strtoull(field, NULL, 10), NS_PER_S, (u64)sysconf(_SC_CLK_TCK)))
                    : 2 * NS_PER_S;
    return clock_read(CLOCK_REALTIME) - age;
}

static int open_root(u32 pid)
{
    AUTO(free) char *path = text_format("/proc/%u/root", pid);
    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

void jit_files_open(struct jit_files *files, u32 pid)
{
    *files = (struct jit_files){.pid = pid, .own_pid = pid, .users = {0, geteuid()}, .map_fd = -1, .dump_fd = -1};
    read_status(files);
    files->users[0] = files->users[1];
    files->started_unix_ns = read_start_time(pid);
    /* The folder itself is held, since a container's mounts come apart when it ends. */
    AUTO(close) int root_fd = open_root(pid);
    files->tmp_fd = locate_handle(root_fd, "/tmp");
}

void jit_files_open_imported(struct jit_files *files, u32 pid)
{
    const char *invoker = geteuid() ? NULL : getenv("SUDO_UID");
    *files = (struct jit_files){.own_pid = pid,
                                .users = {geteuid(), invoker ? (u32)strtoul(invoker, NULL, 10) : geteuid()},
                                .tmp_fd = locate_handle(-1, "/tmp"),
                                .map_fd = -1,
                                .dump_fd = -1};
}

bool jit_is_dump_path(const char *path)
{
    return fnmatch("jit-[0-9]*.dump*", basename(path), 0) == 0;
}

void jit_files_observe(struct jit_files *files, const struct mapped_file *file)
{
    if (!files->pid || files->dump_fd >= 0 || !file->inode || !jit_is_dump_path(file->path))
        return;
    AUTO(close) int root_fd = open_root(files->pid);
    struct mapped_file dump = *file;
    dump.pid = files->pid;
    dump.root_fd = root_fd;
    for (int attempt = 0; (files->dump_fd = locate_next(&dump, NULL, &attempt)) >= 0; close(files->dump_fd)) {
        struct stat status;
        /* An inode number alone could be matched on a file system of the process's own making. */
        if (locate_has_inode(files->dump_fd, &dump) && fstat(files->dump_fd, &status) == 0 &&
            (status.st_uid == files->users[0] || (status.st_mode & S_IROTH)))
            return;
    }
}

static const char *fault_of_map(const struct jit_files *files, const struct stat *status)
{
    if (!S_ISREG(status->st_mode) || status->st_nlink != 1)
        return "it is not a plain file";
    if (status->st_uid != files->users[0] && status->st_uid != files->users[1])
        return "it belongs to another user";
    u64 modified = (u64)status->st_mtim.tv_sec * NS_PER_S + (u64)status->st_mtim.tv_nsec;
    return modified + CLOCK_SLACK_NS < files->started_unix_ns ? "it is older than the process" : NULL;
}

/* A runtime may replace its map, so the path is tried each time. */
static void open_map(struct jit_files *files)
{
    AUTO(free) char *name = text_format("perf-%u.map", files->own_pid);
    AUTO(close) int handle = openat(files->tmp_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (handle < 0 || fstat(handle, &status) < 0)
        return;
    if (status.st_uid != files->users[1])
        read_status(files);
    const char *fault = fault_of_map(files, &status);
    AUTO(free) char *same_file = text_format("/proc/self/fd/%d", handle);
    int fd = fault ? -1 : open(same_file, O_RDONLY | O_CLOEXEC);
    free(files->refusal);
    files->refusal = fd < 0 ? text_format("Skipped /tmp/%s: %s.", name, fault ?: strerror(errno)) : NULL;
    if (fd >= 0) {
        cleanup_close(&files->map_fd);
        files->map_fd = fd;
    }
}

static bool read_at(int fd, u64 offset, size_t size, u8_vec *bytes)
{
    bytes->count = 0;
    ssize_t got = pread(fd, vec_extend(bytes, size), size, (off_t)offset);
    bytes->count = got > 0 ? (size_t)got : 0;
    return bytes->count == size;
}

/* Returns the offset of the first byte that is still to be used. */
static u64 follow(int fd, u64 offset, u64 limit, struct jit_code *code,
                  size_t (*parse)(struct jit_code *, struct bytes))
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return offset;
    AUTO(vec_free) u8_vec piece = {0};
    u64 end = min_u64((u64)status.st_size, limit);
    for (size_t size = READ_SIZE; offset < end && size <= JIT_RECORD_LIMIT && !code->damaged;) {
        read_at(fd, offset, min_u64(size, end - offset), &piece);
        size_t used = parse(code, (struct bytes){piece.items, piece.count});
        offset += used;
        if (!used && piece.count < size)
            break;
        size = used ? READ_SIZE : size * 4;
    }
    return offset;
}

void jit_files_read_map(struct jit_files *files)
{
    if (files->tmp_fd >= 0)
        open_map(files);
    if (files->map_fd < 0)
        return;
    AUTO(vec_free) u8_vec tail = {0};
    size_t size = files->map_tail.count;
    if (size && !(read_at(files->map_fd, files->map_offset - size, size, &tail) &&
                  memcmp(tail.items, files->map_tail.items, size) == 0))
        files->map_offset = 0;
    files->map_offset = follow(files->map_fd, files->map_offset, MAP_LIMIT, &files->map, jit_code_read_map);
    size = min_u64(files->map_offset, TAIL_SIZE);
    read_at(files->map_fd, files->map_offset - size, size, &files->map_tail);
}

void jit_files_read_dump(struct jit_files *files)
{
    if (files->dump_fd >= 0)
        follow(files->dump_fd, files->dump.dump_offset, DUMP_LIMIT, &files->dump, jit_code_read_dump);
}

bool jit_files_read_code(const struct jit_files *files, const struct jit_function *function, u8_vec *bytes)
{
    return function->code_offset && read_at(files->dump_fd, function->code_offset, function->size, bytes);
}

void jit_files_close(struct jit_files *files)
{
    cleanup_close(&files->tmp_fd);
    cleanup_close(&files->map_fd);
    cleanup_close(&files->dump_fd);
    files->tmp_fd = files->map_fd = files->dump_fd = -1;
}

void jit_files_free(struct jit_files *files)
{
    jit_files_close(files);
    jit_code_free(&files->map);
    jit_code_free(&files->dump);
    vec_free(&files->map_tail);
    free(files->refusal);
}
