#include "collect/procfs.h"
#include "record/state.h"

/* Records about a thread can trail its end. One that comes later than this is about a new thread. */
#define AFTERLIFE_NS NS_PER_S

static struct process *process_row(struct recorder *recorder, const struct live_process *process)
{
    writer_touch(recorder->recording->writer, &recorder->profile->processes, process->row);
    return &recorder->profile->processes.items[process->row];
}

static struct thread *thread_row(struct recorder *recorder, u32 row)
{
    writer_touch(recorder->recording->writer, &recorder->profile->threads, row);
    return &recorder->profile->threads.items[row];
}

static struct live_process *living_process(struct recorder *recorder, u32 pid)
{
    struct live_process **process = map_find(&recorder->processes, pid);
    return process && (*process)->live_threads ? *process : NULL;
}

struct live_process *tasks_process(struct recorder *recorder, u32 row)
{
    struct live_process **process = map_find(&recorder->process_rows, row);
    return process ? *process : NULL;
}

struct live_thread *tasks_last_thread(struct recorder *recorder, u32 tid)
{
    struct live_thread **thread = map_find(&recorder->threads, tid);
    return thread ? *thread : NULL;
}

static struct live_process *add_process(struct recorder *recorder, u64 time, struct process row)
{
    row.start = recorder_time(recorder, time);
    row.run = recorder->run;
    struct live_process *process = NEW(struct live_process), **slot = map_at(&recorder->processes, row.pid);
    *process = (struct live_process){.earlier = *slot, .start = time, .pid = row.pid, .root_fd = -1};
    process->row = (u32)vec_push(&recorder->profile->processes, row);
    return *slot = *map_at(&recorder->process_rows, process->row) = process;
}

static struct live_thread *add_thread(struct recorder *recorder, struct live_process *process, u32 tid, u64 time,
                                      u32 name)
{
    struct live_thread *thread = NEW(struct live_thread), **slot = map_at(&recorder->threads, tid);
    *thread = (struct live_thread){.earlier = *slot, .process = process, .start = time, .tid = tid};
    thread->state = STATE_UNKNOWN;
    thread->state_since = thread->totals_written = thread->totals.time = time;
    thread->row = (u32)vec_push(&recorder->profile->threads, {recorder_time(recorder, time), 0, process->row,
                                                              tid < SOURCE_IDLE_TID ? tid : 0, name});
    thread->live_index = vec_push(&recorder->live_threads, thread);
    vec_push(&recorder->all_threads, thread);
    process->live_threads++;
    process->all_threads++;
    if (recorder->paused)
        vec_push(&recorder->profile->switches, {recorder_time(recorder, time), thread->row, .state = STATE_PAUSED});
    return *slot = thread;
}

static bool instruments_look_back(const struct record_options *options)
{
    return options->locks || options->calls || options->itt || options->kernel_locks;
}

void tasks_end(struct recorder *recorder, struct live_thread *thread, u64 time)
{
    thread->end = time = max_u64(time, thread->state_since);
    waits_end(recorder, thread, time);
    accounts_settle(recorder, thread, time);
    thread_clock_switch(&thread->clock, time, STATE_BLOCKED);
    vec_free(&thread->last_stack);
    /* An end of 0 would mean that it never ended. */
    u64 end = max_u64(recorder_time(recorder, time), 1);
    thread_row(recorder, thread->row)->end = end;

    struct live_thread *moved = recorder->live_threads.items[--recorder->live_threads.count];
    recorder->live_threads.items[moved->live_index = thread->live_index] = moved;
    struct live_process *process = thread->process;
    if (--process->live_threads)
        return;
    process_row(recorder, process)->end = end;
    if (!instruments_look_back(recorder->recording->options))
        space_release(TAKE(process->space));
}

static void end_process(struct recorder *recorder, const struct live_process *process, u64 time)
{
    for (size_t i = recorder->live_threads.count; process->live_threads && i-- > 0;)
        if (recorder->live_threads.items[i]->process == process)
            tasks_end(recorder, recorder->live_threads.items[i], time);
}

