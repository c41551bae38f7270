#include "cli/destination.h"

#include <string.h>
#include <sys/stat.h>

/* Such as /dev/stdout, or the /dev/fd/N of a shell's process substitution. */
static bool is_device(const char *path)
{
    return strncmp(path, "/dev/", strlen("/dev/")) == 0 && strncmp(path, "/dev/shm/", strlen("/dev/shm/")) != 0;
}

struct error *destination_open(struct destination *destination, const char *path)
{
    *destination = (struct destination){stdout, "standard output", .file.fd = -1};
    if (!path || strcmp(path, "-") == 0)
        return NULL;
    destination->name = path;
    if (is_device(path)) {
        destination->stream = fopen(path, "we");
    } else {
        TRY(output_create(path, NULL, -1, &destination->file));
        /* Unlike a recording, it is meant to be passed around. */
        mode_t mask = umask(0);
        umask(mask);
        fchmod(destination->file.fd, DEFFILEMODE & ~mask);
        destination->stream = fdopen(dup(destination->file.fd), "w");
    }
    return destination->stream ? NULL : error_errno("cannot write %s", path);
}

struct error *destination_finish(struct destination *destination)
{
    if (fflush(destination->stream) || ferror(destination->stream))
        return error_errno("cannot write %s", destination->name);
    return output_keep(&destination->file);
}

void destination_close(struct destination *destination)
{
    if (destination->stream != stdout)
        cleanup_fclose(&destination->stream);
    output_close(&destination->file);
}
