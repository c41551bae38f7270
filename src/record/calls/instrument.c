/* --calls and --timed: joins the plans, the agents and their counts, and sees samples through the probes. */
#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>

#include "base/embedded.h"
#include "base/file.h"
#include "base/registry.h"
#include "record/agent_channel.h"
#include "record/agent_listener.h"
#include "record/calls/counts.h"

struct calls {
    struct count_context context;
    struct profile *profile;
    struct agent_client client;
    struct agent_channel *channel;
    struct tick_reading first_reading;
    u32 added_percent; /* Of a sample, carried over to the next. */
};

static const struct shared_calls *shared_of(const struct agent_process *process)
{
    return agent_process_area(process->header);
}

/* Plans */

#define WRITE_ITEMS(fd, vec) file_write_all(fd, (vec)->items, (vec)->count * sizeof *(vec)->items)

static void answer(void *self, const struct agent_caller *caller, void *message)
{
    struct calls *calls = self;
    struct plan_request *request = message;
    request->name[sizeof request->name - 1] = '\0';
    struct plan_reply reply = {0};
    struct iovec reply_bytes = {&reply, sizeof reply};
    const struct call_target *target = call_targets_answer(calls->context.targets, caller->pid, request, &reply);
    if (!target) {
        agent_channel_reply(calls->channel, caller, reply_bytes, -1);
        return;
    }
    const struct probe_plan *plan = &target->plan;
    reply.lowest = plan->lowest;
    reply.highest = plan->highest;
    reply.reach = plan->reach;
    reply.plan = target->number;
    reply.range_count = (u32)target->ranges.count;
    reply.patch_count = (u32)plan->patches.count;
    reply.fixup_count = (u32)plan->fixups.count;
    reply.code_size = (u32)plan->code.count;
    AUTO(close) int fd = memfd_create("spent-plan", MFD_CLOEXEC);
    bool written = fd >= 0 && WRITE_ITEMS(fd, &target->ranges) && WRITE_ITEMS(fd, &plan->patches) &&
                   WRITE_ITEMS(fd, &plan->fixups) && WRITE_ITEMS(fd, &plan->code);
    if (!written)
        profile_note(calls->profile, recorder_run(calls->context.recorder), NOTE_WARNING,
                     "--calls could not patch %s: %s.", target->name, strerror(errno));
    agent_channel_reply(calls->channel, caller, reply_bytes, written ? fd : -1);
}

/* Counting */

static void attach(UNUSED void *self, struct agent_process *process)
{
    process->state = call_counts_new();
}

static void read_live_threads(void *self, struct agent_process *process)
{
    struct count_context *context = &((struct calls *)self)->context;
    for (u32 area = 0; area < agents_thread_count(context->agents, process); area++) {
        u32 thread = agents_area_thread(context->agents, process, area);
        if (thread)
            call_counts_read(process->state, context, process, area, thread, false);
    }
}

static void thread_ended(void *self, struct agent_process *process, u32 area, u32 thread, u64 time)
{
    struct count_context *context = &((struct calls *)self)->context;
    /* A thread in another PID namespace may end before its id is matched. Its calls still count, with the process. */
    if (!thread)
        thread = recorder_thread(context->recorder, process->pid, excess(time, 1));
    call_counts_read(process->state, context, process, area, thread, true);
}

static void note_gaps(struct calls *calls, const struct shared_calls *shared, const char *program)
{
    u32 run = recorder_run(calls->context.recorder);
    for (u32 i = 0; i < min_u64(SHARED_READ(shared->code.placement_count), PLACEMENT_LIMIT); i++) {
        const struct placement *placement = &shared->code.placements[i];
        const struct call_target *target = call_targets_find(calls->context.targets, SHARED_READ(placement->plan));
        int error = SHARED_READ(placement->error);
        if (target && error)
            profile_note(calls->profile, run, NOTE_WARNING, "--calls could not patch %s in %s: %s.", target->name,
                         program, strerror(error));
    }
    if (SHARED_READ(shared->unplaced_modules))
        profile_note(calls->profile, run, NOTE_WARNING,
                     "--calls missed some libraries of %s: the limit is %d loads at different addresses.", program,
                     PLACEMENT_LIMIT);
    if (SHARED_READ(shared->uncounted))
        profile_note(calls->profile, run, NOTE_WARNING,
                     "--calls had no room to count %" PRIu64 " calls in %s; narrow it with --calls-matching.",
                     SHARED_READ(shared->uncounted), program);
    if (calls->context.timed && !SHARED_READ(shared->code.stubs))
        profile_note(calls->profile, run, NOTE_WARNING,
                     "--timed could not time calls in %s, which may not make memory executable.", program);
}

