/*
 * Names generated code. A runtime may write its names long after the code has run, or only as it exits, so a sample
 * gets its frame at once, and the frame is named each second and for good when its process has ended.
 *
 * With a jitdump an address can mean different code at different times, and that too may be learnt late. So an address
 * gets a fresh frame when the dump shows new code there, and also in each new epoch, in case the dump is behind.
 */
#include "base/clock.h"
#include "base/registry.h"
#include "record/instrument.h"
#include "record/jit_files.h"
#include "record/jit_runtime.h"
#include "record/state.h"
#include "symbols/jit_name.h"

#define JIT_MODULE_NAME "[jit]"
#define SHORTEST_EPOCH_NS (20 * NS_PER_MS)

enum {
    EPOCHS_PER_AGE = 16, /* Epochs lengthen with a process's age, so their number grows only as its logarithm. */
    NOTABLE_LIFE = 4,    /* An interpreter earns advice if it lives for a quarter of the run. */
};

struct placed_frame {
    u64 first_time, last_time;
    u32 frame;
};

/* The latest frame of an address. */
struct site {
    u32 placed; /* An index in `frames`. */
    u32 count;  /* How many it has had. */
    u32 epoch, function;
};

struct jit_process {
    u32 row;
    struct jit_files files;
    VEC(struct placed_frame) frames;
    size_t named; /* The frames before this have had a name, if not their last. */
    MAP(u64, struct site) sites;
    MAP(u64, u32) functions; /* Rows, by whether the dump gave it and its number. */
    u64 first_time, epoch_end, dump_read_at;
    u32 epoch;
    bool settled;
};

struct jit {
    struct recorder *recorder;
    struct profile *profile;
    MAP(u32, struct jit_process *) processes;
    MAP(u32, const struct jit_runtime *) runtimes; /* By process. */
    u32 module;                                    /* Of every function, so that processes and runs share them. */
};

static struct error *jit_open(struct recorder *recorder, UNUSED environment *variables, void **self)
{
    struct jit *jit = *self = NEW(struct jit);
    jit->recorder = recorder;
    jit->profile = recorder_recording(recorder)->profile;
    return NULL;
}

static void jit_close(void *self)
{
    struct jit *jit = self;
    map_each (slot, &jit->processes) {
        jit_files_free(&slot->value->files);
        vec_free(&slot->value->frames);
        map_free(&slot->value->sites);
        map_free(&slot->value->functions);
        free(slot->value);
    }
    map_free(&jit->processes);
    map_free(&jit->runtimes);
    free(jit);
}

static struct jit_process *process_of(struct jit *jit, u32 row)
{
    struct jit_process **process = map_at(&jit->processes, row);
    if (!*process) {
        *process = NEW(struct jit_process);
        (*process)->row = row;
        u32 pid = jit->profile->processes.items[row].pid;
        (jit->recorder->live ? jit_files_open : jit_files_open_imported)(&(*process)->files, pid);
    }
    return *process;
}

static void jit_observe(void *self, const struct raw_event *event)
{
    struct jit *jit = self;
    if (event->kind != RAW_MAP)
        return;
    const struct mapped_file *file = &event->map.file;
    const struct jit_runtime *runtime = jit_runtime_of(file->path);
    bool generates = !*file->path || jit_is_dump_path(file->path);
    u32 row = runtime || generates ? recorder_process(jit->recorder, event->pid, event->time) : 0;
    if (row && runtime)
        *map_at(&jit->runtimes, row) = runtime;
    if (row && generates)
        jit_files_observe(&process_of(jit, row)->files, file);
}

static u32 jit_module(struct jit *jit, struct module module)
{
    module.name = module.path = profile_string(jit->profile, JIT_MODULE_NAME);
    module.arch = ARCH_NATIVE;
    module.kind = MODULE_JIT;
    return profile_module(jit->profile, module);
}

static void add_frame(struct jit *jit, struct jit_process *process, struct site *site, u64 address, u64 time)
{
    /* A frame is a module and an address, so each meaning of an address needs a module that no other recording has. */
    u64 started = jit->profile->runs.items[recorder_run(jit->recorder)].started_unix_ns;
    u32 module =
        jit_module(jit, (struct module){.size = process->row, .modified_ns = started, .instance = ++site->count});
    site->placed = (u32)vec_push(&process->frames, {time, time, profile_frame(jit->profile, module, address)});
    site->epoch = process->epoch;
}

