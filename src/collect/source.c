#include "collect/source.h"

#include <stdarg.h>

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
    char sentence[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    vec_push(&source->notes, {level, text_copy(sentence)});
}
