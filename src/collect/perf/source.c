/* The perf source: events that tasks inherit, with the kernel's own copy of the stack in each sample. */
#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "collect/lateness.h"
#include "collect/perf/event.h"
#include "collect/perf/poller.h"
#include "collect/perf/ring.h"
#include "collect/perf/totals.h"
#include "collect/procfs.h"

enum {
    /*
     * The most that a record can hold. The kernel trims the copy to fit, but forgets the link register that follows it
     * on arm64, and the record's size overflows. There, the copy leaves room for everything else.
     */
    STACK_COPY_BYTES = ARCH_NATIVE == ARCH_ARM64 ? 62 << 10 : 65528,
    LARGEST_RING_BYTES = 16 << 20,
    SMALLEST_RING_BYTES = 16 << 10,
    POLL_INTERVAL_MS = 100,
    ARM64_LINK_REGISTER = 30,
};

/* Apart, so that no flood of samples or switches pushes out a mapping, and only tasks and mappings wake spent. */
enum {
    SAMPLES,
    SWITCHES,
    SIDE_BAND,
    RING_COUNT
};

struct perf_cpu {
    struct perf_ring rings[RING_COUNT];
    u64 since;    /* When the running thread's turn began. */
    u64 next_due; /* When the running thread's timer should fire, or 0. */
    u32 left_tid; /* The last thread to leave, and when. */
    u64 left;
};

struct perf_source {
    struct source base;
    const struct source_request *request;
    const struct raw_sink *sink;
    struct event_spec clock;
    struct perf_event_attr layout;
    bool shared; /* Events belong to CPUs, not to tasks. */
    bool surveyed;

    u32_vec cpu_numbers;
    struct perf_cpu *cpus;
    stream_vec streams;
    fd_vec fds;
    VEC(struct open_event {
        int fd;
        u32 number; /* 0 for the clock. */
    }) events;
    MAP(u64, u32) numbers; /* By the kernel's id. */
    MAP(u32, bool) attached;

    struct poller poller;
    u64 opened, next_poll;
    struct totals totals;
    struct lateness lateness;
};

static void forward(void *context, const struct raw_event *event)
{
    struct perf_source *source = context;
    poller_observe(&source->poller, event);
    if (event->kind == RAW_TASK || event->kind == RAW_EXEC)
        totals_add_thread(&source->totals, event->tid);
    raw_deliver(source->sink, event);
}

static void pause_source(struct source *base, bool paused)
{
    struct perf_source *source = (struct perf_source *)base;
    for (size_t i = 0; i < source->cpu_numbers.count; i++)
        source->cpus[i].next_due = 0;
    vec_each (event, &source->events)
        ioctl(event->fd, paused ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE, 0);
}

/* Gives idle tasks their tids. False for a task that has no number in spent's namespace. */
static bool identify(const struct perf_source *source, struct raw_event *event)
{
    if (!event->tid && source->request->whole_system)
        event->tid = SOURCE_IDLE_TID + event->cpu;
    return event->kind == RAW_LOST || (i32)event->tid > 0;
}

/* The kernel does not say when the timer was due, but it keeps its beat, and in user space nothing holds it off. */
static void judge_lateness(struct perf_source *source, struct perf_cpu *cpu, struct raw_event *event)
{
    u64 period = source->base.period_ns;
    bool may_be_late = event->sample.flags & SAMPLE_KERNEL && cpu->next_due;
    u64 due = may_be_late ? min_u64(cpu->next_due, event->time) : event->time;
    if (may_be_late)
        lateness_judge(&source->lateness, event->time - due, excess(event->time, cpu->since), period, &event->sample);
    cpu->next_due = due + event->sample.periods * period;
}

static void begin_turn(struct perf_source *source, struct perf_cpu *cpu, const struct raw_event *cause)
{
    /* A task's timer stands still while it is away. A newcomer's is due within a period. */
    if (!source->shared)
        cpu->next_due =
            cause->time + (cause->tid == cpu->left_tid ? excess(cpu->next_due, cpu->left) : source->base.period_ns);
    cpu->left_tid = 0;
    cpu->since = cause->time;
    forward(source,
            &(struct raw_event){RAW_SWITCH, cause->time, cause->pid, cause->tid, cause->cpu, .state = STATE_RUNNING});
}

