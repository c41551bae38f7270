#include "record/recorder.h"

enum {
    NAMES_PATIENCE_MS = 100
};

struct error *recording_open(int fd, const struct record_options *options, struct recording **opened)
{
    AUTO(profile_free) struct profile *profile = profile_new();
    struct writer *writer;
    TRY(writer_open(fd, profile, &writer));
    struct recording *recording = *opened = NEW(struct recording);
    *recording = (struct recording){
        .options = options,
        .writer = writer,
        .binaries = binaries_new(&options->symbol_paths),
        .naming = naming_new(profile, writer),
        .unwinder = unwinder_new(),
    };
    recording->profile = TAKE(profile);
    return NULL;
}

size_t recording_await_names(struct recording *recording)
{
    return naming_wait(recording->naming, (u32)recording->profile->runs.count - 1, NAMES_PATIENCE_MS);
}

struct error *recording_finish(struct recording *recording)
{
    while (recording_await_names(recording)) {
    }
    return writer_flush(recording->writer);
}

void recording_free(struct recording *recording)
{
    naming_free(recording->naming);
    unwinder_free(recording->unwinder);
    binaries_free(recording->binaries);
    writer_free(recording->writer);
    profile_free(recording->profile);
    free(recording);
}
