#include "collect/procfs.h"

#include <dirent.h>
#include <sys/sysmacros.h>

#include "base/file.h"

enum {
    PF_KTHREAD = 0x200000
};

DEFINE_CLEANUP(DIR, closedir)

static void list_numbers(const char *path, u32_vec *numbers)
{
    numbers->count = 0;
    AUTO(closedir) DIR *folder = opendir(path);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        u32 number = (u32)strtoul(entry->d_name, NULL, 10);
        if (number)
            vec_push(numbers, number);
    }
}

void procfs_processes(u32_vec *pids)
{
    list_numbers("/proc", pids);
}

void procfs_threads(u32 pid, u32_vec *tids)
{
    AUTO(free) char *path = text_format("/proc/%u/task", pid);
    list_numbers(path, tids);
}

void procfs_add_descendants(u32_vec *pids)
{
    AUTO(vec_free) u32_vec all = {0};
    AUTO(vec_free) u32_vec parents = {0};
    MAP(u32, bool) listed = {0};
    *map_at(&listed, (u32)getpid()) = true;
    vec_each (pid, pids)
        *map_at(&listed, *pid) = true;
    procfs_processes(&all);
    vec_each (pid, &all) {
        struct task_status status;
        vec_push(&parents, !map_find(&listed, *pid) && procfs_status(*pid, *pid, &status) ? status.parent_pid : 0);
    }
    map_free(&listed);
    for (size_t next = 0; next < pids->count; next++)
        for (size_t i = 0; i < all.count; i++)
            if (parents.items[i] == pids->items[next])
                vec_push(pids, all.items[i]);
}

bool procfs_is_ours(void)
{
    char number[16] = "";
    return readlink("/proc/self", number, sizeof number - 1) > 0 && strtol(number, NULL, 10) == getpid();
}

bool procfs_status(u32 pid, u32 tid, struct task_status *status)
{
    AUTO(vec_free) u8_vec text = {0};
    if (!file_read(&text, "/proc/%u/task/%u/stat", pid, tid))
        return false;
    /* The name may hold anything, brackets included. */
    char *name = strchr((char *)text.items, '(');
    char *rest = strrchr((char *)text.items, ')');
    if (!name || !rest || strlen(rest) < 3)
        return false;
    *status = (struct task_status){.state = rest[2]};
    (void)snprintf(status->name, sizeof status->name, "%.*s", (int)(rest - name - 1), name + 1);

    enum {
        PARENT = 4,
        FLAGS = 9,
        PROCESSOR = 39
    }; /* As numbered in proc(5). */
    u64 fields[PROCESSOR + 1];
    rest += 3;
    for (int field = PARENT; field <= PROCESSOR; field++)
        fields[field] = strtoull(rest, &rest, 10);
    status->parent_pid = (u32)fields[PARENT];
    status->kernel_thread = fields[FLAGS] & PF_KTHREAD;
    status->cpu = (u32)fields[PROCESSOR];
    return true;
}

enum thread_state procfs_state(const struct task_status *status)
{
    /* 'R' covers both running and waiting to run. */
    return status->state == 'R' ? STATE_UNKNOWN : STATE_BLOCKED;
}

bool procfs_has_ended(const struct task_status *status)
{
    return status->state == 'Z' || status->state == 'X';
}

bool procfs_is_alive(u32 pid)
{
    AUTO(vec_free) u32_vec tids = {0};
    procfs_threads(pid, &tids);
    struct task_status status;
    vec_each (tid, &tids)
        if (procfs_status(pid, *tid, &status) && !procfs_has_ended(&status))
            return true;
    return false;
}

bool procfs_clock(u32 pid, u32 tid, struct raw_clock *clock)
{
    AUTO(vec_free) u8_vec text = {0};
    if (!file_read(&text, "/proc/%u/task/%u/schedstat", pid, tid) || !text.count)
        return false;
    char *at = (char *)text.items;
    *clock = (struct raw_clock){.cpu_ns = strtoull(at, &at, 10)};
    clock->runnable_ns = strtoull(at, &at, 10);
    clock->switches = strtoull(at, &at, 10);
    return true;
}

bool procfs_deliver_clock(u32 pid, u32 tid, u64 time, const struct raw_sink *sink)
{
    struct raw_event event = {.kind = RAW_CLOCK, .time = time, .pid = pid, .tid = tid};
    if (!procfs_clock(pid, tid, &event.clock))
        return false;
    raw_deliver(sink, &event);
    return true;
}

/* "START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH". False unless it is executable. */
static bool parse_map_line(char *line, struct raw_map *map)
{
    *map = (struct raw_map){.file.start = strtoull(line, &line, 16)};
    map->file.end = strtoull(line + 1, &line, 16);
    if (strlen(line) < sizeof " r-xp" || line[3] != 'x')
        return false;
    map->file_offset = strtoull(line + sizeof " r-xp", &line, 16);
    u32 major_number = (u32)strtoul(line, &line, 16);
    map->file.device = makedev(major_number, (u32)strtoul(line + 1, &line, 16));
    map->file.inode = strtoull(line, &line, 10);
    map->file.path = line + strspn(line, " ");
    return strcmp(map->file.path, "[vsyscall]") != 0;
}

bool procfs_deliver_maps(u32 pid, u64 time, const struct raw_sink *sink)
{
    AUTO(vec_free) u8_vec text = {0};
    if (!file_read(&text, "/proc/%u/maps", pid))
        return false;
    if (!text.count) {
        /* The first thread may have ended before the others. */
        AUTO(vec_free) u32_vec tids = {0};
        procfs_threads(pid, &tids);
        if (tids.count < 2 || !file_read(&text, "/proc/%u/maps", *vec_last(&tids)))
            return false;
    }
    struct raw_event event = {.kind = RAW_MAP, .time = time, .pid = pid, .tid = pid};
    char *rest = (char *)text.items;
    for (char *line; (line = strsep(&rest, "\n")) && *line;)
        if (parse_map_line(line, &event.map))
            raw_deliver(sink, &event);
    return true;
}

bool procfs_deliver_thread(u32 pid, u32 tid, u64 time, const struct raw_sink *sink)
{
    struct task_status status;
    if (!procfs_status(pid, tid, &status) || procfs_has_ended(&status))
        return false;
    struct raw_event event = {.kind = RAW_TASK, .time = time, .pid = pid, .tid = tid, .cpu = status.cpu};
    event.task = (struct raw_task){
        .parent_pid = status.parent_pid,
        .name = status.name,
        .existing = true,
        .process_flags = status.kernel_thread ? PROCESS_KERNEL : 0,
    };
    raw_deliver(sink, &event);
    procfs_deliver_clock(pid, tid, time, sink);
    event.kind = RAW_SWITCH;
    event.state = procfs_state(&status);
    raw_deliver(sink, &event);
    return true;
}

bool procfs_deliver_process(u32 pid, u64 time, const struct raw_sink *sink)
{
    AUTO(vec_free) u32_vec tids = {0};
    procfs_threads(pid, &tids);
    bool alive = false;
    vec_each (tid, &tids)
        alive |= procfs_deliver_thread(pid, *tid, time, sink);
    if (alive)
        procfs_deliver_maps(pid, time, sink);
    return alive;
}