static void detach(void *self, struct agent_process *process)
{
    struct calls *calls = self;
    const struct shared_calls *shared = shared_of(process);
    for (u32 i = 0; i < min_u64(SHARED_READ(shared->changed_count), CHANGED_LIMIT); i++)
        call_targets_skip_changed(calls->context.targets, SHARED_READ(shared->changed[i]));
    note_gaps(calls, shared, profile_text(calls->profile, calls->profile->processes.items[process->process].name));
    call_counts_free(process->state);
    process->state = NULL;
}

/* Samples */

/* A forked child that has not been heard from yet has its parent's code. */
static const struct shared_code *code_of(const struct calls *calls, u32 process)
{
    while (process) {
        const struct agent_process *attached = agents_find(calls->context.agents, process);
        if (attached)
            return &shared_of(attached)->code;
        const struct process *row = &calls->profile->processes.items[process];
        process = row->flags & PROCESS_EXECED || row->parent >= process ? 0 : row->parent;
    }
    return NULL;
}

/* The return address that the stub at an address stands for, or 0. */
static u64 stub_site(const struct shared_code *code, u64 address)
{
    u64 stubs = SHARED_READ(code->stubs), stub = (address - stubs) / STUB_SIZE;
    return stubs && stub < STUB_LIMIT ? SHARED_READ(code->stub_sites[stub]) : 0;
}

/* The step of the trampoline at an address, with `original` as a runtime address. */
static bool find_step(const struct calls *calls, const struct shared_code *code, u64 address, struct probe_step *step)
{
    for (u32 i = 0; i < min_u64(SHARED_READ(code->placement_count), PLACEMENT_LIMIT); i++) {
        const struct placement *placement = &code->placements[i];
        const struct call_target *target = call_targets_find(calls->context.targets, SHARED_READ(placement->plan));
        u64 offset = address - SHARED_READ(placement->code);
        const struct probe_step *found =
            target && offset < target->plan.code.count ? probe_plan_step(&target->plan, offset) : NULL;
        if (found) {
            *step = *found;
            step->original += SHARED_READ(placement->bias);
            return true;
        }
    }
    return false;
}

/*
 * Most samples in a count are time that the call would have taken anyway, since the CPU overlaps the two. So only the
 * part that the agent measured counting to add is the probes'.
 */
static bool is_added_time(struct calls *calls, const struct shared_code *code)
{
    calls->added_percent += (u32)min_u64(SHARED_READ(code->added_percent), 100);
    bool is_added = calls->added_percent >= 100;
    calls->added_percent %= 100;
    return is_added;
}

static u32 divert(void *self, u32 process, UNUSED u64 time, struct registers *registers)
{
    struct calls *calls = self;
    const struct shared_code *code = code_of(calls, process);
    u64 site = code ? stub_site(code, registers->pc) : 0;
    if (site) {
        registers->pc = site - 1;
        return profile_bracketed_frame(calls->profile, ROW_PROBES);
    }
    struct probe_step step;
    if (!code || !find_step(calls, code, registers->pc, &step))
        return 0;
    bool is_programs = step.kind == STEP_DISPLACED || (step.kind == STEP_COUNT && !is_added_time(calls, code));
    registers->pc = is_programs ? step.original : SHARED_READ(code->idle_probe);
    if (step.kind == STEP_PROBE_LINK_IN_17)
        registers->value[arch_facts(ARCH_NATIVE)->link] = registers->value[17];
    return 0;
}

