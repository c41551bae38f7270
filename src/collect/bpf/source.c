/* The bpf source: per-CPU events whose samples a BPF program filters and copies, and the scheduler's own clocks. */
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "collect/bpf/decoder.h"
#include "collect/bpf/programs.h"
#include "collect/procfs.h"

_Static_assert((int)IDLE_TID == SOURCE_IDLE_TID, "both sides number idle tasks alike");

enum {
    SIDE_BAND_BYTES = 512 << 10,
    LAST_SWITCH_PATIENCE_MS = 50,
    TIMES_INTERVAL_MS = 100,
};

struct ring_stream {
    struct stream stream;
    struct bpf_source *source;
    struct ring *ring;
    u64 size;
    u32 cpu;
    bool of_switches;
};

/* Records from the doorbell, waiting for their turn. */
struct queue_stream {
    struct stream stream;
    struct bpf_source *source;
    u64_vec words;
    size_t next;
};

struct bpf_source {
    struct source base;
    const struct source_request *request;
    struct programs programs;
    struct decoder decoder;
    u32_vec cpus;
    u32_vec existing; /* The processes that were there first. */
    struct perf_ring *side_bands;
    struct ring_stream *rings;
    struct queue_stream queue;
    struct ring_buffer *doorbell;
    fd_vec fds;
    stream_vec streams;

    MAP(u32, bool) dying; /* By tid: threads that have begun to exit, and have not yet had their last switch. */
    u64 opened, times_read;
    bool surveyed;
};

static const struct record *next_record(const struct ring_stream *stream)
{
    return (const struct record *)(stream->ring->data + (stream->ring->tail & (stream->size - 1)));
}

static bool peek_ring(struct stream *base)
{
    struct ring_stream *stream = (struct ring_stream *)base;
    if (stream->ring->tail == __atomic_load_n(&stream->ring->head, __ATOMIC_ACQUIRE))
        return false;
    base->time = next_record(stream)->time;
    return true;
}

static void deliver_loss(const struct ring_stream *stream, u64 since, u64 until, u64 count)
{
    struct raw_event event = {.kind = RAW_LOST, .time = until, .cpu = stream->cpu};
    event.lost = (struct raw_lost){since, count, .tasks_or_maps = stream->of_switches};
    raw_deliver(stream->source->decoder.sink, &event);
    struct decoder_cpu *cpu = &stream->source->decoder.cpus.items[stream->cpu];
    if (stream->of_switches) {
        cpu->running = (struct task_id){0};
        cpu->since = 0;
    }
}

static void take_ring(struct stream *base)
{
    struct ring_stream *stream = (struct ring_stream *)base;
    const struct record *record = next_record(stream);
    if (record->kind == RECORD_DROPPED) {
        const struct dropped_record *dropped = (const struct dropped_record *)record;
        deliver_loss(stream, dropped->since, record->time, dropped->count);
    } else if (record->kind == RECORD_SWITCH && ((const struct switch_record *)record)->reason == SWITCH_DIED) {
        map_remove(&stream->source->dying, record->task.tid);
    }
    /* The whole system's switches arrive from the moment the programs load, which is before the recording starts. */
    if (record->time >= stream->source->opened || record->kind == RECORD_COUNTERS)
        decoder_decode(&stream->source->decoder, record, stream->cpu);
    __atomic_store_n(&stream->ring->tail, ring_after(stream->ring->tail, record->size, stream->size), __ATOMIC_RELEASE);
}

static size_t words_in(const struct record *record)
{
    return (record->size + sizeof(u64) - 1) / sizeof(u64);
}

static int enqueue(void *context, void *data, size_t size UNUSED)
{
    struct queue_stream *queue = context;
    vec_append(&queue->words, data, words_in(data));
    return 0;
}

static bool peek_queue(struct stream *base)
{
    struct queue_stream *queue = (struct queue_stream *)base;
    if (queue->next == queue->words.count) {
        queue->next = queue->words.count = 0;
        return false;
    }
    base->time = ((const struct record *)&queue->words.items[queue->next])->time;
    return true;
}

static void take_queue(struct stream *base)
{
    struct queue_stream *queue = (struct queue_stream *)base;
    const struct record *record = (const struct record *)&queue->words.items[queue->next];
    decoder_decode(&queue->source->decoder, record, 0);
    queue->next += words_in(record);
}

/* The side band tells of every process. */
static bool is_followed(const struct bpf_source *source, const struct raw_event *event)
{
    if (source->request->whole_system || source->request->cgroup)
        return event->pid;
    /* A fork is reported just before the child is marked. */
    return programs_follows(&source->programs, event->pid) ||
           (event->kind == RAW_TASK && event->pid == event->tid &&
            programs_follows(&source->programs, event->task.parent_pid));
}

