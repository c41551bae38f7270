#include "record/agents.h"

#include <sys/mman.h>

#include "base/file.h"
#include "collect/procfs.h"
#include "record/agent_library.h"
#include "record/agent_listener.h"

enum {
    NOTE_LIMIT = 3
};

struct known_thread {
    u64 end; /* Or 0. */
    u32 row;
};

/* A process row, with or without a block. */
struct program {
    struct agent_process shared; /* First, so that a client's pointer leads back here. */
    MAP(u32, struct known_thread) threads;
    u32_vec exited;           /* Since the last drain. */
    MAP(u32, u32) outer_tids; /* By the ids in its own PID namespace. */
    u64 outer_tids_read;
    bool namespaced, execed;
    int error;
};

struct agents {
    struct recorder *recorder;
    const struct agent_client *client;
    void *context;
    char *library;
    struct agent_listener listener;
    agent_arrivals arrivals; /* Waiting until the recorder knows their process. */
    VEC(struct program *) programs;
    MAP(u32, struct program *) by_row, by_pid;
    u32 notes;
    bool paused;
};

struct error *agents_open(struct recorder *recorder, environment *variables, const struct agent_client *client,
                          struct bytes library, void *context, struct agents **agents)
{
    struct agents *self = NEW(struct agents);
    *self = (struct agents){.recorder = recorder, .client = client, .context = context};
    struct error *error = agent_listener_open(&self->listener, client->name, variables);
    if (error || (error = agent_library_store(client->name, library, &self->library))) {
        agents_close(self);
        return error;
    }
    if (client->preload)
        agent_library_preload(self->library, variables);
    *agents = self;
    return NULL;
}

int agents_fd(const struct agents *agents)
{
    return agents->listener.fd;
}

const char *agents_library(const struct agents *agents)
{
    return agents->library;
}

u64 agents_duration(const struct agents *agents, u64 ticks)
{
    double ns = (double)ticks * agents->listener.ns_per_tick + 0.5;
    return ns < 0x1p62 ? (u64)ns : UINT64_C(1) << 62;
}

u64 agents_ticks_in(const struct agents *agents, u64 ns)
{
    return (u64)((double)ns / agents->listener.ns_per_tick);
}

u64 agents_timestamp(const struct agents *agents, u64 ticks)
{
    struct tick_reading anchor = agents->listener.latest;
    return ticks < anchor.ticks ? excess(anchor.timestamp, agents_duration(agents, anchor.ticks - ticks))
                                : anchor.timestamp + agents_duration(agents, ticks - anchor.ticks);
}

static void end_program(struct agents *agents, struct program *program, u64 time)
{
    program->shared.end = time;
    map_remove(&agents->by_pid, program->shared.pid);
}

static void observe_thread(struct agents *agents, struct program *program, const struct raw_event *event)
{
    u32 row = recorder_process(agents->recorder, event->pid, event->time);
    if (program && program->shared.process != row) {
        end_program(agents, program, event->time);
        program = NULL;
    }
    if (!row || (!program && map_find(&agents->by_row, row)))
        return;
    if (!program) {
        program = NEW(struct program);
        program->shared = (struct agent_process){.pid = event->pid, .process = row, .start = event->time};
        program->execed = event->kind == RAW_EXEC;
        vec_push(&agents->programs, program);
        *map_at(&agents->by_row, row) = program;
        *map_at(&agents->by_pid, event->pid) = program;
    }
    *map_at(&program->threads, event->tid) =
        (struct known_thread){.row = recorder_thread(agents->recorder, event->tid, event->time)};
}

static void observe_exit(struct agents *agents, struct program *program, const struct raw_event *event)
{
    struct known_thread *thread = map_find(&program->threads, event->tid);
    if (!thread || thread->end)
        return;
    thread->end = event->time;
    vec_push(&program->exited, event->tid);
    if (program->exited.count >= program->threads.count)
        end_program(agents, program, event->time);
}

static void observe_map(struct agents *agents, const struct raw_event *event)
{
    if (!agents->client->row || strcmp(event->map.file.path, agents->library) != 0)
        return;
    u64 address;
    u32 process = recorder_process(agents->recorder, event->pid, event->time);
    struct binary *library = recorder_binary(agents->recorder, process, event->time, event->map.file.start, &address);
    if (library)
        recorder_fold(agents->recorder, library, agents->client->row);
}

void agents_observe(struct agents *agents, const struct raw_event *event)
{
    struct program **current = map_find(&agents->by_pid, event->pid);
    if (event->kind == RAW_TASK || event->kind == RAW_EXEC)
        observe_thread(agents, current ? *current : NULL, event);
    else if (event->kind == RAW_EXIT && current)
        observe_exit(agents, *current, event);
    else if (event->kind == RAW_MAP)
        observe_map(agents, event);
}

