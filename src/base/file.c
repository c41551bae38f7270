#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/stat.h>

int file_open_regular(const char *path)
{
    AUTO(close) int handle = open(path, O_PATH | O_CLOEXEC);
    struct stat status;
    if (handle < 0 || fstat(handle, &status) < 0)
        return -1;
    if (!S_ISREG(status.st_mode)) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
        return -1;
    }
    /* Through the handle, so that the path cannot be swapped for something else in between. */
    char same_file[40];
    (void)snprintf(same_file, sizeof same_file, "/proc/self/fd/%d", handle);
    return open(same_file, O_RDONLY | O_CLOEXEC);
}

static PRINTF_LIKE(2, 0) bool read_formatted_path(u8_vec *contents, const char *format, va_list arguments)
{
    char path[PATH_MAX];
    (void)vsnprintf(path, sizeof path, format, arguments);
    contents->count = 0;
    AUTO(close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return false;
    for (;;) {
        size_t room = max_u64(contents->count, 4096);
        u8 *end = vec_extend(contents, room);
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, end, room));
        contents->count -= room - (got > 0 ? (size_t)got : 0);
        if (got <= 0) {
            *end = '\0';
            return got == 0;
        }
    }
}

bool file_read(u8_vec *contents, const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    bool done = read_formatted_path(contents, path_format, arguments);
    va_end(arguments);
    return done;
}

bool file_read_number(i64 *number, const char *path_format, ...)
{
    AUTO(vec_free) u8_vec text = {0};
    va_list arguments;
    va_start(arguments, path_format);
    bool done = read_formatted_path(&text, path_format, arguments);
    va_end(arguments);
    if (!done)
        return false;
    char *end;
    i64 value = strtoll((char *)text.items, &end, 10);
    if (end == (char *)text.items) {
        errno = EINVAL;
        return false;
    }
    *number = value;
    return true;
}

bool file_map(int fd, struct bytes *bytes)
{
    struct stat status;
    *bytes = (struct bytes){0};
    if (fstat(fd, &status) < 0)
        return false;
    if (!status.st_size)
        return true;
    void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return false;
    *bytes = (struct bytes){data, (size_t)status.st_size};
    return true;
}

void file_unmap(struct bytes *bytes)
{
    if (bytes->size)
        munmap((void *)bytes->data, bytes->size);
    *bytes = (struct bytes){0};
}

bool file_write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, (const u8 *)data + done, size - done));
        if (written < 0)
            return false;
        done += (size_t)written;
    }
    return true;
}
