#include "collect/source.h"

#include <fts.h>

#include "base/file.h"
#include "base/text.h"
#include "collect/procfs.h"

DECLARE_REGISTRY(source_kind);

static const struct source_kind *next_best(const struct source_kind *previous)
{
    const struct source_kind *best = NULL;
    registry_each (kind, source_kind)
        if ((!previous || (*kind)->rank > previous->rank) && (!best || (*kind)->rank < best->rank))
            best = *kind;
    return best;
}

struct error *source_open(const char *name, const struct source_request *request, struct source **source)
{
    AUTO(free) char *reasons = text_copy("");
    for (const struct source_kind *kind = next_best(NULL); kind; kind = next_best(kind)) {
        if (name && strcmp(name, kind->name) != 0)
            continue;
        AUTO(error_free) struct error *error = kind->open(request, source);
        if (!error) {
            (*source)->kind = kind;
            return NULL;
        }
        if (name)
            return error_advise(error_context(TAKE(error), "cannot use the %s source", name), "see `spent doctor`");
        AUTO(free) char *earlier = reasons;
        reasons = text_format("%s\n  %s: %s", earlier, kind->name, error->message);
    }
    if (name)
        return error_usage("there is no source named \"%s\"; choose bpf, perf or basic", name);
    return error_new("no source can record this%s\n`spent doctor` shows what this user may do, and how to get more",
                     reasons);
}

void source_close(struct source *source)
{
    vec_each (note, &source->notes)
        free(note->text);
    vec_free(&source->notes);
    source->kind->close(source);
}

void source_note(struct source *source, enum note_level level, const char *format, ...)
{
    vec_push(&source->notes, {level, FORMATTED(format)});
}

static void list_cgroup(const char *path, u32_vec *pids)
{
    AUTO(vec_free) u8_vec text = {0};
    FTS *walk = fts_open((char *const[]){(char *)path, NULL}, FTS_COMFOLLOW | FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    for (FTSENT *entry; walk && (entry = fts_read(walk));) {
        if (entry->fts_info != FTS_D || !file_read(&text, "%s/cgroup.procs", entry->fts_path))
            continue;
        char *rest = (char *)text.items;
        for (char *line; (line = strsep(&rest, "\n")) && *line;)
            vec_push(pids, (u32)strtoul(line, NULL, 10));
    }
    if (walk)
        fts_close(walk);
}

void source_existing_processes(const struct source_request *request, u32_vec *pids)
{
    if (request->whole_system) {
        procfs_processes(pids);
    } else if (request->cgroup) {
        list_cgroup(request->cgroup, pids);
    } else if (request->pids.count) {
        vec_append(pids, request->pids.items, request->pids.count);
        procfs_add_descendants(pids);
    }
}

void source_deliver_idle_task(u32 cpu, u64 time, const struct raw_sink *sink)
{
    AUTO(free) char *name = text_format("idle/%u", cpu);
    struct raw_event event = {.kind = RAW_TASK, .time = time, .tid = SOURCE_IDLE_TID + cpu, .cpu = cpu};
    event.task = (struct raw_task){.name = name, .process_flags = PROCESS_IDLE};
    raw_deliver(sink, &event);
}