/* The last id on the NSpid line of a thread's status is the one that it knows itself by. */
static void read_outer_tids(struct program *program)
{
    AUTO(vec_free) u32_vec tids = {0};
    AUTO(vec_free) u8_vec status = {0};
    procfs_threads(program->shared.pid, &tids);
    vec_each (tid, &tids) {
        if (!file_read(&status, "/proc/%u/task/%u/status", program->shared.pid, *tid))
            continue;
        char *line = strstr((char *)status.items, "\nNSpid:");
        if (!line)
            continue;
        *strchrnul(line + 1, '\n') = '\0';
        const char *last = strrchr(line, '\t');
        if (last)
            *map_at(&program->outer_tids, (u32)strtoul(last, NULL, 10)) = *tid;
    }
}

static u32 outer_tid(const struct agents *agents, struct program *program, u32 tid)
{
    if (!program->namespaced || !tid)
        return tid;
    u64 now = agents->listener.latest.timestamp;
    if (!map_find(&program->outer_tids, tid) && !program->shared.end && program->outer_tids_read != now) {
        program->outer_tids_read = now;
        read_outer_tids(program);
    }
    const u32 *outer = map_find(&program->outer_tids, tid);
    return outer ? *outer : 0;
}

static const struct known_thread *find_thread(const struct agents *agents, struct program *program, u32 tid)
{
    return map_find(&program->threads, outer_tid(agents, program, tid));
}

u32 agents_thread(struct agents *agents, struct agent_process *process, u32 tid, u64 time)
{
    struct program *program = (struct program *)process;
    const struct known_thread *thread = find_thread(agents, program, tid);
    if (thread)
        return thread->row;
    u32 outer = outer_tid(agents, program, tid), row = outer ? recorder_thread(agents->recorder, outer, time) : 0;
    return recorder_recording(agents->recorder)->profile->threads.items[row].process == process->process ? row : 0;
}

u32 agents_area_thread(struct agents *agents, struct agent_process *process, u32 index)
{
    u32 owner = SHARED_READ(process->header->owners[index]);
    const struct known_thread *thread = find_thread(agents, (struct program *)process, owner);
    return thread ? thread->row : 0;
}

u32 agents_thread_count(const struct agents *agents, const struct agent_process *process)
{
    return (u32)min_u64(SHARED_READ(process->header->threads_used), agents->client->layout->thread_count);
}

struct agent_process *agents_find(struct agents *agents, u32 process)
{
    struct program **program = map_find(&agents->by_row, process);
    return program && (*program)->shared.header ? &(*program)->shared : NULL;
}

void agents_each(struct agents *agents, void (*visit)(void *context, struct agent_process *process))
{
    vec_each (program, &agents->programs)
        if ((*program)->shared.header)
            visit(agents->context, &(*program)->shared);
}

static void unmap_block(const struct agents *agents, struct agent_header *header)
{
    if (!header)
        return;
    SHARED_WRITE(header->recording, false);
    munmap(header, agent_block_size(agents->client->layout));
}

static void attach(struct agents *agents, const struct agent_arrival *arrival, u64 time)
{
    struct program **found = map_find(&agents->by_row, recorder_process(agents->recorder, arrival->pid, time));
    if (!found || (*found)->shared.header) {
        unmap_block(agents, arrival->header);
        return;
    }
    struct program *program = *found;
    program->error = arrival->greeting.error;
    program->shared.header = arrival->header;
    program->shared.address = arrival->greeting.address;
    program->shared.start = time;
    program->namespaced = arrival->greeting.pid != arrival->pid;
    if (program->namespaced)
        *map_at(&program->outer_tids, arrival->greeting.pid) = arrival->pid;
    if (arrival->header && agents->client->attach)
        agents->client->attach(agents->context, &program->shared);
}

static void attach_arrivals(struct agents *agents, u64 known)
{
    agent_listener_receive(&agents->listener, agent_block_size(agents->client->layout), &agents->arrivals);
    size_t kept = 0;
    vec_each (arrival, &agents->arrivals) {
        if (arrival->header && agents->paused)
            SHARED_WRITE(arrival->header->recording, false);
        u64 time = agents_timestamp(agents, arrival->greeting.ticks);
        if (time <= known)
            attach(agents, arrival, time);
        else
            agents->arrivals.items[kept++] = *arrival;
    }
    agents->arrivals.count = kept;
}

