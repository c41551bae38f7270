#include "formats/perf/import.h"

#include <inttypes.h>
#include <sys/utsname.h>

#include "formats/perf/kernel.h"
#include "formats/perf/meaning.h"
#include "formats/perf/stream.h"
#include "record/instrument.h"

enum {
    RECORDS_BETWEEN_FLUSHES = 16384,
    RECORDS_BETWEEN_NAMINGS = 64, /* So that names are found on other CPUs meanwhile. */
    LAST_KNOWN_RECORD = 22,
    CACHE_LINE_SIZE = 64,
};

#define LAUNCHER "perf-exec"
#define AFTERLIFE_NS (100 * NS_PER_MS)

/* perf counts nothing by thread, so totals are added up here from samples. */
struct task {
    u32 pid;
    u64 cpu_ns;
    u64 last_sampled, last_seen;
    bool exiting;
    u64_vec totals; /* By event. */
};

struct importer {
    struct perf_stream stream;
    struct meanings meanings;
    struct perf_kernel kernel;
    struct profile *profile;
    struct recorder *recorder;
    struct raw_sink sink;
    MAP(u32, struct task) tasks;
    MAP(u64, u64) group_totals; /* By the counter's id. */
    MAP(u32, u64) unread;       /* By the record's type. */
    VEC(struct raw_event) exits;
    size_t exits_delivered;
    u64 now, samples, hidden_samples;
    bool has_switches;
    u32 program, launcher;
};

static void cleanup_importer(struct importer *importer)
{
    cleanup_recorder_free(&importer->recorder);
    perf_stream_close(&importer->stream);
    free(importer->meanings.events);
    vec_free(&importer->kernel.chain);
    map_each (slot, &importer->tasks)
        vec_free(&slot->value.totals);
    map_free(&importer->tasks);
    map_free(&importer->group_totals);
    map_free(&importer->unread);
    vec_free(&importer->exits);
}

/* An event of another kind, at the same time and of the same task. */
static struct raw_event beside(const struct raw_event *raw, enum raw_kind kind)
{
    return (struct raw_event){.kind = kind, .time = raw->time, .pid = raw->pid, .tid = raw->tid, .cpu = raw->cpu};
}

static struct task *start_task(struct importer *importer, const struct raw_event *raw)
{
    struct task *task = map_at(&importer->tasks, raw->tid);
    vec_free(&task->totals);
    *task = (struct task){.pid = raw->pid, .last_sampled = raw->time, .last_seen = raw->time};
    return task;
}

static void deliver_clock(struct importer *importer, const struct raw_event *raw, const struct task *task)
{
    struct raw_event clock = beside(raw, RAW_CLOCK);
    clock.clock.cpu_ns = task->cpu_ns;
    if (!importer->has_switches)
        raw_deliver(&importer->sink, &clock);
}

static const char *first_name(const struct importer *importer, const struct raw_event *raw)
{
    if (raw->kind == RAW_NAME)
        return raw->name;
    if (!raw->pid)
        return "swapper";
    return raw->pid == importer->launcher ? LAUNCHER : NULL;
}

/* A task that was there before perf first shows up in a record of any kind. */
static struct task *find_task(struct importer *importer, const struct raw_event *raw)
{
    struct task *task = map_find(&importer->tasks, raw->tid);
    if (task && task->pid == raw->pid) {
        task->last_seen = raw->time;
        return task;
    }
    task = start_task(importer, raw);
    if (raw->kind == RAW_EXEC)
        return task;
    struct raw_event birth = beside(raw, RAW_TASK);
    birth.task = (struct raw_task){
        .parent_pid = raw->kind == RAW_TASK ? raw->task.parent_pid : 0,
        .name = first_name(importer, raw),
        .existing = true,
        .process_flags = raw->pid ? 0 : PROCESS_IDLE,
    };
    raw_deliver(&importer->sink, &birth);
    deliver_clock(importer, raw, task);
    return task;
}

/* From switches, the recorder counts CPU time itself. */
static void set_state(struct importer *importer, const struct raw_event *raw, enum thread_state state)
{
    struct raw_event change = beside(raw, RAW_SWITCH);
    change.state = state;
    if (importer->has_switches)
        raw_deliver(&importer->sink, &change);
}

static void deliver_time_sample(struct importer *importer, const struct raw_event *raw, struct task *task)
{
    raw_deliver(&importer->sink, raw);
    task->cpu_ns += meanings_time(&importer->meanings, raw->time - task->last_sampled);
    task->last_sampled = raw->time;
    deliver_clock(importer, raw, task);
}

