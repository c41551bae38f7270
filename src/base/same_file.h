/* For a command that must not write over what it reads. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

/* Whether both paths lead to one file. */
static inline bool file_is_same(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}
