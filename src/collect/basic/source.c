/* The basic source, as the recording thread sees it. */
#include <errno.h>
#include <semaphore.h>
#include <signal.h>

#include "base/clock.h"
#include "collect/basic/tracer.h"

enum {
    BASIC_FREQUENCY = 250,
    FREQUENCY_LIMIT = 10000,
};

struct basic {
    struct source source;
    struct tracer tracer;
    pthread_t thread;
    bool running;
    sem_t attached;
    struct error *error;
    struct sigaction old_wake, old_child;
};

static void *trace(void *context)
{
    struct basic *basic = context;
    struct error *error = basic->error = tracer_attach(&basic->tracer);
    sem_post(&basic->attached);
    if (!error)
        tracer_run(&basic->tracer);
    return NULL;
}

static void stop_thread(struct basic *basic)
{
    if (!basic->running)
        return;
    basic->tracer.stopping = true;
    pthread_kill(basic->thread, TRACER_SIGNAL);
    pthread_join(basic->thread, NULL);
    basic->running = false;
}

static void basic_close(struct source *source)
{
    struct basic *basic = (struct basic *)source;
    struct tracer *tracer = &basic->tracer;
    stop_thread(basic);
    sigaction(TRACER_SIGNAL, &basic->old_wake, NULL);
    sigaction(SIGCHLD, &basic->old_child, NULL);
    tasks_free(tracer);
    event_queue_free(&tracer->queue);
    vec_each (warning, &tracer->warnings)
        free(*warning);
    vec_free(&tracer->warnings);
    vec_free(&tracer->transfers);
    map_free(&tracer->programs);
    free(tracer->scratch);
    free(basic);
}

static void do_nothing(UNUSED int signal)
{
}

static struct error *check_request(const struct source_request *request)
{
    if (request->whole_system || request->cgroup)
        return error_new("it follows single processes, not %s", request->cgroup ? "a cgroup" : "the whole system");
    vec_each (event, &request->events)
        if (!(event->flags & EVENT_AUTOMATIC))
            return error_new("it cannot count events such as %s", event->name);
    return NULL;
}

static struct error *start_thread(struct basic *basic)
{
    sigaction(TRACER_SIGNAL, &(struct sigaction){.sa_handler = do_nothing}, &basic->old_wake);
    /* Otherwise every stop would wake the recording thread too. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDSTOP}, &basic->old_child);
    sem_init(&basic->attached, 0, 0);
    errno = pthread_create(&basic->thread, NULL, trace, basic);
    if (errno)
        return error_errno("cannot start a thread");
    basic->running = true;
    (void)TEMP_FAILURE_RETRY(sem_wait(&basic->attached));
    return basic->error;
}

static struct error *basic_open(const struct source_request *request, struct source **source)
{
    TRY(check_request(request));
    struct basic *basic = NEW(struct basic);
    struct tracer *tracer = &basic->tracer;
    *tracer = (struct tracer){
        .request = request,
        .launched = request->launched,
        .stacks = request->stacks,
        .period_ns = NS_PER_S / min_u64(request->frequency ?: BASIC_FREQUENCY, FREQUENCY_LIMIT),
        .sink = {event_queue_add, &tracer->queue},
        .random = clock_now(),
        .scratch = allocate(STACK_LIMIT, 1),
    };
    event_queue_init(&tracer->queue);
    struct error *error = start_thread(basic);
    if (error) {
        basic_close(&basic->source);
        return error;
    }
    *source = &basic->source;
    basic->source = (struct source){
        .fd = tracer->queue.fd,
        .period_ns = tracer->period_ns,
        .run_flags = RUN_PER_CPU,
        .clock = "timer",
        .exact_exits = true,
    };
    if (request->frequency > FREQUENCY_LIMIT)
        source_note(*source, NOTE_WARNING, "The basic source takes at most %d samples a second.", FREQUENCY_LIMIT);
    source_note(*source, NOTE_HINT, "sudo would add kernel stacks, events and exact waits: see `spent doctor`.");
    return NULL;
}

static u64 basic_drain(struct source *source, const struct raw_sink *sink, bool last)
{
    struct basic *basic = (struct basic *)source;
    struct tracer *tracer = &basic->tracer;
    if (last)
        stop_thread(basic);
    pthread_mutex_lock(&tracer->queue.lock);
    vec_each (warning, &tracer->warnings)
        vec_push(&source->notes, {NOTE_WARNING, *warning});
    tracer->warnings.count = 0;
    pthread_mutex_unlock(&tracer->queue.lock);
    return event_queue_drain(&tracer->queue, sink);
}

static void basic_pause(struct source *source, bool paused)
{
    ((struct basic *)source)->tracer.paused = paused;
}

static const struct source_kind basic_kind = {"basic", 3, basic_open, basic_drain, basic_pause, basic_close};
REGISTER(source_kind, basic_kind);
