#include "query/matching.h"

static const char *keep(struct matching *matching, const char *text, size_t size)
{
    return strings_text(&matching->strings, strings_add_bytes(&matching->strings, text, size));
}

/* Without what a compiler adds to tell its copies of a function apart, which changes from build to build. */
static size_t stable_length(const char *name)
{
    static const char *const suffixes[] = {" [clone ", ".constprop.", ".isra.", ".part.",
                                           ".cold.",   ".lto_priv.",  ".llvm.", ".__uniq."};
    size_t length = strlen(name), hash = strlen("::h0123456789abcdef");
    if (length > hash && strncmp(name + length - hash, "::h", 3) == 0 &&
        !name[length - 16 + strspn(name + length - 16, "0123456789abcdef")])
        length -= hash;
    for (size_t at = 0; at < COUNT_OF(suffixes); at++) {
        const char *suffix = strstr(name, suffixes[at]);
        bool numbered = suffix && (at == 0 || strspn(suffix + strlen(suffixes[at]), "0123456789"));
        length = numbered ? min_u64(length, (size_t)(suffix - name)) : length;
    }
    return length;
}

/* A library goes by its name without the version. The program may have been renamed, so it goes by none. */
static const char *module_qualifier(struct matching *matching, const struct profile *profile,
                                    const struct module *module)
{
    const char *name = profile_text(profile, module->name), *version = strstr(name, ".so");
    if (strcmp(name, basename(profile_text(profile, vec_last(&profile->runs)->program))) == 0)
        return keep(matching, "", 0);
    return keep(matching, name, version ? (size_t)(version - name) : strlen(name));
}

static bool has_same_file(const struct profile *profile, const struct module *module, const struct profile *other)
{
    struct bytes id = strings_bytes(&profile->strings, module->build_id);
    vec_each (twin, &other->modules) {
        struct bytes twin_id = strings_bytes(&other->strings, twin->build_id);
        if (id.size == twin_id.size && memcmp(id.data, twin_id.data, id.size) == 0 &&
            (id.size || (module->size == twin->size && module->modified_ns == twin->modified_ns)) &&
            strcmp(profile_text(profile, module->name), profile_text(other, twin->name)) == 0)
            return true;
    }
    return false;
}

/* A function with no name is known only by its address, so those of a file that changed are compared as one. */
static struct match *match_functions(struct matching *matching, const struct profile *profile,
                                     const struct profile *other)
{
    AUTO(free) struct match *modules = NEW_ARRAY(struct match, profile->modules.count);
    vec_each (module, &profile->modules) {
        const char *qualifier = module_qualifier(matching, profile, module);
        AUTO(free) char *nameless = text_format("[nameless] in %s", *qualifier ? qualifier : "the program");
        bool same = has_same_file(profile, module, other);
        modules[module - profile->modules.items] =
            (struct match){same ? NULL : keep(matching, nameless, strlen(nameless)), qualifier};
    }
    struct match *matches = NEW_ARRAY(struct match, profile->functions.count);
    for (u32 id = 0; id < profile->functions.count; id++) {
        const struct function *function = &profile->functions.items[id];
        matches[id] = modules[function->module];
        if (!matches[id].name || !(function->flags & FUNCTION_NAMELESS))
            matches[id].name = keep(matching, function_name(profile, id), stable_length(function_name(profile, id)));
    }
    return matches;
}

struct matching matching_of(const struct profile *before, const struct profile *after)
{
    struct matching matching = {0};
    const struct profile *profiles[SIDES] = {before, after};
    /* A name that is in one module on each side is the same function, even if it moved. Pooled text is its own key. */
    AUTO(map_free)
    MAP(
        const char *, struct homes {
            const char *qualifiers[SIDES];
            bool several;
        }) by_name = {0};
    for (enum side side = BEFORE; side < SIDES; side++) {
        matching.functions[side] = match_functions(&matching, profiles[side], profiles[!side]);
        for (size_t id = 0; id < profiles[side]->functions.count; id++) {
            struct match match = matching.functions[side][id];
            struct homes *homes = map_at(&by_name, match.name);
            homes->several |= homes->qualifiers[side] && homes->qualifiers[side] != match.qualifier;
            homes->qualifiers[side] = match.qualifier;
        }
    }
    for (enum side side = BEFORE; side < SIDES; side++)
        for (size_t id = 0; id < profiles[side]->functions.count; id++)
            if (!map_at(&by_name, matching.functions[side][id].name)->several)
                matching.functions[side][id].qualifier = "";
    return matching;
}

void matching_release(struct matching *matching)
{
    free(matching->functions[BEFORE]);
    free(matching->functions[AFTER]);
    strings_free(&matching->strings);
}