static struct perf_cpu *cpu_of(const struct perf_source *source, const struct perf_ring *ring)
{
    return &source->cpus[((const u8 *)ring - (const u8 *)source->cpus) / sizeof(struct perf_cpu)];
}

static void handle_sample_ring(void *context, struct perf_ring *ring, struct perf_record *record)
{
    struct perf_source *source = context;
    struct perf_cpu *cpu = cpu_of(source, ring);
    struct raw_event *event = &record->raw;
    const u32 *number = map_find(&source->numbers, record->id);
    if (record->type == PERF_RECORD_THROTTLE)
        perf_note_throttling(&source->base);
    if (record->type == PERF_RECORD_READ && number && *number)
        totals_note_report(&source->totals, record, *number, source->sink);
    if (!record->is_raw || !identify(source, event))
        return;
    if (event->kind == RAW_SAMPLE) {
        event->sample.event = number ? *number : 0;
        if (source->layout.sample_regs_intr) /* Its one register ends the record. */
            memcpy(&event->sample.stack.kernel_link, ring->peeked.data + ring->peeked.size - sizeof(u64), sizeof(u64));
        if (!cpu->since)
            begin_turn(source, cpu, event);
        if (event->sample.event)
            totals_note_sample(&source->totals, event->tid, event->sample.event);
        else if (!(source->base.run_flags & (RUN_NMI | RUN_KERNEL_HIDDEN)))
            judge_lateness(source, cpu, event);
        if (!source->request->stacks && !(event->sample.flags & SAMPLE_LATE))
            event->sample.stack.kernel_depth = min_u64(event->sample.stack.kernel_depth, 1);
    } else {
        cpu->next_due = 0;
    }
    forward(source, event);
}

/* A thread's totals come only when it exits. Its samples tell how much of them belongs to the program that it leaves.
 */
static void count_up_to_exec(struct perf_source *source, struct raw_event event)
{
    event.kind = RAW_COUNT;
    for (u32 number = 1; number <= source->totals.event_count; number++) {
        u64 period = source->request->events.items[number - 1].period;
        event.count = (struct raw_count){totals_samples(&source->totals, event.tid, number) * period, .event = number};
        if (event.count.total)
            raw_deliver(source->sink, &event);
    }
}

static void handle_side_band(void *context, struct perf_ring *ring, struct perf_record *record)
{
    struct perf_source *source = context;
    struct perf_cpu *cpu = cpu_of(source, ring);
    struct raw_event *event = &record->raw;
    if (!record->is_raw || !identify(source, event))
        return;
    if (event->kind == RAW_SWITCH && event->state == STATE_RUNNING) {
        begin_turn(source, cpu, event);
        return;
    }
    if (event->kind == RAW_SWITCH) {
        cpu->left_tid = cpu->next_due ? event->tid : 0;
        cpu->left = event->time;
    }
    if (event->kind == RAW_LOST)
        event->lost.tasks_or_maps = true;
    if (event->kind == RAW_EXEC)
        count_up_to_exec(source, *event);
    forward(source, event);
    if (event->kind == RAW_TASK) {
        if (source->request->pids.count)
            *map_at(&source->attached, event->tid) = true;
        event->kind = RAW_WAKE;
        forward(source, event);
    } else if (event->kind == RAW_EXEC) {
        /* The first exec is what enables the events, so no switch came before it. */
        begin_turn(source, cpu, event);
    }
}

static void set_scope(const struct perf_source *source, struct perf_event_attr *attr, bool leads)
{
    attr->inherit = !source->shared;
    attr->disabled = attr->enable_on_exec = leads && !source->shared && source->request->launched;
}

