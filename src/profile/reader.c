#include "profile/reader.h"

#include <errno.h>

#include "base/file.h"
#include "base/parallel.h"
#include "profile/decode.h"
#include "profile/merge.h"
#include "profile/repair.h"

enum {
    /* Files are loaded a batch at a time, so that memory holds little more than their merged form. */
    BATCH_SIZE = 2 * PARALLEL_MAX_WORKERS,
    MAX_EVENTS = 4096,
};

static void note_if_partial(struct profile *profile, enum chunk_status rest)
{
    u32 last = (u32)profile->runs.count - 1;
    const struct run *run = &profile->runs.items[last];
    if (rest == CHUNK_WHOLE && run->flags & RUN_FINISHED)
        return;
    const char *cause = rest == CHUNK_DAMAGED ? "the file is damaged"
                        : rest == CHUNK_CUT   ? "the file is cut short"
                                              : "the recorder has not finished it";
    profile_note(profile, last, NOTE_WARNING, "This recording is partial: %s. It holds the first %.1f s of the run.",
                 cause, (double)run->duration / (double)NS_PER_S);
}

/* Weights and queries keep a figure for each event in each of these rows, which the size of a file does not bound. */
static struct error *check_events(const struct profile *profile)
{
    const struct {
        const char *name;
        size_t count, limit;
    } tables[] = {
        {"threads", profile->threads.count - 1, 1 << 25},
        {"functions", profile->functions.count - 1, 1 << 25},
        {"stacks", profile->stacks.count - 1, 1 << 27},
    };
    size_t events = profile->events.count - 1;
    if (events > MAX_EVENTS)
        return error_new("the recording has %zu events, over the limit of %d", events, MAX_EVENTS);
    for (size_t at = 0; at < COUNT_OF(tables); at++)
        if (events * tables[at].count > tables[at].limit)
            return error_new("the recording has %zu events and %zu %s, whose product is over the limit of %zu; "
                             "record fewer events",
                             events, tables[at].count, tables[at].name, tables[at].limit);
    return NULL;
}

static struct error *parse(struct bytes file, size_t workers, struct profile **profile)
{
    AUTO(profile_free) struct profile *parsed = profile_new();
    struct whole_part whole;
    TRY(profile_decode(file, workers, parsed, &whole));
    profile_repair(parsed);
    TRY(check_events(parsed));
    note_if_partial(parsed, whole.rest);
    *profile = TAKE(parsed);
    return NULL;
}

struct error *profile_parse(struct bytes file, struct profile **profile)
{
    return parse(file, PARALLEL_MAX_WORKERS, profile);
}

static struct error *load(const char *path, size_t workers, struct profile **profile)
{
    AUTO(close) int fd = file_open_regular(path);
    if (fd < 0 && errno == EINVAL)
        return error_new("cannot read %s: it is not a regular file", path);
    AUTO(file_unmap) struct bytes file = {0};
    if (fd < 0 || !file_map(fd, &file))
        return error_errno("cannot read %s", path);
    return error_context(parse(file, workers, profile), "%s", path);
}

struct batch {
    const char *const *paths;
    struct profile *parts[BATCH_SIZE];
    struct error *errors[BATCH_SIZE];
};

static void load_part(void *context, size_t index, unsigned worker UNUSED)
{
    struct batch *batch = context;
    batch->errors[index] = load(batch->paths[index], 1, &batch->parts[index]);
}

static struct error *merge_batch(struct merger *merger, const char *const *paths, size_t count)
{
    struct batch batch = {.paths = paths};
    parallel_for(count, PARALLEL_MAX_WORKERS, load_part, &batch);
    struct error *first_error = NULL;
    for (size_t i = 0; i < count; i++) {
        AUTO(profile_free) struct profile *part = batch.parts[i];
        AUTO(error_free) struct error *error = batch.errors[i];
        if (!first_error)
            first_error = TAKE(error);
        if (!first_error)
            merger_add(merger, part);
    }
    return first_error;
}

struct error *profile_load(const char *const *paths, size_t count, struct profile **profile)
{
    if (count == 1)
        return load(paths[0], PARALLEL_MAX_WORKERS, profile);
    AUTO(profile_free) struct profile *whole = profile_new();
    AUTO(merger_free) struct merger *merger = merger_new(whole);
    for (size_t done = 0; done < count; done += BATCH_SIZE) {
        TRY(merge_batch(merger, paths + done, min_u64(count - done, BATCH_SIZE)));
        TRY(error_context(check_events(whole), "cannot merge the files"));
    }
    *profile = TAKE(whole);
    return NULL;
}