static void handle_side_band(void *context, struct perf_ring *ring UNUSED, struct perf_record *record)
{
    struct bpf_source *source = context;
    struct raw_event *event = &record->raw;
    if (record->type == PERF_RECORD_THROTTLE)
        perf_note_throttling(&source->base);
    if (!record->is_raw)
        return;
    if (event->kind == RAW_LOST)
        event->lost.tasks_or_maps = true;
    else if (!is_followed(source, event))
        return;
    if (event->kind == RAW_EXIT)
        *map_at(&source->dying, event->tid) = true;
    else
        raw_deliver(source->decoder.sink, event);
    if (event->kind == RAW_TASK) {
        event->kind = RAW_WAKE;
        raw_deliver(source->decoder.sink, event);
    }
}

/* A baseline from /proc would be later than the start. Each thread's first switch or sample gives a true one. */
static void deliver_unless_clock(void *context, const struct raw_event *event)
{
    if (event->kind != RAW_CLOCK)
        raw_deliver(context, event);
}

static void survey(struct bpf_source *source, const struct raw_sink *sink)
{
    struct raw_sink without_clocks = {deliver_unless_clock, (void *)sink};
    vec_each (pid, &source->existing)
        procfs_deliver_process(*pid, source->opened, &without_clocks);
    if (source->request->whole_system)
        vec_each (cpu, &source->cpus)
            source_deliver_idle_task(*cpu, source->opened, sink);
    source->surveyed = true;
}

static u64 drain_rings(struct bpf_source *source)
{
    perf_acknowledge(source->base.fd);
    u64 now = clock_now();
    for (size_t i = 0; i < 2 * source->cpus.count; i++)
        source->rings[i].ring->rung = false;
    ring_buffer__consume(source->doorbell);
    streams_merge(&source->streams, now);
    for (size_t i = 0; i < source->cpus.count; i++)
        perf_ring_report_overflow(&source->side_bands[i], now);
    return now;
}

static struct counter_value read_counter(const struct bpf_source *source, u32 event, u32 cpu)
{
    struct counter_value value;
    int fd = source->programs.counters.items[event * source->programs.samples.count + cpu];
    return read(fd, &value, sizeof value) == sizeof value ? value : (struct counter_value){0};
}

static void read_overall_times(struct bpf_source *source)
{
    struct counters *counters = &source->decoder.counters;
    source->times_read = clock_now();
    for (u32 i = 0; i < counters->count; i++) {
        counters->overall[i] = (struct counter_value){0};
        vec_each (cpu, &source->cpus) {
            struct counter_value value = read_counter(source, i, *cpu);
            counters->overall[i].enabled_ns += value.enabled_ns;
            counters->overall[i].running_ns += value.running_ns;
        }
    }
}

/* Charges the threads that are still on a CPU with what its counters have gained since they were last read. */
static void read_counters(struct bpf_source *source, u64 time)
{
    struct counters *counters = &source->decoder.counters;
    vec_each (cpu, &source->cpus) {
        struct counter_value values[MAX_COUNTERS] = {0};
        for (u32 i = 0; i < counters->count; i++) {
            values[i] = read_counter(source, i, *cpu);
            if (source->programs.untimed_counters)
                values[i].enabled_ns = values[i].running_ns = 0;
        }
        struct task_id task = source->decoder.cpus.items[*cpu].running;
        struct raw_event event = {.time = time, .pid = task.pid, .tid = task.tid, .cpu = *cpu};
        counters_charge(counters, (struct counters_reading){.values = values}, &event, source->decoder.sink);
    }
}

static u64 drain(struct source *base, const struct raw_sink *sink, bool last)
{
    struct bpf_source *source = (struct bpf_source *)base;
    source->decoder.sink = sink;
    if (!source->surveyed)
        survey(source, sink);
    if (source->programs.untimed_counters && clock_now() > source->times_read + TIMES_INTERVAL_MS * NS_PER_MS)
        read_overall_times(source);
    u64 now = drain_rings(source);
    if (!last)
        return now;
    /* A parent hears of an exit before the task's last switch, which holds its final clock. */
    u64 deadline = now + LAST_SWITCH_PATIENCE_MS * NS_PER_MS;
    while (map_find(&source->dying, source->request->launched) && now < deadline) {
        usleep(100);
        now = drain_rings(source);
    }
    for (size_t i = 0; i < 2 * source->cpus.count; i++) {
        const struct ring *ring = source->rings[i].ring;
        if (ring->dropped)
            deliver_loss(&source->rings[i], ring->dropped_since, now, ring->dropped);
    }
    read_counters(source, now);
    decoder_finish(&source->decoder, now);
    return now;
}

static void pause_source(struct source *base, bool paused)
{
    programs_pause(&((struct bpf_source *)base)->programs, paused);
}

