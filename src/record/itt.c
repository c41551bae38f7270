/* --itt: offers programs an ITT collector, and turns what they tell it into markers, thread names and pauses. */
#include <dirent.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "agent/itt/protocol.h"
#include "base/embedded.h"
#include "base/registry.h"
#include "record/agent_channel.h"
#include "record/agents.h"
#include "symbols/demangle.h"

enum {
    OPEN_LIMIT = 1 << 16 /* Of a thread's nested tasks, and of a process's other intervals. */
};

#define UNNAMED "[unnamed]"

struct interval {
    u64 start;
    u64 function; /* The runtime address of a task that is named for one, or 0. */
    u32 thread, name, domain;
    enum itt_event_kind kind;
};

struct interval_key {
    u64 id;
    u32 domain, is_frame;
};

typedef VEC(struct interval) interval_vec;

struct itt_process {
    u64 tail;
    MAP(u32, u32) names;          /* Text, by offset. */
    MAP(u64, u32) function_names; /* Text, by runtime address. */
    MAP(u32, interval_vec) tasks; /* By thread, the innermost last. */
    MAP(struct interval_key, struct interval) others;
};

struct itt {
    struct recorder *recorder;
    struct profile *profile;
    struct agents *agents;
    struct agent_channel *channel;
    char *jit_folder;
    u64 last_pause, dropped;
};

/* Names */

static u32 shared_name(struct itt *itt, struct agent_process *process, u32 offset)
{
    if (!offset || offset >= ITT_NAMES_SIZE)
        return profile_string(itt->profile, UNNAMED);
    u32 *name = map_at(&((struct itt_process *)process->state)->names, offset);
    if (!*name) {
        const char *text = ((struct shared_itt *)agent_process_area(process->header))->names + offset;
        char copy[ITT_NAME_LIMIT] = {0};
        memcpy(copy, text, strnlen(text, min_u64(ITT_NAMES_SIZE - offset, sizeof copy - 1)));
        *name = profile_string(itt->profile, *copy ? copy : UNNAMED);
    }
    return *name;
}

struct symbol_search {
    u64 address;
    const char *name;
};

static void match_symbol(void *context, u64 address, UNUSED u64 size, const char *name)
{
    struct symbol_search *search = context;
    if (address == search->address && !search->name)
        search->name = name;
}

static u32 function_task_name(struct itt *itt, struct agent_process *process, u64 time, u64 function)
{
    u32 *name = map_at(&((struct itt_process *)process->state)->function_names, function);
    if (*name)
        return *name;
    struct symbol_search search = {0};
    struct binary *binary = recorder_binary(itt->recorder, process->process, time, function, &search.address);
    if (!binary)
        return profile_string(itt->profile, UNNAMED);
    binary_each_function(binary, match_symbol, &search);
    AUTO(free)
    char *text = search.name ? demangle(search.name)
                             : text_format("%s+0x%" PRIx64, basename(binary_identity(binary)->path), search.address);
    return *name = profile_string(itt->profile, text);
}

/* Intervals */

static void add_marker(struct itt *itt, const struct interval *interval, u64 end, enum marker_kind kind)
{
    u64 start = recorder_time(itt->recorder, interval->start);
    vec_push(&itt->profile->markers, {start, excess(recorder_time(itt->recorder, end), start),
                                      recorder_run(itt->recorder), interval->thread, interval->name, kind});
}

static void end_interval(struct itt *itt, const struct interval *interval, u64 end)
{
    add_marker(itt, interval, end, interval->kind == ITT_FRAME_BEGIN ? MARKER_FRAME : MARKER_TASK);
}

/* A task lasts as long as its thread, and an event that was never ended is a moment. */
static void abandon_interval(struct itt *itt, const struct interval *interval, u64 end)
{
    const struct thread *thread = &itt->profile->threads.items[interval->thread];
    u64 start = recorder_time(itt->recorder, interval->start);
    if (interval->kind == ITT_EVENT_BEGIN)
        add_marker(itt, interval, interval->start, MARKER_USER);
    else if (interval->kind == ITT_TASK_BEGIN && thread->end > start)
        end_interval(itt, interval, min_u64(end, interval->start + (thread->end - start)));
    else
        end_interval(itt, interval, end);
}

