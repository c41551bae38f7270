#include "symbols/locate.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/file.h"

static PRINTF_LIKE(1, 2) int open_formatted(const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    return file_open_regular(path);
}

int locate_handle(int root_fd, const char *path)
{
    if (root_fd < 0)
        return open(path, O_PATH | O_CLOEXEC);
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int handle = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof how);
    /* Old kernels and sandboxes lack the call. A link may then lead outside, but callers check what they find. */
    if (handle < 0 && (errno == ENOSYS || errno == EPERM || errno == EAGAIN))
        return openat(root_fd, path + strspn(path, "/"), O_PATH | O_CLOEXEC);
    return handle;
}

int locate_in_root(int root_fd, const char *path)
{
    if (root_fd < 0)
        return file_open_regular(path);
    AUTO(close) int handle = locate_handle(root_fd, path);
    return handle < 0 ? -1 : open_formatted("/proc/self/fd/%d", handle);
}

/* On btrfs and overlayfs, stat and the kernel's account of a mapping differ. So map it, and ask in the same way. */
static bool identify_mapped(int fd, struct stat *status)
{
    void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
    if (page == MAP_FAILED)
        return false;
    AUTO(vec_free) u8_vec maps = {0};
    char start[32];
    (void)snprintf(start, sizeof start, "\n%08" PRIxPTR "-", (uintptr_t)page);
    char *field = file_read(&maps, "/proc/self/maps") ? strstr((char *)maps.items, start) : NULL;
    munmap(page, 1);
    /* RANGE PERMISSIONS OFFSET MAJOR:MINOR INODE */
    for (int skipped = 0; field && skipped < 3; skipped++)
        field = strchr(field + 1, ' ');
    if (!field)
        return false;
    u32 major_number = (u32)strtoul(field, &field, 16);
    status->st_dev = makedev(major_number, (u32)strtoul(field + 1, &field, 16));
    status->st_ino = strtoull(field, NULL, 10);
    return true;
}

static bool is_same_inode(int fd, const struct stat *status, const struct mapped_file *file)
{
    /* For an overlay, a perf event may give the device of the layer beneath, which nothing else reveals. */
    struct statfs system;
    return status->st_ino == file->inode && (status->st_dev == file->device || !file->device ||
                                             (fstatfs(fd, &system) == 0 && system.f_type == OVERLAYFS_SUPER_MAGIC));
}

bool locate_has_inode(int fd, const struct mapped_file *file)
{
    struct stat status;
    if (!file->inode)
        return true;
    if (fstat(fd, &status) < 0 ||
        !(is_same_inode(fd, &status, file) || (identify_mapped(fd, &status) && is_same_inode(fd, &status, file))))
        return false;
    /* A new file often takes the inode of the one that it replaces, but not its generation. */
    long generation = 0;
    return !file->generation || ioctl(fd, FS_IOC_GETVERSION, &generation) < 0 ||
           (u32)generation == (u32)file->generation;
}

enum place {
    PLACE_SYSROOT,
    PLACE_PATH,
    PLACE_MAP_FILES,
    PLACE_EXE,
    PLACE_OWN_ROOT,
    PLACE_COUNT,
};

static int open_place(const struct mapped_file *file, const char *sysroot, enum place place)
{
    /* Every place but the path itself may hold some other file, so it needs an identity to check. */
    bool identified = file->inode || file->build_id.size;
    switch (place) {
    case PLACE_SYSROOT:
        return sysroot ? open_formatted("%s/%s", sysroot, file->path) : -1;
    case PLACE_PATH:
        return locate_in_root(file->root_fd, file->path);
    case PLACE_MAP_FILES:
        return file->pid && identified
                   ? open_formatted("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, file->pid, file->start, file->end)
                   : -1;
    case PLACE_EXE:
        return file->pid && identified ? open_formatted("/proc/%u/exe", file->pid) : -1;
    default:
        return file->root_fd >= 0 && identified ? file_open_regular(file->path) : -1;
    }
}

int locate_next(const struct mapped_file *file, const char *sysroot, int *attempt)
{
    int cause = ENOENT;
    while (*attempt < PLACE_COUNT) {
        enum place place = (*attempt)++;
        int fd = open_place(file, sysroot, place);
        if (fd >= 0)
            return fd;
        if (place == PLACE_PATH)
            cause = errno;
    }
    errno = cause;
    return -1;
}
