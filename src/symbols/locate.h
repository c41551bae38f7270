/* Opens the file that a process mapped, and paths as that process sees them. Only regular files are ever opened. */
#pragma once

#include "symbols/binary.h"

/* Opens a path without leaving the directory `root_fd`, whatever links it holds; -1 stands for our own root. */
int locate_in_root(int root_fd, const char *path);

/* Likewise, but gives an O_PATH descriptor of whatever is there. */
int locate_handle(int root_fd, const char *path);

/* Whether the open file has the inode that the kernel reported, or no inode was reported. */
bool locate_has_inode(int fd, const struct mapped_file *file);

/*
 * Opens each place where the mapped file may be, from `*attempt` on, until one exists. Start with 0. Returns -1, with
 * the most telling errno, when there are no more. The caller checks that it is the right file.
 */
int locate_next(const struct mapped_file *file, const char *sysroot, int *attempt);
