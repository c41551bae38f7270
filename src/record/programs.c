#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "collect/procfs.h"
#include "record/command_line.h"
#include "record/state.h"

#define RESCAN_INTERVAL_NS (100 * NS_PER_MS)

enum {
    KERNEL_NAME_LENGTH = 15
};

void programs_set_arguments(struct recorder *recorder, struct live_process *process, struct bytes arguments)
{
    struct process *row = &recorder->profile->processes.items[process->row];
    /* The first program's is already known, and in full. */
    if (recorder->recording->options->no_arguments || !process->launched || !(row->flags & PROCESS_EXECED))
        return;
    AUTO(free) char *line = command_line_from_bytes(arguments);
    row->command = profile_string(recorder->profile, line);
    writer_touch(recorder->recording->writer, &recorder->profile->processes, process->row);
}

/* Returns whether there is no use in asking again. */
static bool find_arguments(struct recorder *recorder, struct live_process *process)
{
    const struct process *row = &recorder->profile->processes.items[process->row];
    AUTO(vec_free) u8_vec words = {0};
    struct task_status status;
    if (row->command || !process->live_threads || !file_read(&words, "/proc/%u/cmdline", process->pid) ||
        !procfs_status(process->pid, process->pid, &status))
        return true;
    /* It may be in the middle of this exec, or already past the next. */
    if (!words.count || strncmp(status.name, profile_text(recorder->profile, row->name), KERNEL_NAME_LENGTH) != 0)
        return false;
    programs_set_arguments(recorder, process, (struct bytes){words.items, words.count});
    return true;
}

void programs_find_arguments(struct recorder *recorder)
{
    size_t kept = 0;
    vec_each (process, &recorder->awaiting_arguments)
        if (!find_arguments(recorder, *process))
            recorder->awaiting_arguments.items[kept++] = *process;
    recorder->awaiting_arguments.count = kept;
}

static bool identify_root(const char *path, struct root_key *key)
{
    struct statx status = {0};
    if (statx(AT_FDCWD, path, 0, STATX_INO | STATX_MNT_ID, &status) < 0)
        return false;
    *key = (struct root_key){status.stx_mnt_id, status.stx_ino};
    return true;
}

void programs_find_root(struct recorder *recorder, struct live_process *process, u32 tid)
{
    AUTO(free) char *path = text_format("/proc/%u/root", tid);
    struct root_key key, own;
    if (!recorder->live || !identify_root(path, &key))
        return;
    if (!recorder->roots.count && identify_root("/", &own))
        *map_at(&recorder->roots, own) = -1;
    if (!map_find(&recorder->roots, key))
        *map_at(&recorder->roots, key) = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    process->root_fd = *map_find(&recorder->roots, key);
}

/* The kernel cuts a program's name short. Its first mapping is its file, which has the rest. */
static void complete_name(struct recorder *recorder, struct live_thread *thread, const char *path)
{
    const char *name = profile_text(recorder->profile, recorder->profile->threads.items[thread->row].name);
    if (strlen(name) == KERNEL_NAME_LENGTH && strncmp(name, basename(path), KERNEL_NAME_LENGTH) == 0)
        tasks_rename(recorder, thread, basename(path));
}

void programs_map(struct recorder *recorder, const struct raw_event *event)
{
    struct live_process *process = tasks_process(recorder, recorder_process(recorder, event->pid, UINT64_MAX));
    struct live_thread *thread = process && process->live_threads ? NULL : tasks_thread(recorder, event);
    if (thread)
        process = thread->process;
    if (!process || !process->live_threads || process->before_exec)
        return;
    struct mapped_file file = event->map.file;
    struct mapping mapping = {{.start = file.start, .end = file.end}, .since = event->time};
    if (file.path[0] == '/' || strcmp(file.path, "[vdso]") == 0) {
        file.pid = recorder->live ? event->pid : 0;
        file.root_fd = process->root_fd;
        file.time = event->time;
        mapping.binary = binaries_open(recorder->recording->binaries, &file);
        mapping.region.bias = binary_bias(mapping.binary, file.start, event->map.file_offset);
    }
    struct live_thread *leader = process->space ? NULL : tasks_last_thread(recorder, process->pid);
    if (leader && leader->process == process)
        complete_name(recorder, leader, file.path);
    if (!space_map(&process->space, mapping))
        return;
    process->map_version++;
    CALL_INSTRUMENTS(recorder, observe, event);
}

void programs_rescan(struct recorder *recorder, struct live_process *process, u64 time)
{
    if (!recorder->live || !process->pid || !process->live_threads || time < process->rescanned + RESCAN_INTERVAL_NS)
        return;
    process->rescanned = time;
    struct raw_sink sink = recorder_sink(recorder);
    procfs_deliver_maps(process->pid, time, &sink);
}