static struct error *open_event(struct perf_source *source, const struct event_spec *event, u32 number,
                                struct perf_target target, const struct perf_ring *ring, int *leader)
{
    struct perf_event_attr attr = source->layout;
    if (!perf_encode(event, target.cpu, &attr))
        return NULL;
    attr.exclude_kernel |= source->layout.exclude_kernel;
    /* Without this, a switch between sibling threads swaps their counts. */
    attr.inherit_stat = number && !source->shared;
    set_scope(source, &attr, !event->joins_previous);
    if (source->request->paused && !event->joins_previous) {
        attr.disabled = true;
        attr.enable_on_exec = false;
    }
    int fd;
    int group_fd = event->joins_previous ? *leader : -1;
    TRY(perf_open_event(event, &attr, !source->request->stacks, target, group_fd, &source->base, &fd));
    if (fd < 0)
        return NULL;
    vec_push(&source->fds, fd);
    vec_push(&source->events, {fd, number});
    if (!event->joins_previous)
        *leader = fd;
    if (!number && attr.precise_ip)
        source->base.run_flags |= RUN_PRECISE;
    u64 id;
    if (ioctl(fd, PERF_EVENT_IOC_ID, &id) < 0)
        return error_errno("cannot identify a perf event");
    *map_at(&source->numbers, id) = number;
    return perf_redirect(fd, ring->fd);
}

/*
 * At a switch between a task and a clone of its events, the kernel pairs the two lists by position to swap counts. A
 * child lists its events in another order than they were opened in, so the counts of unlike events would be swapped.
 * One event that is not inherited stops children from passing as clones of this task.
 */
static struct error *keep_originals_apart(struct perf_source *source, struct perf_target target)
{
    struct perf_event_attr attr = perf_dummy_attr();
    int fd;
    target.cpu = source->cpu_numbers.items[0];
    TRY(perf_open(&attr, target, -1, &fd));
    vec_push(&source->fds, fd);
    return NULL;
}

static struct error *watch(struct perf_source *source, struct perf_target target)
{
    if (source->totals.event_count)
        TRY(keep_originals_apart(source, target));
    for (size_t i = 0; i < source->cpu_numbers.count; i++) {
        struct perf_cpu *cpu = &source->cpus[i];
        target.cpu = source->cpu_numbers.items[i];
        for (size_t kind = SWITCHES; kind <= SIDE_BAND; kind++) {
            struct perf_event_attr attr = cpu->rings[kind].layout;
            set_scope(source, &attr, true);
            TRY(perf_open_into(&attr, target, cpu->rings[kind].fd, &source->fds));
        }
        int leader = -1;
        TRY(open_event(source, &source->clock, 0, target, &cpu->rings[SAMPLES], &leader));
        for (u32 event = 0; event < source->totals.event_count; event++)
            TRY(open_event(source, &source->request->events.items[event], event + 1, target, &cpu->rings[SAMPLES],
                           &leader));
    }
    return NULL;
}

/* A thread that has just ended is no failure. */
static struct error *attach_thread(struct perf_source *source, u32 tid)
{
    bool *attached = map_at(&source->attached, tid);
    if (*attached)
        return NULL;
    *attached = true;
    AUTO(error_free) struct error *error = watch(source, (struct perf_target){.task = (int)tid});
    return error && error->code != ESRCH ? error_context(TAKE(error), "cannot attach to %u", tid) : NULL;
}

static struct error *attach(struct perf_source *source)
{
    AUTO(vec_free) u32_vec tids = {0};
    AUTO(vec_free) u32_vec pids = {0};
    source_existing_processes(source->request, &pids);
    vec_each (pid, &pids) {
        procfs_threads(*pid, &tids);
        vec_each (tid, &tids)
            TRY(attach_thread(source, *tid));
    }
    return NULL;
}

