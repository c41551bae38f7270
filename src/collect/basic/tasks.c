#include <fcntl.h>

#include "base/clock.h"
#include "base/file.h"
#include "collect/basic/tracer.h"

/* Reading a process's mappings may take this small a part of the time: when they seem to have changed, and if not. */
enum {
    CHANGED_SCAN_RATIO = 40,
    ROUTINE_SCAN_RATIO = 300,
    SCAN_SAVINGS_NS = 500000000, /* Unused allowance is kept for this long, as changes come in bursts. */
};

struct task *task_find(struct tracer *tracer, u32 tid)
{
    struct task **task = map_find(&tracer->tasks, tid);
    return task ? *task : NULL;
}

struct task *task_add(struct tracer *tracer, u32 pid, u32 tid)
{
    struct traced_process **process = map_at(&tracer->processes, pid);
    if (!*process) {
        *process = NEW(struct traced_process);
        (*process)->pid = pid;
    }
    (*process)->thread_count++;
    struct task *task = NEW(struct task);
    *task = (struct task){.tid = tid, .process = *process, .traced = true, .clock_fd = -1};
    return *map_at(&tracer->tasks, tid) = task;
}

static void close_clock(struct tracer *tracer, struct task *task)
{
    tracer->spare_descriptors += task->clock_fd >= 0;
    cleanup_close(&task->clock_fd);
    task->clock_fd = -1;
}

static void release(struct tracer *tracer, struct task *task)
{
    if (--task->process->thread_count == 0) {
        map_remove(&tracer->processes, task->process->pid);
        vec_free(&task->process->maps);
        free(task->process);
    }
    close_clock(tracer, task);
    free(task);
}

void tasks_free(struct tracer *tracer)
{
    map_each (slot, &tracer->tasks)
        release(tracer, slot->value);
    map_free(&tracer->tasks);
    map_free(&tracer->processes);
}

void task_emit(struct tracer *tracer, const struct task *task, struct raw_event event)
{
    event.pid = task->process->pid;
    event.tid = task->tid;
    event.cpu = task->cpu;
    if (task->announced)
        raw_deliver(&tracer->sink, &event);
}

struct task *task_adopt(struct tracer *tracer, u32 tid, const struct task *creator)
{
    struct tracee_status status;
    if (!tracee_status(tid, &status) || status.tracer != (u32)gettid())
        return NULL;
    struct task *task = task_add(tracer, status.pid, tid);
    u32 parent = status.pid == tid ? status.parent_pid : status.pid;
    creator = creator ?: task_find(tracer, parent);
    task->announced = true;
    task->newborn = status.pid != tid;
    if (creator && !task->newborn)
        task->stack_top = creator->stack_top;
    struct raw_task born = {creator ? creator->process->pid : parent, creator ? creator->tid : parent, .name = NULL};
    task_emit(tracer, task, (struct raw_event){RAW_TASK, .task = born});
    return task;
}

/* The file stays open while descriptors last, since every tick reads it. */
bool task_read_clock(struct tracer *tracer, struct task *task, struct raw_clock *clock)
{
    char text[96];
    if (task->clock_fd < 0 && tracer->spare_descriptors) {
        (void)snprintf(text, sizeof text, "/proc/%u/task/%u/schedstat", task->process->pid, task->tid);
        task->clock_fd = open(text, O_RDONLY | O_CLOEXEC);
        tracer->spare_descriptors -= task->clock_fd >= 0;
    }
    if (task->clock_fd < 0)
        return procfs_clock(task->process->pid, task->tid, clock);
    ssize_t size = pread(task->clock_fd, text, sizeof text - 1, 0);
    if (size <= 0)
        return false;
    text[size] = '\0';
    char *at = text;
    clock->cpu_ns = strtoull(at, &at, 10);
    clock->runnable_ns = strtoull(at, &at, 10);
    clock->switches = strtoull(at, &at, 10);
    return true;
}

void task_report_clock(struct tracer *tracer, struct task *task, u64 now)
{
    task->reported_at = now;
    task->reported_cpu_ns = task->clock.cpu_ns;
    task_emit(tracer, task, (struct raw_event){RAW_CLOCK, .clock = task->clock});
}