static void deliver_event_sample(struct importer *importer, struct raw_event *raw, struct task *task, u32 event,
                                 u64 count)
{
    if (!event || !count)
        return;
    raw->sample.event = event;
    raw_deliver(&importer->sink, raw);
    vec_resize(&task->totals, importer->profile->events.count);
    struct raw_event total = beside(raw, RAW_COUNT);
    total.count = (struct raw_count){.total = task->totals.items[event] += count, .event = event};
    raw_deliver(&importer->sink, &total);
}

/* A group's leader samples for all its members, and reads their running totals. */
static void deliver_group(struct importer *importer, struct perf_record *record, struct task *task, u64 format)
{
    for (struct cursor members = cursor_over(record->group); cursor_left(&members);) {
        u64 total = cursor_u64(&members), id = cursor_u64(&members);
        cursor_bytes(&members, format & PERF_FORMAT_LOST ? sizeof(u64) : 0);
        const u32 *index = map_find(&importer->stream.header.event_by_id, id);
        if (!index || *index >= importer->meanings.count)
            continue;
        u64 *previous = map_at(&importer->group_totals, id), count = excess(total, *previous);
        *previous = total;
        deliver_event_sample(importer, &record->raw, task, importer->meanings.events[*index].event, count);
    }
}

/* The bytes are in no cache, and the unwinder would wait for them one frame at a time. */
static void prefetch_stack(struct bytes stack)
{
    for (size_t at = 0; at < stack.size; at += CACHE_LINE_SIZE)
        __builtin_prefetch(stack.data + at);
}

static void add_sample(struct importer *importer, struct perf_record *record, u32 index)
{
    struct raw_event *raw = &record->raw;
    const struct perf_event_attr *attr = &importer->stream.header.events.items[index].attr;
    const struct event_meaning *meaning = &importer->meanings.events[index];
    if (!(attr->sample_type & PERF_SAMPLE_TIME)) /* Each needs a moment of its own, to be told apart by its count. */
        raw->time = importer->now += meaning->time ? importer->meanings.period_ns : 1;
    struct task *task = find_task(importer, raw);
    importer->samples++;
    prefetch_stack(raw->sample.stack.copy.bytes);
    /* perf does not record what a late timer missed, so samples stay where they landed, as in its own report. */
    raw->sample.flags = 0;
    importer->hidden_samples += !perf_kernel_translate(&importer->kernel, &raw->sample.stack);
    set_state(importer, raw, STATE_RUNNING);
    if (meaning->time)
        deliver_time_sample(importer, raw, task);
    else if (!importer->meanings.time && !importer->has_switches && meaning->event == 1)
        raw_deliver(&importer->sink, raw); /* Worth no time, but it is what a report counts as samples. */
    if (record->group.size && attr->read_format & PERF_FORMAT_ID)
        deliver_group(importer, record, task, attr->read_format);
    else
        deliver_event_sample(importer, raw, task, meaning->event,
                             record->period
                                 ?: attr->freq ? 1
                                               : attr->sample_period);
}

static void add_map(struct importer *importer, struct perf_record *record)
{
    struct perf_header *header = &importer->stream.header;
    struct mapped_file *file = &record->raw.map.file;
    bool in_kernel = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER;
    if (!file->build_id.size)
        file->build_id = perf_header_build_id(header, in_kernel ? "[kernel.kallsyms]" : file->path);
    if (in_kernel) {
        struct utsname here;
        perf_kernel_map(&importer->kernel, &record->raw.map,
                        !header->release || (uname(&here) == 0 && strcmp(here.release, header->release) == 0));
        return;
    }
    find_task(importer, &record->raw);
    raw_deliver(&importer->sink, &record->raw);
}

/* A thread runs on for a moment after its exit record, and per-CPU events still sample it. So exits are held back. */
static void deliver_exits(struct importer *importer, u64 before)
{
    for (; importer->exits_delivered < importer->exits.count; importer->exits_delivered++) {
        struct raw_event *ending = &importer->exits.items[importer->exits_delivered];
        if (ending->time >= before)
            return;
        struct task *task = map_find(&importer->tasks, ending->tid);
        if (!task || !task->exiting)
            continue;
        ending->time = task->last_seen;
        raw_deliver(&importer->sink, ending);
        vec_free(&task->totals);
        map_remove(&importer->tasks, ending->tid);
    }
    importer->exits.count = importer->exits_delivered = 0;
}

