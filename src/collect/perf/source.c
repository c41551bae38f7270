/* The perf source: events that tasks inherit, with the kernel's own copy of the stack in each sample. */
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "collect/perf/state.h"
#include "collect/procfs.h"

enum {
    POLL_INTERVAL_MS = 100
};

static void pause_source(struct source *base, bool paused)
{
    struct perf_source *source = (struct perf_source *)base;
    for (size_t i = 0; i < source->cpu_numbers.count; i++)
        source->cpus[i].next_due = 0;
    vec_each (event, &source->events)
        ioctl(event->fd, paused ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE, 0);
}

static void survey(struct perf_source *source)
{
    struct raw_sink sink = {perf_source_forward, source};
    AUTO(vec_free) u32_vec pids = {0};
    AUTO(vec_free) u32_vec tids = {0};
    AUTO(vec_free) u32_vec listed = {0};
    source_existing_processes(source->request, &pids);
    vec_each (pid, &pids) {
        procfs_threads(*pid, &tids);
        vec_append(&listed, tids.items, tids.count);
        procfs_deliver_process(*pid, source->opened, &sink);
    }
    if (source->request->whole_system)
        vec_each (cpu, &source->cpu_numbers)
            source_deliver_idle_task(*cpu, source->opened, source->sink);
    source->surveyed = true;
    if (source->shared)
        return;
    /* A thread born while attaching has inherited the events only if its birth was reported. */
    streams_merge(&source->streams, clock_now());
    vec_each (tid, &listed) {
        AUTO(error_free) struct error *error = perf_source_attach_thread(source, *tid);
        if (error)
            source_note(&source->base, NOTE_WARNING, "A thread is missing: %s.", error->message);
    }
}

static void read_totals(struct perf_source *source, u64 time)
{
    for (u32 number = 1; number <= source->totals.event_count; number++) {
        struct perf_count whole = {0}, part;
        vec_each (event, &source->events)
            if (event->number == number && read(event->fd, &part, sizeof part) == sizeof part)
                perf_count_add(&whole, part);
        bool exact = totals_finish(&source->totals, number, whole, time, source->sink);
        const struct event_spec *spec = &source->request->events.items[number - 1];
        if (!exact && !(spec->flags & EVENT_AUTOMATIC))
            source_note(&source->base, NOTE_WARNING,
                        "The total of %s is exact, but this kernel did not report every thread's, so samples divide it "
                        "among them. As root, each thread's is exact.",
                        spec->name);
    }
}

static u64 drain(struct source *base, const struct raw_sink *sink, bool last)
{
    struct perf_source *source = (struct perf_source *)base;
    source->sink = source->poller.sink = sink;
    if (!source->surveyed)
        survey(source);
    perf_acknowledge(base->fd);
    if (last) {
        pause_source(base, true);
        streams_merge(&source->streams, clock_now());
    }
    if (last || clock_now() >= source->next_poll) {
        poller_poll(&source->poller);
        source->next_poll = clock_now() + POLL_INTERVAL_MS * NS_PER_MS;
    }
    u64 now = clock_now();
    streams_merge(&source->streams, now);
    for (size_t i = 0; i < source->cpu_numbers.count; i++)
        for (size_t kind = 0; kind < RING_COUNT; kind++)
            perf_ring_report_overflow(&source->cpus[i].rings[kind], now);
    if (last) {
        read_totals(source, now);
        /* Unreaped, it still has its clock. */
        struct raw_event event = {RAW_CLOCK, now, source->request->launched, .tid = source->request->launched};
        if (event.pid && !map_find(&source->poller.threads, event.pid) &&
            procfs_clock(event.pid, event.tid, &event.clock)) {
            event.clock.final = true;
            raw_deliver(sink, &event);
        }
    }
    return now;
}

static void close_source(struct source *base)
{
    struct perf_source *source = (struct perf_source *)base;
    fd_vec_close(&source->fds);
    perf_source_close_rings(source);
    free(source->cpus);
    vec_free(&source->cpu_numbers);
    vec_free(&source->streams);
    vec_free(&source->events);
    map_free(&source->numbers);
    map_free(&source->attached);
    poller_free(&source->poller);
    totals_free(&source->totals);
    event_spec_free(&source->clock);
    free(source);
}

static struct error *start(struct perf_source *source)
{
    const struct source_request *request = source->request;
    TRY(perf_check_clock());
    TRY(perf_cpus(&source->cpu_numbers));
    TRY(perf_source_choose_layout(source));
    perf_choose_clock(request, &source->base, &source->clock);
    vec_each (event, &request->events)
        if (source->shared && !(event->flags & EVENT_AUTOMATIC))
            return error_new("only the bpf source can count events by thread across a cgroup or the whole system");
    if (source->shared && request->events.count)
        source_note(&source->base, NOTE_HINT, "The bpf source would count hardware events too.");
    source->totals.event_count = source->shared ? 0 : (u32)request->events.count;
    source->totals.cpu_count = (u32)source->cpu_numbers.count;
    source->cpus = NEW_ARRAY(struct perf_cpu, source->cpu_numbers.count);
    source->base.fd = epoll_create1(EPOLL_CLOEXEC);
    vec_push(&source->fds, source->base.fd);
    TRY(perf_source_open_rings(source));
    vec_push(&source->streams, &source->poller.stream);
    if (request->stacks && source->layout.sample_stack_user < STACK_COPY_BYTES)
        source_note(&source->base, NOTE_WARNING, "Stacks were cut at %u KB to fit in locked memory. Raise `ulimit -l`.",
                    source->layout.sample_stack_user >> 10);
    if (source->base.run_flags & RUN_KERNEL_HIDDEN)
        source_note(&source->base, NOTE_HINT, "As root, spent also shows kernel functions and brief tasks' stacks.");

    struct perf_target target = {.task = (int)request->launched};
    if (source->shared)
        TRY(perf_shared_target(request, &source->fds, &target));
    TRY(source->shared || request->launched ? perf_source_watch(source, target) : perf_source_attach(source));
    source->opened = clock_now();
    return NULL;
}

static struct error *open_source(const struct source_request *request, struct source **opened);

static const struct source_kind perf_kind = {"perf", 2, open_source, drain, pause_source, close_source};
REGISTER(source_kind, perf_kind);

static struct error *open_source(const struct source_request *request, struct source **opened)
{
    struct perf_source *source = NEW(struct perf_source);
    source->request = request;
    source->shared = request->whole_system || request->cgroup;
    source->base = (struct source){.kind = &perf_kind, .run_flags = source->shared ? RUN_PER_CPU : 0};
    poller_init(&source->poller);
    AUTO(source_close) struct source *base = &source->base;
    TRY(start(source));
    *opened = TAKE(base);
    return NULL;
}