/* This waits for the task's end, as the `basic` source learns of mappings late. */
static const struct interval *name_task(struct itt *itt, struct agent_process *process, struct interval *task)
{
    if (task->function)
        task->name = function_task_name(itt, process, task->start, task->function);
    return task;
}

static void end_task(struct itt *itt, struct agent_process *process, interval_vec *tasks, const struct itt_event *event)
{
    size_t at = tasks->count;
    while (at && tasks->items[at - 1].domain != event->domain)
        at--;
    if (!at)
        return;
    end_interval(itt, name_task(itt, process, &tasks->items[at - 1]), event->time);
    memmove(&tasks->items[at - 1], &tasks->items[at], (tasks->count - at) * sizeof *tasks->items);
    tasks->count--;
}

static void apply_task(struct itt *itt, struct agent_process *process, const struct itt_event *event, u32 thread)
{
    interval_vec *tasks = map_at(&((struct itt_process *)process->state)->tasks, thread);
    if (event->kind == ITT_TASK_END) {
        end_task(itt, process, tasks, event);
    } else if (tasks->count < OPEN_LIMIT) {
        u32 name = shared_name(itt, process, event->name);
        vec_push(tasks, {event->time, event->id, thread, name, event->domain, ITT_TASK_BEGIN});
    } else {
        itt->dropped++;
    }
}

static void apply_other(struct itt *itt, struct agent_process *process, const struct itt_event *event, u32 thread)
{
    struct itt_process *state = process->state;
    bool is_frame = event->kind == ITT_FRAME_BEGIN || event->kind == ITT_FRAME_END;
    bool ends = event->kind == ITT_FRAME_END || event->kind == ITT_SPAN_END;
    struct interval_key key = {event->id, event->domain, is_frame};
    const struct interval *open = map_find(&state->others, key);
    if (open && (ends || open->kind == ITT_EVENT_BEGIN)) {
        (ends ? end_interval : abandon_interval)(itt, open, event->time);
        map_remove(&state->others, key);
        open = NULL;
    }
    if (ends || open)
        return;
    u32 name = shared_name(itt, process, is_frame ? event->domain : event->name);
    if (state->others.count < OPEN_LIMIT)
        *map_at(&state->others, key) = (struct interval){event->time, 0, thread, name, event->domain, event->kind};
    else
        itt->dropped++;
}

/* Their ends may be among what was lost. */
static void forget_intervals(struct itt_process *state, u32 thread)
{
    map_at(&state->tasks, thread)->count = 0;
    map_free(&state->others);
}

static void apply(struct itt *itt, struct agent_process *process, const struct itt_event *event)
{
    u32 thread = agents_thread(itt->agents, process, event->tid, event->logged);
    if (event->after_loss)
        forget_intervals(process->state, thread);
    if (event->kind == ITT_TASK_BEGIN || event->kind == ITT_TASK_END) {
        if (thread)
            apply_task(itt, process, event, thread);
    } else if (event->kind == ITT_THREAD_NAME) {
        if (thread && event->name)
            recorder_name_thread(itt->recorder, thread,
                                 profile_text(itt->profile, shared_name(itt, process, event->name)));
    } else if (event->kind == ITT_MARK) {
        struct interval moment = {
            .start = event->time, .thread = thread, .name = shared_name(itt, process, event->name)};
        add_marker(itt, &moment, event->time, MARKER_USER);
    } else {
        apply_other(itt, process, event, thread);
    }
}

/* Processes */

static void attach(UNUSED void *self, struct agent_process *process)
{
    process->state = NEW(struct itt_process);
}

static void read_events(void *self, struct agent_process *process, u64 known)
{
    struct itt_process *state = process->state;
    struct shared_itt *shared = agent_process_area(process->header);
    u64 end = min_u64(SHARED_READ(shared->head), state->tail + ITT_EVENT_LIMIT);
    for (; state->tail < end; state->tail++) {
        const struct itt_event *slot = &shared->events[state->tail % ITT_EVENT_LIMIT];
        bool written = SHARED_READ(slot->sequence) == state->tail + 1;
        struct itt_event event = *slot;
        if (!process->end && (!written || event.logged > known))
            break;
        if (written)
            apply(self, process, &event);
    }
    SHARED_WRITE(shared->tail, state->tail);
}

