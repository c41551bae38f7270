/*
 * Finds and follows one process's perf map and jitdump. The process chooses what lies at those paths, and spent may be
 * root, so a perf map must be a plain file of the process's own user, and a jitdump the very file that it mapped.
 */
#pragma once

#include "symbols/binary.h"
#include "symbols/jit_code.h"

struct jit_files {
    struct jit_code map, dump;
    char *refusal; /* Why the perf map was passed over, or NULL. */

    u32 pid, own_pid; /* The first is 0 for an imported run; the second is as the process sees it. */
    u32 users[2];     /* Its user when it was first seen, and when last. */
    u64 started_unix_ns;
    int tmp_fd, map_fd, dump_fd;
    u64 map_offset;
    u8_vec map_tail; /* The last bytes that were read, which show whether the file has been written anew. */
};

/* Learns the process's user and namespaces while it is still there, and otherwise takes them to be ours. */
void jit_files_open(struct jit_files *files, u32 pid);

/* For a process of an imported run, which has long gone: its perf map must be this user's, and of any age. */
void jit_files_open_imported(struct jit_files *files, u32 pid);

/* If the mapping is of a jitdump, starts to follow it. */
void jit_files_observe(struct jit_files *files, const struct mapped_file *file);
bool jit_is_dump_path(const char *path);

/* Each reads what has been written since the last time. */
void jit_files_read_map(struct jit_files *files);
void jit_files_read_dump(struct jit_files *files);

/* Replaces `bytes` with a function's machine code from the jitdump. */
bool jit_files_read_code(const struct jit_files *files, const struct jit_function *function, u8_vec *bytes);

/* Gives up the descriptors. What was read stays. */
void jit_files_close(struct jit_files *files);
void jit_files_free(struct jit_files *files);