/* Takes back the areas of threads that have exited or, if the program has ended, every area. */
static void end_threads(struct agents *agents, struct program *program)
{
    struct agent_process *process = &program->shared;
    u32 *owners = process->header->owners;
    for (u32 index = 0, count = agents_thread_count(agents, process); index < count; index++) {
        u32 owner = SHARED_READ(owners[index]);
        const struct known_thread *known = find_thread(agents, program, owner);
        struct known_thread thread = known ? *known : (struct known_thread){0};
        if (!owner || !(thread.end || process->end))
            continue;
        /* A thread that outlives the recording keeps its area. */
        bool reclaimed = thread.end && SHARED_REPLACE(owners[index], owner, AGENT_OWNER_RECORDER);
        if ((reclaimed || process->end) && agents->client->thread_ended)
            agents->client->thread_ended(agents->context, process, index, thread.row,
                                         thread.end ? thread.end : process->end);
        if (reclaimed)
            SHARED_WRITE(owners[index], 0);
    }
}

static void forget_exited(struct program *program)
{
    vec_each (tid, &program->exited) {
        const struct known_thread *thread = map_find(&program->threads, *tid);
        if (thread && thread->end)
            map_remove(&program->threads, *tid);
    }
    program->exited.count = 0;
}

static void note_gaps(struct agents *agents, const struct program *program)
{
    const struct agent_header *header = program->shared.header;
    u32 refused = header ? SHARED_READ(header->threads_refused) : 0;
    const char *option = agents->client->option;
    if (!option || !(header ? refused : program->execed || program->error))
        return;
    AUTO(free) char *tally = text_format("%s.untraced", agents->client->name);
    recorder_tally(agents->recorder, tally, 1);
    if (agents->notes >= NOTE_LIMIT)
        return;

    struct profile *profile = recorder_recording(agents->recorder)->profile;
    const char *name = profile_text(profile, profile->processes.items[program->shared.process].name);
    u32 run = recorder_run(agents->recorder);
    size_t notes_before = profile->notes.count;
    if (header)
        profile_note(profile, run, NOTE_WARNING, "%s could not trace %u threads of %s: the limit is %u at a time.",
                     option, refused, name, agents->client->layout->thread_count);
    else if (program->error)
        profile_note(profile, run, NOTE_WARNING,
                     "%s could not trace %s: there was no room for %zu MB of shared memory (%s). Check ulimit -f, -v "
                     "and -n.",
                     option, name, agent_block_size(agents->client->layout) >> 20, strerror(program->error));
    else
        profile_note(profile, run, NOTE_WARNING,
                     "%s could not trace %s: it is statically linked or setuid, or it was started without LD_PRELOAD "
                     "or in another network namespace.",
                     option, name);
    agents->notes += profile->notes.count > notes_before;
}

static void free_program(struct agents *agents, struct program *program)
{
    unmap_block(agents, program->shared.header);
    map_remove(&agents->by_row, program->shared.process);
    map_free(&program->threads);
    map_free(&program->outer_tids);
    vec_free(&program->exited);
    free(program);
}

static void read_program(struct agents *agents, struct program *program, u64 known)
{
    const struct agent_client *client = agents->client;
    if (client->read)
        client->read(agents->context, &program->shared, known);
    if (program->exited.count || program->shared.end)
        end_threads(agents, program);
    if (program->shared.end && client->detach)
        client->detach(agents->context, &program->shared);
}

void agents_drain(struct agents *agents, u64 known)
{
    vec_each (program, &agents->programs)
        known = max_u64(known, (*program)->shared.end);
    attach_arrivals(agents, known);
    size_t kept = 0;
    vec_each (item, &agents->programs) {
        struct program *program = *item;
        if (program->shared.header)
            read_program(agents, program, known);
        forget_exited(program);
        if (program->shared.end) {
            note_gaps(agents, program);
            free_program(agents, program);
        } else {
            agents->programs.items[kept++] = program;
        }
    }
    agents->programs.count = kept;
}

void agents_pause(struct agents *agents, bool paused)
{
    agents->paused = paused;
    vec_each (arrival, &agents->arrivals)
        if (arrival->header)
            SHARED_WRITE(arrival->header->recording, !paused);
    vec_each (program, &agents->programs)
        if ((*program)->shared.header)
            SHARED_WRITE((*program)->shared.header->recording, !paused);
}

void agents_finish(struct agents *agents)
{
    agents_pause(agents, true);
    u64 now = clock_now();
    attach_arrivals(agents, now);
    vec_each (program, &agents->programs)
        if (!(*program)->shared.end)
            end_program(agents, *program, now);
    agents_drain(agents, now);
}

void agents_close(struct agents *agents)
{
    vec_each (program, &agents->programs)
        free_program(agents, *program);
    vec_each (arrival, &agents->arrivals)
        unmap_block(agents, arrival->header);
    vec_free(&agents->programs);
    vec_free(&agents->arrivals);
    map_free(&agents->by_row);
    map_free(&agents->by_pid);
    agent_listener_close(&agents->listener);
    free(agents->library);
    free(agents);
}