bool task_read_status(struct tracer *tracer, struct task *task, struct task_status *status)
{
    if (!procfs_status(task->process->pid, task->tid, status))
        return false;
    task->cpu = status->cpu;
    if (strcmp(task->name, status->name) != 0) {
        memcpy(task->name, status->name, sizeof task->name);
        task_emit(tracer, task, (struct raw_event){RAW_NAME, .name = task->name});
    }
    return true;
}

static void forget(struct tracer *tracer, struct task *task)
{
    map_remove(&tracer->tasks, task->tid);
    release(tracer, task);
}

void task_end(struct tracer *tracer, struct task *task)
{
    struct task_status status;
    task_read_status(tracer, task, &status);
    task_read_clock(tracer, task, &task->clock);
    task->clock.final = true;
    task_report_clock(tracer, task, 0);
    task_emit(tracer, task, (struct raw_event){.kind = RAW_EXIT});
    forget(tracer, task);
}

struct task *task_exec(struct tracer *tracer, u32 pid, u32 old_tid)
{
    struct task *caller = task_find(tracer, old_tid), *leader = task_find(tracer, pid);
    struct raw_clock clock = {0};
    procfs_clock(pid, pid, &clock);
    /* If another thread called exec, the first one has vanished without a report. */
    if (leader && leader != caller) {
        task_report_clock(tracer, leader, 0);
        forget(tracer, leader);
    }
    if (caller) {
        task_emit(tracer, caller, (struct raw_event){RAW_CLOCK, .clock = clock});
        forget(tracer, caller);
    }
    struct task *task = task_add(tracer, pid, pid);
    struct task_status status;
    AUTO(vec_free) u8_vec arguments = {0};
    task_read_status(tracer, task, &status);
    file_read(&arguments, "/proc/%u/cmdline", pid);
    task->announced = true;
    task->clock = clock;
    struct raw_exec exec = {task->name, {arguments.items, arguments.count}, old_tid == pid ? 0 : old_tid};
    task_emit(tracer, task, (struct raw_event){RAW_EXEC, .exec = exec});
    return task;
}

static const struct known_map *find_map(const struct traced_process *process, u64 address)
{
    size_t at = vec_partition(&process->maps, map, map->end <= address);
    return at < process->maps.count && process->maps.items[at].start <= address ? &process->maps.items[at] : NULL;
}

bool process_knows_address(const struct traced_process *process, u64 address)
{
    return find_map(process, address);
}

struct scan {
    struct tracer *tracer;
    struct traced_process *process;
    __typeof__(((struct traced_process *)0)->maps) found;
};

static void see_map(void *context, const struct raw_event *event)
{
    struct scan *scan = context;
    const struct mapped_file *file = &event->map.file;
    const u64 parts[] = {file->start, file->end, file->device, file->inode, event->map.file_offset};
    struct known_map map = {file->start, file->end, map_hash(parts, sizeof parts)};
    const struct known_map *known = find_map(scan->process, map.start);
    vec_push(&scan->found, map);
    if (known && known->identity == map.identity)
        return;
    raw_deliver(&scan->tracer->sink, event);
    aside_check_library(scan->tracer, scan->process, file->path);
}

/* From its total size and that of its data: a figure that changes with nearly every mmap and mprotect. */
static u64 read_layout(u32 pid)
{
    AUTO(vec_free) u8_vec text = {0};
    u64 fields[6] = {0};
    char *at = file_read(&text, "/proc/%u/statm", pid) ? (char *)text.items : NULL;
    for (size_t index = 0; at && index < COUNT_OF(fields); index++)
        fields[index] = strtoull(at, &at, 10);
    return fields[0] << 32 ^ fields[5];
}

void process_scan_maps(struct tracer *tracer, struct traced_process *process, bool forced)
{
    u64 now = clock_now(), age = now - process->scanned_at;
    if (!forced && now < process->scan_allowed_at)
        return;
    u64 layout = read_layout(process->pid);
    if (!forced && layout == process->layout && age < process->scan_cost * ROUTINE_SCAN_RATIO)
        return;
    struct scan scan = {.tracer = tracer, .process = process};
    u64 cpu_before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    procfs_deliver_maps(process->pid, now, &(struct raw_sink){see_map, &scan});
    vec_free(&process->maps);
    process->maps = scan.found;
    process->layout = layout;
    process->scanned_at = now;
    process->scan_cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
    if (!forced)
        process->scan_allowed_at =
            max_u64(process->scan_allowed_at, excess(now, SCAN_SAVINGS_NS)) + process->scan_cost * CHANGED_SCAN_RATIO;
}
