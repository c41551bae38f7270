/* Paths in debug info, which name files on the machine that did the build. */
#pragma once

/* Puts `directory`, which may be NULL, before a relative path, and takes out "." and "..". The caller frees it. */
char *path_resolve(const char *directory, const char *path);