static void close_source(struct source *base)
{
    struct bpf_source *source = (struct bpf_source *)base;
    ring_buffer__free(source->doorbell);
    programs_close(&source->programs);
    fd_vec_close(&source->fds);
    for (size_t i = 0; source->side_bands && i < source->cpus.count; i++)
        perf_ring_close(&source->side_bands[i]);
    decoder_free(&source->decoder);
    free(source->side_bands);
    free(source->rings);
    vec_free(&source->queue.words);
    vec_free(&source->streams);
    vec_free(&source->cpus);
    vec_free(&source->existing);
    map_free(&source->dying);
    free(source);
}

static struct error *open_side_band(struct bpf_source *source, struct perf_ring *ring, struct perf_target target)
{
    *ring = (struct perf_ring){
        .cpu = target.cpu, .layout = perf_side_band_attr(), .handle = handle_side_band, .context = source};
    /* Each record wakes spent, so that a brief program's files are opened before they can be deleted. */
    TRY(perf_ring_open(ring, SIDE_BAND_BYTES, 1, source->base.fd));
    vec_push(&source->streams, &ring->stream);
    return perf_open_into(&ring->layout, target, ring->fd, &source->fds);
}

static void add_ring(struct bpf_source *source, struct ring_stream *stream, const struct ring_array *rings, u32 cpu)
{
    *stream = (struct ring_stream){
        {.peek = peek_ring, .take = take_ring}, source, ring_array_at(rings, cpu), rings->ring_size, cpu,
        rings == &source->programs.switches,
    };
    vec_push(&source->streams, &stream->stream);
}

static struct error *open_doorbell(struct bpf_source *source)
{
    source->queue = (struct queue_stream){{.peek = peek_queue, .take = take_queue}, .source = source};
    vec_push(&source->streams, &source->queue.stream);
    int fd = source->programs.doorbell_fd;
    source->doorbell = ring_buffer__new(fd, enqueue, &source->queue, NULL);
    if (!source->doorbell ||
        epoll_ctl(source->base.fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}) < 0)
        return error_errno("cannot wait on the BPF rings");
    return NULL;
}

/* A process may fork just before it is followed, so this looks again until it finds none that the programs missed. */
static void follow_existing(struct bpf_source *source)
{
    for (bool found = true; found;) {
        found = false;
        AUTO(vec_free) u32_vec pids = {0};
        source_existing_processes(source->request, &pids);
        vec_each (pid, &pids) {
            if (programs_follows(&source->programs, *pid))
                continue;
            programs_follow(&source->programs, *pid);
            vec_push(&source->existing, *pid);
            found = true;
        }
    }
}

static struct error *start(struct bpf_source *source, const struct event_spec *clock)
{
    const struct source_request *request = source->request;
    bool timer = !(source->base.run_flags & RUN_NMI);
    TRY(perf_check_clock());
    TRY(perf_cpus(&source->cpus));
    TRY(programs_load(&source->programs, request, timer, *vec_last(&source->cpus) + 1));
    source->decoder = (struct decoder){.timer_period_ns = timer ? clock->period : 0,
                                       .stacks = request->stacks,
                                       .counters.count = (u32)request->events.count};
    vec_resize(&source->decoder.cpus, source->programs.samples.count);
    source->base.fd = epoll_create1(EPOLL_CLOEXEC);
    vec_push(&source->fds, source->base.fd);
    TRY(open_doorbell(source));

    struct perf_target target;
    TRY(perf_shared_target(request, &source->fds, &target));
    source->side_bands = NEW_ARRAY(struct perf_ring, source->cpus.count);
    source->rings = NEW_ARRAY(struct ring_stream, 2 * source->cpus.count);
    for (size_t i = 0; i < source->cpus.count; i++) {
        target.cpu = source->cpus.items[i];
        add_ring(source, &source->rings[2 * i], &source->programs.samples, target.cpu);
        add_ring(source, &source->rings[2 * i + 1], &source->programs.switches, target.cpu);
        TRY(open_side_band(source, &source->side_bands[i], target));
        TRY(programs_sample_cpu(&source->programs, request, clock, &source->side_bands[i], &source->base));
    }
    source->opened = clock_now();
    if (request->launched)
        programs_follow(&source->programs, request->launched);
    else if (request->pids.count)
        follow_existing(source);
    else
        source_existing_processes(request, &source->existing);
    return NULL;
}

static struct error *open_source(const struct source_request *request, struct source **opened);

static const struct source_kind bpf_kind = {"bpf", 1, open_source, drain, pause_source, close_source};
REGISTER(source_kind, bpf_kind);

static struct error *open_source(const struct source_request *request, struct source **opened)
{
    struct bpf_source *source = NEW(struct bpf_source);
    source->base =
        (struct source){.kind = &bpf_kind, .run_flags = RUN_PER_CPU, .gives_waits = true, .exact_exits = true};
    source->request = request;
    AUTO(source_close) struct source *base = &source->base;
    struct event_spec clock = {0};
    perf_choose_clock(request, base, &clock);
    struct error *error = start(source, &clock);
    event_spec_free(&clock);
    if (!error)
        *opened = TAKE(base);
    return error;
}