static void add_task_record(struct importer *importer, struct raw_event *raw, bool described)
{
    /* The child that perf has forked to run the program is of no interest until it does. */
    if (described && raw->kind == RAW_NAME && strcmp(raw->name, LAUNCHER) == 0) {
        importer->launcher = raw->pid;
        return;
    }
    if (raw->kind == RAW_TASK && !described) {
        raw_deliver(&importer->sink, raw);
        start_task(importer, raw);
        set_state(importer, raw, STATE_RUNNABLE);
        return;
    }
    if (raw->kind == RAW_EXIT && !map_find(&importer->tasks, raw->tid))
        return;
    struct task *task = find_task(importer, raw);
    if (raw->kind == RAW_EXIT) {
        task->exiting = true;
        vec_push(&importer->exits, *raw);
    } else if (raw->kind != RAW_TASK) {
        raw_deliver(&importer->sink, raw);
    }
    if (raw->kind == RAW_EXEC) {
        task->exiting = false; /* It was the leader that ended, and another thread has taken its id. */
        importer->program = importer->program ?: profile_string(importer->profile, raw->exec.name);
        deliver_clock(importer, raw, task); /* The new program's baseline. */
        set_state(importer, raw, STATE_RUNNING);
    }
}

static void add_record(struct importer *importer, struct perf_record *record, u32 event)
{
    struct raw_event *raw = &record->raw;
    bool described = !raw->time;
    raw->time = importer->now = max_u64(importer->now, raw->time);
    deliver_exits(importer, excess(raw->time, AFTERLIFE_NS));
    if (!raw->pid) /* Every CPU's idle task has the id 0. */
        raw->tid = SOURCE_IDLE_TID + raw->cpu;
    bool is_data_mapping = record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2;
    if (event >= importer->meanings.count || !record->is_raw) {
        *map_at(&importer->unread, record->type) += !is_data_mapping;
    } else if (raw->kind == RAW_SAMPLE) {
        add_sample(importer, record, event);
    } else if (raw->kind == RAW_MAP) {
        add_map(importer, record);
    } else if (raw->kind == RAW_LOST) {
        raw->lost.since = raw->time;
        raw_deliver(&importer->sink, raw);
    } else {
        add_task_record(importer, raw, described);
    }
}

static void start_run(struct importer *importer, struct recording *recording)
{
    const struct perf_header *header = &importer->stream.header;
    struct profile *profile = importer->profile;
    meanings_open(&importer->meanings, header, profile);
    importer->now = importer->stream.first_time;
    struct run run = {
        .started_unix_ns = header->unix_ns ? header->unix_ns + importer->now - header->timestamp : 0,
        .period_ns = importer->meanings.period_ns,
        .host = profile_string(profile, header->host),
        .kernel = profile_string(profile, header->release),
        .cpu_model = profile_string(profile, header->cpu_model),
        .source = profile_string(profile, "perf.data"),
        .clock = profile_string(profile, importer->meanings.timer_name),
        .arch = perf_stream_arch(&importer->stream),
        .cpus = header->cpus ?: 1,
    };
    vec_each (event, &header->events) {
        importer->has_switches |= event->attr.context_switch;
        run.flags |= event->attr.sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER) ? RUN_STACKS : 0;
    }
    if (importer->meanings.time == TIME_CYCLES && run.arch == ARCH_X86_64)
        run.flags |= RUN_NMI;
    if (importer->has_switches && importer->meanings.timer.exclude_kernel)
        run.flags |= RUN_KERNEL_HIDDEN;
    importer->recorder = recorder_new(recording, &run, importer->now, false);
    importer->sink = recorder_sink(importer->recorder);
}