void tasks_expect_launch(struct recorder *recorder, u32 pid)
{
    const struct run *run = run_row(recorder);
    struct process row = {.pid = pid, .ppid = (u32)getpid(), .name = run->program, .command = run->command};
    struct live_process *process = add_process(recorder, recorder->origin, row);
    process->launched = process->before_exec = true;
    add_thread(recorder, process, pid, recorder->origin, row.name);
}

static struct live_process *begin_process(struct recorder *recorder, const struct raw_event *event, u32 name)
{
    const struct raw_task *task = &event->task;
    struct live_process *parent = task->parent_pid ? living_process(recorder, task->parent_pid) : NULL;
    struct process row = {.pid = event->pid, .ppid = task->parent_pid, .name = name, .flags = task->process_flags};
    row.parent = parent ? parent->row : 0;
    if (task->process_flags & PROCESS_IDLE)
        row.name = profile_string(recorder->profile, ROW_IDLE);
    bool forked = parent && !task->existing;
    if (forked) {
        const struct process *parent_row = &recorder->profile->processes.items[parent->row];
        row.name = task->name ? name : parent_row->name;
        row.command = parent_row->command;
        row.flags |= parent_row->flags & PROCESS_KERNEL;
    }
    struct live_process *process = add_process(recorder, event->time, row);
    if (forked) {
        process->space = space_share(parent->space);
        process->root_fd = parent->root_fd;
    } else {
        programs_find_root(recorder, process, event->tid);
    }
    process->launched = parent && parent->launched;
    return process;
}

void tasks_begin(struct recorder *recorder, const struct raw_event *event)
{
    const struct raw_task *task = &event->task;
    struct live_thread *same = tasks_last_thread(recorder, event->tid);
    if (same && !same->end) {
        if (task->existing)
            return;
        tasks_end(recorder, same, event->time);
    }
    struct live_process *process = living_process(recorder, event->pid);
    if (process && event->pid == event->tid && !task->existing) {
        end_process(recorder, process, event->time);
        process = NULL;
    }
    const struct live_thread *parent = tasks_last_thread(recorder, task->parent_tid);
    u32 name = task->name || !parent ? profile_string(recorder->profile, task->name ? task->name : ROW_UNKNOWN)
                                     : recorder->profile->threads.items[parent->row].name;
    if (!process)
        process = begin_process(recorder, event, name);
    struct live_thread *thread = add_thread(recorder, process, event->tid, event->time, name);
    thread->clock.needs_origin = task->existing;
}

/* Takes on a thread whose birth was not seen: it entered the cgroup, or the record was lost. */
static struct live_thread *adopt(struct recorder *recorder, const struct raw_event *cause)
{
    struct raw_event event = {RAW_TASK, cause->time, cause->pid, cause->tid, cause->cpu, .task.existing = true};
    struct task_status status;
    if (recorder->live && procfs_status(event.pid, event.tid, &status)) {
        event.task.name = status.name;
        event.task.parent_pid = status.parent_pid;
        event.task.process_flags = status.kernel_thread ? PROCESS_KERNEL : 0;
    }
    tasks_begin(recorder, &event);
    struct live_thread *thread = tasks_last_thread(recorder, event.tid);
    if (!thread->process->space && cause->kind != RAW_EXEC)
        programs_rescan(recorder, thread->process, event.time);
    return thread;
}

struct live_thread *tasks_thread(struct recorder *recorder, const struct raw_event *event)
{
    struct live_thread *thread = tasks_last_thread(recorder, event->tid);
    if (thread && !thread->end)
        return thread;
    bool is_ending = event->kind == RAW_EXIT || (event->kind == RAW_CLOCK && event->clock.final);
    if (is_ending || (thread && event->time < thread->end + AFTERLIFE_NS))
        return NULL;
    return adopt(recorder, event);
}

static void rename_process(struct recorder *recorder, struct live_thread *thread, u32 name)
{
    thread_row(recorder, thread->row)->name = name;
    process_row(recorder, thread->process)->name = name;
}

