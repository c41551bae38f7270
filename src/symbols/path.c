#include "symbols/path.h"

#include <string.h>

#include "base/memory.h"

char *path_resolve(const char *directory, const char *path)
{
    char *whole = *path == '/' || !directory || !*directory ? text_copy(path) : text_format("%s/%s", directory, path);
    /* The result is never longer, so it is built in place. What lies before `fixed` cannot be stepped out of. */
    char *start = whole + (*whole == '/'), *fixed = start, *out = start;
    for (const char *part = start, *end; *part; part = end + (*end == '/')) {
        end = strchrnul(part, '/');
        size_t length = (size_t)(end - part);
        bool up = length == 2 && part[0] == '.' && part[1] == '.';
        if (!length || (length == 1 && *part == '.') || (up && out == start && start > whole))
            continue;
        if (up && out > fixed) {
            out = memrchr(fixed, '/', (size_t)(out - fixed)) ?: fixed;
            continue;
        }
        if (out > start)
            *out++ = '/';
        out = (char *)memmove(out, part, length) + length;
        if (up)
            fixed = out;
    }
    *out = '\0';
    return whole;
}