static void follow_dump(struct jit_process *process, u64 time)
{
    if (time > process->dump_read_at) {
        process->dump_read_at = clock_now();
        jit_files_read_dump(&process->files);
    }
    process->first_time = process->first_time ?: time;
    if (time >= process->epoch_end) {
        process->epoch++;
        process->epoch_end = time + max_u64(SHORTEST_EPOCH_NS, (time - process->first_time) / EPOCHS_PER_AGE);
    }
}

/* Some runtimes keep their code in shared memory, which has a path. Any other file merely could not be read. */
static bool is_in_real_file(struct jit *jit, u32 process, u64 time, u64 address)
{
    u64 elf_address;
    const struct binary *binary = recorder_binary(jit->recorder, process, time, address, &elf_address);
    const char *path = binary ? binary_identity(binary)->path : NULL;
    return path && strncmp(path, "/memfd:", strlen("/memfd:")) != 0 && strncmp(path, "/dev/", strlen("/dev/")) != 0;
}

static u32 jit_place(void *self, u32 row, u64 time, u64 address)
{
    struct jit *jit = self;
    struct jit_process **known = map_find(&jit->processes, row);
    if (!row || (!(known && map_find(&(*known)->sites, address)) && is_in_real_file(jit, row, time, address)))
        return 0;
    struct jit_process *process = process_of(jit, row);
    if (process->files.dump_fd >= 0)
        follow_dump(process, time);
    const struct jit_code *dump = &process->files.dump;
    struct site *site = map_at(&process->sites, address);
    u32 function = jit_code_find(dump, address, time);
    if (!site->count || site->epoch != process->epoch || site->function != function)
        add_frame(jit, process, site, address, time);
    site->function = function;
    struct placed_frame *placed = &process->frames.items[site->placed];
    placed->last_time = max_u64(placed->last_time, time);
    process->settled = false;
    return placed->frame;
}

/* What one of a process's two files says. */
struct finding {
    struct jit_process *process;
    const struct jit_code *code;
    u32 number;
};

static struct finding find(struct jit *jit, struct jit_process *process, u64 address, u64 time)
{
    for (u32 row = process->row;;) {
        struct jit_process **found = map_find(&jit->processes, row);
        const struct jit_files *files = found ? &(*found)->files : NULL;
        u32 number;
        if (files && (number = jit_code_find(&files->dump, address, time)))
            return (struct finding){*found, &files->dump, number};
        if (files && (number = jit_code_find(&files->map, address, time)))
            return (struct finding){*found, &files->map, number};
        /* A forked child runs the code that its parent made. */
        const struct process *child = &jit->profile->processes.items[row];
        if (!child->parent || (child->flags & PROCESS_EXECED))
            return (struct finding){0};
        row = child->parent;
    }
}

static u32 location_at(struct jit *jit, struct finding finding, u32 function, u64 offset)
{
    const struct jit_line *line = jit_code_line(finding.code, jit_code_function(finding.code, finding.number), offset);
    const struct function *row = &jit->profile->functions.items[function];
    struct location location = {.function = function, .file = row->file};
    const char *file = line ? strings_text(&finding.code->strings, line->file) : NULL,
               *own = profile_text(jit->profile, row->file);
    if (file && !line->file_is_tail)
        location.file = profile_string(jit->profile, jit_name_path(file));
    if (file && (!line->file_is_tail || strcmp(own + excess(strlen(own), strlen(file)), file) == 0))
        location.line = line->line;
    return profile_location(jit->profile, location);
}

static void keep_code(struct jit *jit, struct finding finding, u32 function)
{
    struct profile *profile = jit->profile;
    const struct jit_function *generated = jit_code_function(finding.code, finding.number);
    AUTO(vec_free) u8_vec bytes = {0};
    if (!jit_files_read_code(&finding.process->files, generated, &bytes))
        return;
    u32 code = (u32)vec_push(
        &profile->codes, {generated->start, function, strings_add_bytes(&profile->strings, bytes.items, bytes.count)});
    for (u32 i = 0; i <= generated->line_count; i++) {
        u32 offset = i ? finding.code->lines.items[generated->first_line + i - 1].offset : 0;
        vec_push(&profile->code_lines, {generated->start + offset, code, location_at(jit, finding, function, offset)});
    }
}