/* The thread goes on, with its clock and counts, under new rows. */
static struct live_thread *start_new_program(struct recorder *recorder, struct live_process *old, u64 time)
{
    struct live_thread *before = tasks_last_thread(recorder, old->pid);
    bool same_number = before && !before->end, same_thread = same_number && old->all_threads == 1;
    enum thread_state state = before && before->has_run ? STATE_RUNNING : STATE_UNKNOWN;
    end_process(recorder, old, time);
    struct process row = {.pid = old->pid, .parent = old->row, .flags = PROCESS_EXECED};
    row.ppid = recorder->profile->processes.items[old->row].ppid;
    struct live_process *process = add_process(recorder, time, row);
    process->launched = old->launched;
    process->root_fd = old->root_fd;
    struct live_thread *thread = add_thread(recorder, process, old->pid, time, 0);
    thread->clock.needs_origin = true;
    if (same_thread) {
        before->carried_on = true;
        thread->clock = before->clock;
    }
    if (same_number) {
        /* A source's totals go by tid, whichever thread called exec. */
        thread->counts = TAKE(before->counts);
        for (size_t i = 0; thread->counts && i < recorder->event_rows.count; i++)
            thread->counts[i] = (struct thread_count){.origin = thread->counts[i].origin + thread->counts[i].total};
    }
    thread->cpu = before ? before->cpu : 0;
    accounts_switch(recorder, thread, time, state);
    return thread;
}

void tasks_exec(struct recorder *recorder, const struct raw_event *event)
{
    struct live_process *process = living_process(recorder, event->pid);
    bool known = process;
    struct live_thread *thread = known ? tasks_last_thread(recorder, event->pid) : adopt(recorder, event);
    bool first = known && process->before_exec;
    if (known && !first)
        thread = start_new_program(recorder, process, event->time);
    process = thread->process;
    space_release(TAKE(process->space));
    process->before_exec = false;
    process->loading = true;
    rename_process(recorder, thread, profile_string(recorder->profile, event->exec.name));
    programs_find_root(recorder, process, event->pid);
    if (event->exec.arguments.size)
        programs_set_arguments(recorder, process, event->exec.arguments);
    else if (process->launched && !first && !recorder->recording->options->no_arguments)
        vec_push(&recorder->awaiting_arguments, process);
}

void tasks_rename(struct recorder *recorder, struct live_thread *thread, const char *name)
{
    if (thread->keeps_name)
        return;
    u32 text = profile_string(recorder->profile, name);
    if (thread->tid == thread->process->pid)
        rename_process(recorder, thread, text);
    else
        thread_row(recorder, thread->row)->name = text;
}

void tasks_forget_all(struct recorder *recorder)
{
    vec_each (thread, &recorder->all_threads) {
        vec_free(&(*thread)->last_stack);
        free((*thread)->counts);
        free(*thread);
    }
    map_each (slot, &recorder->process_rows) {
        space_release(slot->value->space);
        free(slot->value);
    }
    map_each (slot, &recorder->roots)
        cleanup_close(&slot->value);
    map_free(&recorder->roots);
    map_free(&recorder->processes);
    map_free(&recorder->process_rows);
    map_free(&recorder->threads);
    vec_free(&recorder->all_threads);
    vec_free(&recorder->live_threads);
    vec_free(&recorder->awaiting_arguments);
}

u32 recorder_process(struct recorder *recorder, u32 pid, u64 time)
{
    struct live_process **latest = map_find(&recorder->processes, pid), *process = latest ? *latest : NULL;
    while (process && process->earlier && process->start > time)
        process = process->earlier;
    return process ? process->row : 0;
}

u32 recorder_thread(struct recorder *recorder, u32 tid, u64 time)
{
    const struct live_thread *thread = tasks_last_thread(recorder, tid);
    while (thread && thread->earlier && thread->start > time)
        thread = thread->earlier;
    return thread ? thread->row : 0;
}

void recorder_name_thread(struct recorder *recorder, u32 row, const char *name)
{
    size_t at = vec_partition(&recorder->all_threads, thread, (*thread)->row < row);
    if (at == recorder->all_threads.count || recorder->all_threads.items[at]->row != row)
        return;
    recorder->all_threads.items[at]->keeps_name = true;
    u32 text = profile_string(recorder->profile, name);
    thread_row(recorder, row)->name = text;
}