static void note_unread_records(struct importer *importer, u32 run)
{
    static const char *const names[LAST_KNOWN_RECORD + 1] = {[PERF_RECORD_THROTTLE] = "THROTTLE",
                                                             [PERF_RECORD_UNTHROTTLE] = "UNTHROTTLE",
                                                             [PERF_RECORD_READ] = "READ",
                                                             [PERF_RECORD_SAMPLE] = "SAMPLE",
                                                             [PERF_RECORD_AUX] = "AUX",
                                                             [PERF_RECORD_ITRACE_START] = "ITRACE_START",
                                                             [PERF_RECORD_NAMESPACES] = "NAMESPACES",
                                                             [PERF_RECORD_KSYMBOL] = "KSYMBOL",
                                                             [PERF_RECORD_BPF_EVENT] = "BPF_EVENT",
                                                             [PERF_RECORD_CGROUP] = "CGROUP",
                                                             [PERF_RECORD_TEXT_POKE] = "TEXT_POKE",
                                                             [PERF_RECORD_AUX_OUTPUT_HW_ID] = "AUX_OUTPUT_HW_ID",
                                                             [LAST_KNOWN_RECORD] = "CALLCHAIN_DEFERRED"};
    AUTO(free) char *list = NULL;
    bool matters = false;
    for (u32 type = 0; type < TOOL_ATTR; type++) {
        u64 count = *map_at(&importer->unread, type);
        if (!count)
            continue;
        AUTO(free) char *before = list, *number = text_format("of type %u", type);
        list = text_format("%s%s%" PRIu64 " %s", before ?: "", before ? ", " : "", count,
                           type <= LAST_KNOWN_RECORD && names[type] ? names[type] : number);
        matters |= type < PERF_RECORD_NAMESPACES || type > PERF_RECORD_TEXT_POKE;
    }
    if (list)
        profile_note(importer->profile, run, matters ? NOTE_WARNING : NOTE_HINT,
                     "These records in perf.data were not used: %s.", list);
}

static void add_notes(struct importer *importer, u32 run)
{
    const struct perf_stream *stream = &importer->stream;
    struct profile *profile = importer->profile;
    if (stream->early_end || stream->header.unfinished)
        profile_note(profile, run, NOTE_WARNING, "perf.data is partial: %s.",
                     stream->early_end ?: "perf did not finish it");
    if (stream->malformed)
        profile_note(profile, run, NOTE_WARNING, "%" PRIu64 " malformed records in perf.data were skipped.",
                     stream->malformed);
    if (stream->hardware_traces)
        profile_note(
            profile, run, NOTE_WARNING,
            "The AUXTRACE records in perf.data were not decoded; `perf inject --itrace` makes samples of them.");
    vec_each (event, &stream->header.events)
        if (event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK)
            profile_note(profile, run, NOTE_WARNING,
                         "The branch stacks (LBR) in perf.data were not used; record with --call-graph dwarf or fp.");
    if (importer->hidden_samples)
        profile_note(profile, run, NOTE_WARNING,
                     "%" PRIu64 " samples are " ROW_KERNEL
                     ": their names need an import as root, on the kernel that perf ran on.",
                     importer->hidden_samples);
    if (!importer->has_switches && importer->meanings.time == TIME_NONE)
        profile_note(profile, run, NOTE_WARNING,
                     "perf sampled neither a clock nor cycles, so there is no CPU time; `spent report` has a column "
                     "for each event.");
    else if (!importer->has_switches)
        profile_note(profile, run, NOTE_HINT,
                     "CPU time is estimated from the samples; `perf record --switch-events` would count it.");
    note_unread_records(importer, run);
}

static struct error *check_file(const struct perf_stream *stream, bool has_records)
{
    if (stream->header.is_directory)
        return error_new("it is in the directory format of `perf record --threads`; record again without that option");
    if (!perf_stream_arch(stream))
        return error_new("it was recorded on %s, and spent reads only x86-64 and arm64", stream->header.machine);
    if (!has_records)
        return error_new("it holds no records%s%s", stream->early_end ? ": " : "", stream->early_end ?: "");
    return NULL;
}

struct error *perf_import(struct bytes file, struct recording *recording, const struct import_progress *progress)
{
    AUTO(importer) struct importer importer = {.profile = recording->profile};
    TRY(perf_stream_open(&importer.stream, file));
    struct perf_record record;
    u32 event;
    bool more = perf_stream_next(&importer.stream, &record, &event);
    TRY(check_file(&importer.stream, more));
    start_run(&importer, recording);
    TRY(recorder_open_instruments(importer.recorder, NULL));
    for (u64 count = 1; more; count++, more = perf_stream_next(&importer.stream, &record, &event)) {
        add_record(&importer, &record, event);
        if (count % RECORDS_BETWEEN_NAMINGS == 0)
            naming_update(recording->naming, recorder_run(importer.recorder));
        if (count % RECORDS_BETWEEN_FLUSHES)
            continue;
        TRY(recorder_flush(importer.recorder, importer.now));
        progress->update(progress->context, importer.samples);
    }
    deliver_exits(&importer, UINT64_MAX);
    u32 run = recorder_run(importer.recorder);
    add_notes(&importer, run);
    struct run *row = &importer.profile->runs.items[run];
    row->program = row->command = importer.program ?: row->source;
    row->period_ns = importer.meanings.period_ns;
    recorder_finish(importer.recorder, importer.now, 0);
    return NULL;
}