static u32 function_of(struct jit *jit, struct finding finding)
{
    bool dumped = finding.code == &finding.process->files.dump;
    u32 *row = map_at(&finding.process->functions, (u64)dumped << 32 | finding.number);
    if (*row)
        return *row;
    struct jit_name name =
        jit_name_parse(strings_text(&finding.code->strings, jit_code_function(finding.code, finding.number)->name));
    *row = profile_function(jit->profile, (struct function){profile_string(jit->profile, name.function), jit->module,
                                                            profile_string(jit->profile, name.file), name.line, 0});
    jit_name_free(&name);
    keep_code(jit, finding, *row);
    return *row;
}

static u32 unknown_location(struct jit *jit)
{
    struct function unknown = {profile_string(jit->profile, ROW_UNKNOWN), jit->module, .flags = FUNCTION_BRACKETED};
    return profile_location(jit->profile, (struct location){.function = profile_function(jit->profile, unknown)});
}

static void name_frame(struct jit *jit, struct jit_process *process, const struct placed_frame *placed)
{
    jit->module = jit->module ?: jit_module(jit, (struct module){0});
    struct frame *frame = &jit->profile->frames.items[placed->frame];
    struct finding finding =
        find(jit, process, frame->address, placed->first_time + (placed->last_time - placed->first_time) / 2);
    /* A runtime may announce code just after it has started to run it. */
    if (!finding.number)
        finding = find(jit, process, frame->address, placed->last_time + SHORTEST_EPOCH_NS);
    u32 location = finding.number ? location_at(jit, finding, function_of(jit, finding),
                                                frame->address - jit_code_function(finding.code, finding.number)->start)
                                  : unknown_location(jit);
    if (frame->location != location)
        writer_touch(recorder_recording(jit->recorder)->writer, &jit->profile->frames, placed->frame);
    frame->location = location;
}

static bool has_gone(struct jit *jit, const struct jit_process *process)
{
    AUTO(free) char *path = text_format("/proc/%u", process->files.pid);
    return process->files.pid &&
           (recorder_process(jit->recorder, process->files.pid, clock_now()) != process->row || access(path, F_OK) < 0);
}

static void name_frames(struct jit *jit, bool last)
{
    map_each (slot, &jit->processes) {
        if (slot->value->settled)
            continue;
        jit_files_read_map(&slot->value->files);
        jit_files_read_dump(&slot->value->files);
    }
    map_each (slot, &jit->processes) {
        struct jit_process *process = slot->value;
        if (process->settled)
            continue;
        process->settled = last || has_gone(jit, process);
        for (size_t i = process->settled ? 0 : process->named; i < process->frames.count; i++)
            name_frame(jit, process, &process->frames.items[i]);
        process->named = process->frames.count;
        if (process->settled)
            jit_files_close(&process->files);
    }
}

static void jit_flush(void *self)
{
    name_frames(self, false);
}

static bool lacks_names(struct jit *jit, u32 row, const struct jit_runtime *runtime)
{
    struct jit_process **process = map_find(&jit->processes, row);
    if (process && ((*process)->files.map.functions.count || (*process)->files.dump.functions.count))
        return false;
    if (!runtime->interprets)
        return process && (*process)->frames.count;
    const struct process *life = &jit->profile->processes.items[row];
    u64 duration = recorder_time(jit->recorder, clock_now());
    return jit->recorder->live && excess(life->end ?: duration, life->start) >= duration / NOTABLE_LIFE;
}

static void jit_finish(void *self)
{
    struct jit *jit = self;
    u32 run = recorder_run(jit->recorder);
    name_frames(jit, true);
    map_each (slot, &jit->processes) {
        const struct jit_files *files = &slot->value->files;
        if (files->refusal && slot->value->frames.count)
            profile_note(jit->profile, run, NOTE_WARNING, "%s", files->refusal);
        if (files->dump.damaged)
            profile_note(jit->profile, run, NOTE_WARNING,
                         "The jitdump of process %u is damaged, so some of its code has no name.", files->pid);
    }
    map_each (slot, &jit->runtimes)
        if (lacks_names(jit, slot->key, slot->value))
            profile_note(jit->profile, run, slot->value->interprets ? NOTE_HINT : NOTE_WARNING, "%s",
                         slot->value->advice);
}

static const struct instrument jit_instrument = {
    .open = jit_open,
    .observe = jit_observe,
    .flush = jit_flush,
    .place = jit_place,
    .finish = jit_finish,
    .close = jit_close,
};
REGISTER(instrument, jit_instrument);