static u64 repair_return(void *self, u32 process, UNUSED u64 time, u64 return_address, UNUSED u64 slot_address)
{
    const struct shared_code *code = code_of(self, process);
    u64 site = code ? stub_site(code, return_address) : 0;
    struct probe_step step;
    if (site)
        return site;
    return code && find_step(self, code, return_address, &step) ? step.original : return_address;
}

/* The instrument */

static void close_calls(void *self)
{
    struct calls *calls = self;
    if (calls->channel)
        agent_channel_close(calls->channel);
    if (calls->context.agents)
        agents_close(calls->context.agents);
    call_targets_free(calls->context.targets);
    free(calls);
}

static struct error *start(struct calls *calls, const struct record_options *options, environment *variables)
{
    struct count_context *context = &calls->context;
    TRY(call_targets_new(context->recorder, &context->targets));
    TRY(agents_open(context->recorder, variables, &calls->client, EMBEDDED(agent_calls), calls, &context->agents));
    char flags[] = {(char)('0' + (options->timed ? CALLS_TIMED : 0) + (options->call_modules ? CALLS_LIBRARIES : 0)),
                    0};
    return agent_channel_open(CALLS_VARIABLE, flags, agents_fd(context->agents), variables, &calls->channel);
}

static struct error *open_calls(struct recorder *recorder, environment *variables, void **self)
{
    struct recording *recording = recorder_recording(recorder);
    const struct record_options *options = recording->options;
    if (!options->calls)
        return NULL;
    if (!variables)
        return error_usage("--calls patches a program as it starts, so spent must be the one to launch it");
    struct calls *calls = NEW(struct calls);
    *calls = (struct calls){
        .context = {.recorder = recorder, .layout = calls_layout(options->timed), .timed = options->timed},
        .profile = recording->profile,
        .client = {.name = "calls",
                   .layout = &calls->context.layout,
                   .option = "--calls",
                   .preload = true,
                   .row = ROW_PROBES,
                   .attach = attach,
                   .thread_ended = thread_ended,
                   .detach = detach},
        .first_reading = read_both_clocks(true),
    };
    struct error *error = start(calls, options, variables);
    if (error)
        close_calls(calls);
    else
        *self = calls;
    return error;
}

static int descriptor(void *self)
{
    return agent_channel_fd(((struct calls *)self)->channel);
}

static void observe(void *self, const struct raw_event *event)
{
    agents_observe(((struct calls *)self)->context.agents, event);
}

/* Probes read the CPU's counter even where the kernel does not keep time by it, as nothing else is cheap enough. */
static void measure_ticks(struct calls *calls)
{
    struct tick_reading first = calls->first_reading, now = read_both_clocks(true);
    calls->context.ns_per_tick =
        (double)(now.timestamp - first.timestamp) / (double)max_u64(now.ticks - first.ticks, 1);
}

static void drain(void *self, u64 known)
{
    struct calls *calls = self;
    measure_ticks(calls);
    calls->context.known = known;
    agents_drain(calls->context.agents, known);
    /* Last, so that a new process knows of a pause before it goes on. */
    struct plan_request request;
    if (calls->channel)
        agent_channel_serve(calls->channel, (struct iovec){&request, sizeof request}, answer, calls);
}

static void flush(void *self)
{
    agents_each(((struct calls *)self)->context.agents, read_live_threads);
}

static void pause_calls(void *self, bool paused)
{
    agents_pause(((struct calls *)self)->context.agents, paused);
}

static void finish(void *self)
{
    struct calls *calls = self;
    agent_channel_close(TAKE(calls->channel));
    measure_ticks(calls);
    agents_finish(calls->context.agents);
    call_targets_finish(calls->context.targets);
}

static const struct instrument calls_instrument = {
    .open = open_calls,
    .fd = descriptor,
    .observe = observe,
    .drain = drain,
    .flush = flush,
    .divert = divert,
    .repair_return = repair_return,
    .pause = pause_calls,
    .finish = finish,
    .close = close_calls,
};
REGISTER(instrument, calls_instrument);
