/* What /proc says about tasks. A task may end at any moment, which makes these return false or nothing. */
#pragma once

#include "collect/raw.h"

/* Each replaces the contents of its vector. */
void procfs_processes(u32_vec *pids);
void procfs_threads(u32 pid, u32_vec *tids);

/* Adds the descendants of these processes that are not already among them, short of spent and its own. */
void procfs_add_descendants(u32_vec *pids);

/* Whether /proc numbers tasks as spent does. It may be absent, or belong to another PID namespace. */
bool procfs_is_ours(void);

struct task_status {
    char name[64];
    char state; /* 'R', 'S', 'D', ... */
    u32 parent_pid, cpu;
    bool kernel_thread;
};

bool procfs_status(u32 pid, u32 tid, struct task_status *status);
bool procfs_clock(u32 pid, u32 tid, struct raw_clock *clock);
enum thread_state procfs_state(const struct task_status *status);
bool procfs_has_ended(const struct task_status *status);

/* Whether any of its threads is. */
bool procfs_is_alive(u32 pid);

bool procfs_deliver_clock(u32 pid, u32 tid, u64 time, const struct raw_sink *sink);

/* Delivers a thread that is already running, with its clock and state. */
bool procfs_deliver_thread(u32 pid, u32 tid, u64 time, const struct raw_sink *sink);

/* Delivers a RAW_MAP for each executable mapping. */
bool procfs_deliver_maps(u32 pid, u64 time, const struct raw_sink *sink);

/* Delivers a process that is already running: each thread, and the mappings. */
bool procfs_deliver_process(u32 pid, u64 time, const struct raw_sink *sink);