static void detach(void *self, struct agent_process *process)
{
    struct itt *itt = self;
    struct itt_process *state = process->state;
    u64 dropped = SHARED_READ(((struct shared_itt *)agent_process_area(process->header))->dropped);
    itt->dropped += dropped;
    map_each (slot, &state->tasks) {
        vec_each (task, &slot->value)
            if (!dropped)
                abandon_interval(itt, name_task(itt, process, task), process->end);
        vec_free(&slot->value);
    }
    map_each (slot, &state->others)
        if (!dropped)
            abandon_interval(itt, &slot->value, process->end);
    map_free(&state->names);
    map_free(&state->function_names);
    map_free(&state->tasks);
    map_free(&state->others);
    free(TAKE(process->state));
}

static const struct agent_client client = {
    .name = "itt", .layout = &itt_layout, .row = ROW_PROBES, .attach = attach, .read = read_events, .detach = detach};

/* The instrument */

static void remove_jit_folder(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
    rmdir(path);
}

static void close_itt(void *self)
{
    struct itt *itt = self;
    if (itt->channel)
        agent_channel_close(itt->channel);
    if (itt->agents)
        agents_close(itt->agents);
    if (itt->jit_folder)
        remove_jit_folder(itt->jit_folder);
    free(itt->jit_folder);
    free(itt);
}

static struct error *start(struct itt *itt, environment *variables)
{
    TRY(agents_open(itt->recorder, variables, &client, EMBEDDED(agent_itt), itt, &itt->agents));
    /* Beside the library, where files may be mapped as code. The program may run as any user. */
    const char *library = agents_library(itt->agents);
    AUTO(free) char *folder = text_format("%.*sjit-XXXXXX", (int)(basename(library) - library), library);
    if (!mkdtemp(folder) || chmod(folder, S_ISVTX | S_IRWXU | S_IWGRP | S_IXGRP | S_IWOTH | S_IXOTH) != 0)
        return error_errno("cannot make a folder for --itt beside %s", library);
    itt->jit_folder = TAKE(folder);
    environment_set(variables, "INTEL_LIBITTNOTIFY64", library);
    environment_set(variables, "INTEL_JIT_PROFILER64", library);
    return agent_channel_open(ITT_VARIABLE, itt->jit_folder, agents_fd(itt->agents), variables, &itt->channel);
}

static struct error *open_itt(struct recorder *recorder, environment *variables, void **self)
{
    struct recording *recording = recorder_recording(recorder);
    if (!recording->options->itt || !variables)
        return NULL;
    struct itt *itt = NEW(struct itt);
    *itt = (struct itt){.recorder = recorder, .profile = recording->profile, .last_pause = clock_now()};
    struct error *error = start(itt, variables);
    if (error)
        close_itt(itt);
    else
        *self = itt;
    return error;
}

static int descriptor(void *self)
{
    return agent_channel_fd(((struct itt *)self)->channel);
}

static void observe(void *self, const struct raw_event *event)
{
    agents_observe(((struct itt *)self)->agents, event);
}

/* A pause starts when the program asked for it. Sampling cannot resume in the past, so the program waits for that. */
static void answer_pause(void *self, const struct agent_caller *caller, void *message)
{
    struct itt *itt = self;
    const struct pause_request *request = message;
    bool paused = request->paused;
    if (paused != recorder_is_paused(itt->recorder)) {
        u64 now = clock_now();
        itt->last_pause = paused ? min_u64(max_u64(request->time, itt->last_pause), now) : now;
        recorder_pause(itt->recorder, itt->last_pause, paused);
    }
    agent_channel_reply(itt->channel, caller, (struct iovec){0}, -1);
}

static void drain(void *self, u64 known)
{
    struct itt *itt = self;
    struct pause_request request;
    if (itt->channel)
        agent_channel_serve(itt->channel, (struct iovec){&request, sizeof request}, answer_pause, itt);
    agents_drain(itt->agents, known);
}

static void finish(void *self)
{
    struct itt *itt = self;
    agent_channel_close(TAKE(itt->channel));
    agents_finish(itt->agents);
    if (itt->dropped)
        profile_note(itt->profile, recorder_run(itt->recorder), NOTE_WARNING,
                     "--itt dropped %" PRIu64
                     " events, so some tasks and frames are missing: they came too fast, or too "
                     "many were open at once.",
                     itt->dropped);
}

static const struct instrument itt_instrument = {
    .open = open_itt, .fd = descriptor, .observe = observe, .drain = drain, .finish = finish, .close = close_itt};
REGISTER(instrument, itt_instrument);
