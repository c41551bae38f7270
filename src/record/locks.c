/* --locks: preloads the locks agent, and reads each process that it runs in. */
#include "agent/locks/shared.h"
#include "base/embedded.h"
#include "base/registry.h"
#include "record/lock_rate.h"
#include "record/lock_reader.h"

struct locks {
    struct recorder *recorder;
    struct agents *agents;
    struct lock_rate rate;
};

static void attach_process(void *context, struct agent_process *process)
{
    struct locks *self = context;
    process->state = lock_reader_new(self->recorder, self->agents, process);
    if (recorder_is_paused(self->recorder)) /* The agent could not know until now. */
        lock_reader_discard(process->state);
}

static void read_process(void *context, struct agent_process *process, u64 known)
{
    struct locks *self = context;
    self->rate.window_intervals += lock_reader_read(process->state, known, self->rate.sample_ns);
}

static void end_thread(void *context UNUSED, struct agent_process *process, u32 area, u32 thread, u64 time)
{
    lock_reader_end_thread(process->state, area, thread, time);
}

static void flush_process(void *context UNUSED, struct agent_process *process)
{
    lock_reader_flush(process->state);
}

static void free_process(void *context UNUSED, struct agent_process *process)
{
    lock_reader_free(process->state);
}

static void detach_process(void *context, struct agent_process *process)
{
    lock_reader_finish(process->state);
    free_process(context, process);
}

static const struct agent_client client = {
    .name = "locks",
    .layout = &locks_layout,
    .option = "--locks",
    .preload = true,
    .attach = attach_process,
    .read = read_process,
    .thread_ended = end_thread,
    .detach = detach_process,
};

static struct error *open_locks(struct recorder *recorder, environment *variables, void **result)
{
    if (!recorder_recording(recorder)->options->locks)
        return NULL;
    if (!variables) {
        profile_note(recorder_recording(recorder)->profile, recorder_run(recorder), NOTE_HINT,
                     "In a program that is already running, --locks sees only futex waits. Start the program with "
                     "spent to record hold times and blame.");
        recorder_tally(recorder, "locks.untraced", 1);
        return NULL;
    }
    AUTO(free) struct locks *self = NEW(struct locks);
    *self = (struct locks){.recorder = recorder, .rate = lock_rate_start()};
    TRY(agents_open(recorder, variables, &client, EMBEDDED(agent_locks), self, &self->agents));
    *result = TAKE(self);
    return NULL;
}

static int locks_fd(void *context)
{
    return agents_fd(((struct locks *)context)->agents);
}

static void observe(void *context, const struct raw_event *event)
{
    agents_observe(((struct locks *)context)->agents, event);
}

static void drain(void *context, u64 known)
{
    struct locks *self = context;
    agents_drain(self->agents, known);
    lock_rate_adjust(&self->rate);
}

static void flush(void *context)
{
    agents_each(((struct locks *)context)->agents, flush_process);
}

static void pause_locks(void *context, bool paused)
{
    agents_pause(((struct locks *)context)->agents, paused);
}

static void finish(void *context)
{
    agents_finish(((struct locks *)context)->agents);
}

static void close_locks(void *context)
{
    struct locks *self = context;
    agents_each(self->agents, free_process);
    agents_close(self->agents);
    free(self);
}

static const struct instrument locks = {
    .open = open_locks,
    .fd = locks_fd,
    .observe = observe,
    .drain = drain,
    .flush = flush,
    .pause = pause_locks,
    .finish = finish,
    .close = close_locks,
};
REGISTER(instrument, locks);
