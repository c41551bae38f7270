#include "record/agent_library.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <xxhash.h>

#include "base/file.h"

/* Whoever can write to the folder can run code in the profiled program. */
static int open_own_folder(const char *path)
{
    bool created = mkdir(path, 0755) == 0;
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    struct statvfs volume;
    if (fd >= 0 && fstat(fd, &status) == 0 && status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH)) &&
        fstatvfs(fd, &volume) == 0 && !(volume.f_flag & ST_NOEXEC) && (!created || fchmod(fd, 0755) == 0))
        return fd;
    cleanup_close(&fd);
    return -1;
}

static bool store_file(int folder, const char *name, struct bytes library)
{
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && (size_t)status.st_size == library.size) {
        (void)utimensat(folder, name, (struct timespec[]){{0, UTIME_NOW}, {0, UTIME_OMIT}}, 0); /* For cleaners. */
        return true;
    }
    AUTO(free) char *partial = text_format(".%s.%d", name, getpid());
    AUTO(close) int fd = openat(folder, partial, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0644);
    if (fd >= 0 && file_write_all(fd, library.data, library.size) && fchmod(fd, 0644) == 0 &&
        renameat(folder, partial, folder, name) == 0)
        return true;
    (void)unlinkat(folder, partial, 0);
    return false;
}

struct error *agent_library_store(const char *name, struct bytes library, char **path)
{
    static const char *const parents[] = {"/var/cache", "/var/tmp", "/tmp", "/dev/shm"};
    AUTO(free) char *file = text_format("libspent-%s.so", name);
    AUTO(free) char *version = text_format("%016" PRIx64, (u64)XXH3_64bits(library.data, library.size));
    for (size_t i = 0; i < COUNT_OF(parents); i++) {
        AUTO(free) char *cache = text_format("%s/spent-%u", parents[i], geteuid());
        AUTO(free) char *folder = text_format("%s/%s", cache, version);
        AUTO(close) int cache_fd = open_own_folder(cache);
        AUTO(close) int folder_fd = cache_fd < 0 ? -1 : open_own_folder(folder);
        if (folder_fd >= 0 && store_file(folder_fd, file, library)) {
            *path = text_format("%s/%s", folder, file);
            return NULL;
        }
    }
    return error_new("cannot store %s where the program can load it; one of /var/tmp, /tmp and /dev/shm must be "
                     "writable, have room and not be mounted noexec",
                     file);
}

static void prepend(environment *variables, const char *name, const char *first)
{
    const char *rest = environment_get(variables, name);
    AUTO(free) char *value = rest && *rest ? text_format("%s:%s", first, rest) : text_copy(first);
    environment_set(variables, name, value);
}

void agent_library_preload(const char *path, environment *variables)
{
    prepend(variables, "LD_PRELOAD", path);
    /* AddressSanitizer otherwise refuses to start behind another library. */
    prepend(variables, "ASAN_OPTIONS", "verify_asan_link_order=0");
}
