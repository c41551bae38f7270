/* Whole-file reads and writes. On failure these return false or -1, and leave the cause in errno. */
#pragma once

#include "base/vec.h"

/*
 * Opens a regular file for reading. Anything else, such as a FIFO or a device, is refused without being opened, so
 * this is safe on a path that the profiled program chose.
 */
int file_open_regular(const char *path);

/* Replaces `contents` with a regular, /proc or /sys file. A NUL follows the last byte, so `items` is also a string. */
PRINTF_LIKE(2, 3) bool file_read(u8_vec *contents, const char *path_format, ...);

/* The number that a /proc or /sys file starts with. */
PRINTF_LIKE(2, 3) bool file_read_number(i64 *number, const char *path_format, ...);

/* Maps the whole file, read-only. An empty file gives no bytes. */
bool file_map(int fd, struct bytes *bytes);
void file_unmap(struct bytes *bytes);

bool file_write_all(int fd, const void *data, size_t size);

static inline void cleanup_file_unmap(struct bytes *bytes)
{
    file_unmap(bytes);
}