static void survey(struct perf_source *source)
{
    struct raw_sink sink = {forward, source};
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
        AUTO(error_free) struct error *error = attach_thread(source, *tid);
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

static void close_rings(struct perf_source *source)
{
    for (size_t i = 0; source->cpus && i < source->cpu_numbers.count; i++)
        for (size_t kind = 0; kind < RING_COUNT; kind++)
            perf_ring_close(&source->cpus[i].rings[kind]);
    source->streams.count = 0;
}

static void close_source(struct source *base)
{
    struct perf_source *source = (struct perf_source *)base;
    fd_vec_close(&source->fds);
    close_rings(source);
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

/* Asks for the kernel's frames only if this user may have them. */
static struct error *choose_layout(struct perf_source *source)
{
    struct perf_event_attr *layout = &source->layout;
    *layout = perf_dummy_attr();
    layout->sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN;
    layout->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    layout->exclude_callchain_user = true;
    layout->exclude_kernel = false;
    AUTO(close) int fd = -1;
    struct perf_target self = {.cpu = source->cpu_numbers.items[0]};
    AUTO(error_free) struct error *refusal = perf_open(layout, self, -1, &fd);
    if (refusal) {
        layout->sample_type &= ~(u64)PERF_SAMPLE_CALLCHAIN;
        layout->exclude_kernel = true;
        source->base.run_flags |= RUN_KERNEL_HIDDEN;
        TRY(perf_open(layout, self, -1, &fd));
    } else if (ARCH_NATIVE == ARCH_ARM64) {
        layout->sample_type |= PERF_SAMPLE_REGS_INTR;
        layout->sample_regs_intr = 1U << ARM64_LINK_REGISTER;
    }
    if (source->request->stacks) {
        layout->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        layout->sample_regs_user = arch_facts(ARCH_NATIVE)->perf_register_mask;
    } else if (!refusal) {
        layout->sample_max_stack = HELD_OFF_KERNEL_DEPTH;
    }
    return NULL;
}

static struct error *open_rings_of_size(struct perf_source *source, size_t size)
{
    /* A ring must hold a few samples, each of which takes the whole size that was asked for. */
    if (source->request->stacks)
        source->layout.sample_stack_user = (u32)min_u64(STACK_COPY_BYTES, size / 4);
    size_t small = max_u64(size / 32, SMALLEST_RING_BYTES);
    size_t sizes[] = {source->request->stacks ? size : small, source->request->stacks ? 2 * small : size / 2, small};
    struct perf_event_attr layouts[] = {source->layout, perf_dummy_attr(), perf_side_band_attr()};
    layouts[SWITCHES].context_switch = true;
    for (size_t i = 0; i < source->cpu_numbers.count; i++) {
        for (size_t kind = 0; kind < RING_COUNT; kind++) {
            struct perf_ring *ring = &source->cpus[i].rings[kind];
            *ring = (struct perf_ring){.cpu = source->cpu_numbers.items[i],
                                       .layout = layouts[kind],
                                       .handle = kind == SAMPLES ? handle_sample_ring : handle_side_band,
                                       .context = source};
            TRY(perf_ring_open(ring, sizes[kind], kind == SIDE_BAND ? 1 : (u32)sizes[kind] / 4, source->base.fd));
            vec_push(&source->streams, &ring->stream);
        }
    }
    return NULL;
}

/* As large as the limits on locked memory allow, up to about an eighth of a second of samples. */
static struct error *open_rings(struct perf_source *source)
{
    size_t size = LARGEST_RING_BYTES;
    while (size / 2 / STACK_COPY_BYTES * source->base.period_ns > NS_PER_S / 8 && size > 4 << 20)
        size /= 2;
    for (;; size /= 2) {
        struct error *error = open_rings_of_size(source, size);
        if (!error || (error->code != EPERM && error->code != ENOMEM) || size == SMALLEST_RING_BYTES)
            return error;
        error_free(error);
        close_rings(source);
    }
}

static struct error *start(struct perf_source *source)
{
    const struct source_request *request = source->request;
    TRY(perf_check_clock());
    TRY(perf_cpus(&source->cpu_numbers));
    TRY(choose_layout(source));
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
    TRY(open_rings(source));
    vec_push(&source->streams, &source->poller.stream);
    if (request->stacks && source->layout.sample_stack_user < STACK_COPY_BYTES)
        source_note(&source->base, NOTE_WARNING, "Stacks were cut at %u KB to fit in locked memory. Raise `ulimit -l`.",
                    source->layout.sample_stack_user >> 10);
    if (source->base.run_flags & RUN_KERNEL_HIDDEN)
        source_note(&source->base, NOTE_HINT, "As root, spent also shows kernel functions and brief tasks' stacks.");

    struct perf_target target = {.task = (int)request->launched};
    if (source->shared)
        TRY(perf_shared_target(request, &source->fds, &target));
    TRY(source->shared || request->launched ? watch(source, target) : attach(source));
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
