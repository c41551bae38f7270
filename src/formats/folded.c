/* Folded stacks: "process;root;...;leaf WEIGHT", a line for each stack. */
#include <inttypes.h>

#include "base/text.h"
#include "formats/export.h"
#include "formats/paths.h"

/* The format has no quoting, so a semicolon in a name becomes a colon. */
static const char *folded_name(struct strings *kept, const char *name)
{
    AUTO(free) char *clean = text_clean(*name ? name : ROW_UNKNOWN);
    for (char *semicolon = clean; (semicolon = strchr(semicolon, ';'));)
        *semicolon = ':';
    return strings_text(kept, strings_add(kept, clean));
}

struct error *export_folded(FILE *out, const struct selection *selection, u32 event)
{
    const struct profile *profile = selection->profile;
    AUTO(paths_free) struct paths *paths = paths_of_flames(selection, event);
    AUTO(strings_free) struct strings kept = {0};
    AUTO(free) const char **names = NEW_ARRAY(const char *, strings_count(&profile->strings));
    AUTO(free) size_t *line_ends = NEW_ARRAY(size_t, paths->nodes.count);
    AUTO(vec_free) u8_vec line = {0};
    for (u32 id = paths_next(paths, 0); id; id = paths_next(paths, id)) {
        const struct path_node *node = &paths->nodes.items[id];
        if (!names[node->label])
            names[node->label] = folded_name(&kept, profile_text(profile, node->label));
        line.count = line_ends[node->parent];
        if (node->parent)
            vec_push(&line, ';');
        vec_append(&line, names[node->label], strlen(names[node->label]));
        line_ends[id] = line.count;
        if (node->self) {
            fwrite(line.items, 1, line.count, out);
            fprintf(out, " %" PRIu64 "\n", node->self);
        }
    }
    return NULL;
}
