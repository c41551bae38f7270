#include "record/revise.h"

#include "record/naming.h"

enum {
    WAIT_MS = 1000
};

/* NULL if nothing can show that a file is the one that was recorded. */
static struct binary *reopen(struct binaries *binaries, const struct profile *profile, const struct module *module)
{
    struct mapped_file file = {
        .path = profile_text(profile, module->path),
        .root_fd = -1,
        .build_id = strings_bytes(&profile->strings, module->build_id),
    };
    struct binary *binary = binaries_open(binaries, &file);
    const struct binary_identity *found = binary_identity(binary);
    /* With a build-id, a debug file alone will do, unless the addresses are offsets into the missing binary. */
    if (module->build_id)
        return !found->problem || module->size ? binary : NULL;
    /* Copying tools often keep only whole seconds. */
    return !found->problem && found->size == module->size &&
                   found->modified_ns / NS_PER_S == module->modified_ns / NS_PER_S
               ? binary
               : NULL;
}

size_t revise_names(struct profile *profile, struct writer *writer, const struct symbol_paths *paths)
{
    struct binaries *binaries = binaries_new(paths);
    AUTO(free) struct binary **by_module = NEW_ARRAY(struct binary *, profile->modules.count);
    AUTO(free) bool *tried = NEW_ARRAY(bool, profile->modules.count);
    AUTO(vec_free) u32_vec before = {0};
    vec_each (frame, &profile->frames) {
        const struct module *module = &profile->modules.items[frame->module];
        vec_push(&before, frame->location);
        if (frame->module && module->kind == MODULE_FILE && !tried[frame->module] &&
            !profile->locations.items[frame->location].file) {
            tried[frame->module] = true;
            by_module[frame->module] = reopen(binaries, profile, module);
        }
    }
    struct naming *naming = naming_new(profile, writer);
    naming_revise(naming, by_module);
    while (naming_wait(naming, profile->runs.count > 1, WAIT_MS))
        continue;
    naming_free(naming);
    binaries_free(binaries);
    size_t improved = 0;
    for (size_t i = 0; i < before.count; i++)
        improved += profile->frames.items[i].location != before.items[i];
    return improved;
}
