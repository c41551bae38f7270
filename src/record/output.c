#include "record/output.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#define EXTENSION ".spent"
#define IN_MEMORY "/proc/self/fd/"

enum {
    LONGEST_STEM = 200
};

static char *rank_part(long rank)
{
    return rank < 0 ? text_copy("") : text_format(".rank%ld", rank);
}

static struct error *create_numbered(const char *stem, long rank, struct output *output)
{
    AUTO(free) char *ranked = rank_part(rank);
    for (unsigned number = 1;; number++) {
        AUTO(free) char *path = text_format("%.*s.%u%s" EXTENSION, LONGEST_STEM, stem, number, ranked);
        output->fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (output->fd >= 0) {
            output->path = text_copy(path);
            output->temporary = TAKE(path);
            return NULL;
        }
        if (errno != EEXIST)
            return error_advise(error_errno("cannot create %s in this folder", path), "name another place with -o");
    }
}

/* A link to a descriptor, as /dev/stdout is, may lead to a plain file. Replacing it would harm the whole machine. */
static bool may_be_replaced(const char *path)
{
    char target[sizeof "/proc/"] = "";
    if (readlink(path, target, sizeof target - 1) > 0 && (!strcmp(target, "/proc/") || !strncmp(target, "fd/", 3)))
        return false;
    struct stat old;
    return stat(path, &old) < 0 || S_ISREG(old.st_mode);
}

static struct error *create_named(const char *path, long rank, struct output *output)
{
    if (strcmp(path, "/dev/null") == 0) {
        /* The summary still needs something to read. */
        output->fd = memfd_create("recording", MFD_CLOEXEC);
        output->path = text_format(IN_MEMORY "%d", output->fd);
        return output->fd < 0 ? error_errno("cannot hold the recording in memory") : NULL;
    }
    AUTO(free) char *ranked = rank_part(rank);
    const char *extension = strrchr(path, '.');
    if (!extension || strcmp(extension, EXTENSION) != 0)
        extension = strchr(path, '\0');
    output->path = text_format("%.*s%s%s", (int)(extension - path), path, ranked, extension);
    if (!*path || !may_be_replaced(output->path))
        return error_new("cannot write the recording to \"%s\", which is not a plain file; give -o a file's name",
                         path);
    AUTO(free) char *temporary = text_format("%.*s.spent-XXXXXX", (int)(basename(path) - path), path);
    output->fd = mkostemp(temporary, O_CLOEXEC);
    if (output->fd < 0)
        return error_advise(error_errno("cannot create %s", output->path),
                            "name a folder that you can write to with -o");
    output->temporary = TAKE(temporary);
    return NULL;
}

struct error *output_create(const char *path, const char *stem, long rank, struct output *output)
{
    *output = (struct output){.fd = -1};
    TRY(path ? create_named(path, rank, output) : create_numbered(stem, rank, output));
    const char *user = getenv("SUDO_UID"), *group = getenv("SUDO_GID");
    /* Some file systems have no owners, and the recording is of use there all the same. */
    if (geteuid() == 0 && user && group)
        (void)!fchown(output->fd, (uid_t)strtoul(user, NULL, 10), (gid_t)strtoul(group, NULL, 10));
    return NULL;
}

struct error *output_keep(struct output *output)
{
    if (output->temporary && strcmp(output->temporary, output->path) != 0 &&
        rename(output->temporary, output->path) < 0) {
        struct error *error = error_errno("cannot replace %s", output->path);
        free(output->path);
        output->path = TAKE(output->temporary);
        return error_advise(error, "the recording is in %s", output->path);
    }
    free(TAKE(output->temporary));
    return NULL;
}

struct error *output_restore(const struct output *output)
{
    struct stat file;
    if (fstat(output->fd, &file) < 0 || file.st_nlink || !strncmp(output->path, IN_MEMORY, strlen(IN_MEMORY)))
        return NULL;
    AUTO(close) int fd = open(output->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    off_t copied = 0;
    while (fd >= 0 && sendfile(fd, output->fd, &copied, (size_t)(file.st_size - copied)) > 0) {
    }
    if (copied < file.st_size)
        return error_advise(error_errno("%s was deleted during the run, and cannot be put back", output->path),
                            "name a place that the program leaves alone with -o");
    (void)!fchown(fd, file.st_uid, file.st_gid);
    return NULL;
}

void output_close(struct output *output)
{
    if (output->temporary)
        unlink(output->temporary);
    cleanup_close(&output->fd);
    free(output->temporary);
    free(output->path);
    *output = (struct output){.fd = -1};
}
