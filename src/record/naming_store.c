#include "record/naming_store.h"

#include "profile/source_file.h"

static u32 store_text(struct naming_store *store, const char *text)
{
    u32 *id = map_at(&store->strings, text);
    if (!*id)
        *id = profile_string(store->profile, text);
    return *id;
}

static u32 store_function(struct naming_store *store, u32 module, const struct position *position)
{
    return profile_function(store->profile, (struct function){store_text(store, position->function), module,
                                                              store_text(store, position->declared_file),
                                                              position->declared_line, position->flags});
}

static u32 store_chain(struct naming_store *store, const struct naming_job *job, u32 module, struct chain chain)
{
    u32 location = 0;
    for (u32 i = 0; i < chain.count; i++) {
        const struct position *position = &job->positions.items[chain.first + i];
        location = profile_location(store->profile,
                                    (struct location){store_function(store, module, position),
                                                      store_text(store, position->file), position->line, location});
    }
    return location;
}

/* A name counts for more than a file. */
static int worth(u32 function_flags, bool has_file)
{
    return (function_flags ? 0 : 2) + has_file;
}

static bool improves_on(const struct naming_store *store, const struct position *outer, u32 old_function)
{
    const struct function *old = &store->profile->functions.items[old_function];
    return !old_function || worth(outer->flags, *outer->declared_file) > worth(old->flags, old->file);
}

static void store_frame(struct naming_store *store, const struct naming_job *job, const struct named_frame *named)
{
    struct profile *profile = store->profile;
    struct frame *frame = &profile->frames.items[named->frame];
    const struct location *old = &profile->locations.items[frame->location];
    while (old->caller)
        old = &profile->locations.items[old->caller];
    if (!improves_on(store, &job->positions.items[named->chain.first], old->function))
        return;
    frame->location = store_chain(store, job, frame->module, named->chain);
    if (store->writer)
        writer_touch(store->writer, &profile->frames, named->frame);
}

static void store_code(struct naming_store *store, const struct naming_job *job, const struct named_code *code,
                       const struct named_line *lines)
{
    struct profile *profile = store->profile;
    const struct position *outer = &job->positions.items[lines->chain.first];
    if (!improves_on(store, outer, code->old_function))
        return;
    u32 function = store_function(store, job->module->row, outer);
    u32 bytes = strings_add_bytes(&profile->strings, code->bytes.data, code->bytes.size);
    u32 row = (u32)vec_push(&profile->codes, {code->address, function, bytes}), previous = 0;
    for (u32 i = 0; i < code->line_count; i++) {
        u32 location = store_chain(store, job, job->module->row, lines[i].chain);
        if (location != previous)
            vec_push(&profile->code_lines, {lines[i].address, row, location});
        previous = location;
    }
}

static void store_codes(struct naming_store *store, const struct naming_job *job)
{
    struct profile *profile = store->profile;
    u32 module = job->module->row;
    const struct named_line *lines = job->lines.items;
    vec_each (code, &job->codes) {
        store_code(store, job, code, lines);
        lines += code->line_count;
    }
    vec_each (target, &job->targets)
        vec_push(&profile->code_targets, {target->address, module, store_text(store, target->name)});
    vec_each (source, &job->sources)
        vec_push(&profile->source_files, {module, store_text(store, source->path),
                                          strings_add_bytes(&profile->strings, &source->digest, sizeof source->digest),
                                          source->newer ? SOURCE_FILE_NEWER : 0});
}

void naming_store_job(struct naming_store *store, const struct naming_job *job, u32 run)
{
    vec_each (named, &job->frames)
        store_frame(store, job, named);
    store_codes(store, job);
    vec_each (note, &job->notes)
        profile_note(store->profile, run, NOTE_WARNING, "%s", *note);
}
