/* What another process's file descriptor refers to. */
#pragma once

#include "profile/profile.h"

struct descriptor {
    u32 pid, tid; /* A thread that is alive, which the first may not be. */
    int fd;
    u32 mode; /* As in stat. */
    u64 inode;
};

/* Fills in the mode and inode. */
bool descriptor_identify(struct descriptor *descriptor);

/* A path, "pipe:[INODE]" or "tcp ADDRESS:PORT", for the caller to free. NULL if it now refers to something else. */
char *descriptor_name(const struct descriptor *descriptor);

/* The best name for one that has been closed. `last_part`, of its path, may be NULL. */
char *descriptor_guess_name(const struct descriptor *descriptor, const char *last_part);

/* What blocking on it means. `name` may be NULL. */
enum wait_reason descriptor_reason(const struct descriptor *descriptor, const char *name);
