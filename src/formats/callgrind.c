/* The callgrind format, for KCachegrind and callgrind_annotate: self cost by line, and inclusive cost by call site. */
#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"
#include "formats/export.h"
#include "formats/paths.h"

/* A line of a function, and the function that it calls there, or 0 for its own cost. */
struct site {
    u32 function, line, callee;
};

/* A name is spelt out once in each of these, and then goes by its number. */
enum name_space {
    OBJECTS,
    FILES,
    FUNCTIONS,
};

struct callgrind {
    FILE *out;
    const struct profile *profile;
    MAP(struct site, u64 *) costs; /* By event. */
    u8 *spelt;                     /* By string: a bit for each name space. */
};

static void add_cost(struct callgrind *callgrind, const struct location *at, u32 callee, u32 event, u64 weight)
{
    if (!weight)
        return;
    /* A line of another file, as in an included table, would split the function in two. */
    const struct function *function = &callgrind->profile->functions.items[at->function];
    u64 **costs =
        map_at(&callgrind->costs, {at->function, at->file == function->file ? at->line : function->line, callee});
    if (!*costs)
        *costs = NEW_ARRAY(u64, callgrind->profile->events.count);
    (*costs)[event] += weight;
}

static u64 add_event(struct callgrind *callgrind, const struct selection *selection, u32 event)
{
    const struct profile *profile = callgrind->profile;
    AUTO(free) struct amount *amounts = selection_by_stack(selection, event);
    AUTO(paths_free) struct paths *paths = paths_new(selection, LABEL_LOCATION);
    for (u32 stack = 1; stack < profile->stacks.count; stack++) {
        u32 leaf = amounts[stack].weight ? paths_add(paths, 0, stack) : 0;
        paths->nodes.items[leaf].self += amounts[stack].weight;
    }
    paths_add_up(paths);

    /* Readers add up the calls to a function for its inclusive cost, so only its outermost call in a stack counts. */
    AUTO(vec_free) u32_vec callers = {0};
    AUTO(free) u32 *active = NEW_ARRAY(u32, profile->functions.count);
    for (u32 id = paths_next(paths, 0); id; id = paths_next(paths, id)) {
        const struct path_node *node = &paths->nodes.items[id];
        const struct location *location = &profile->locations.items[node->label];
        while (callers.count >= node->depth)
            active[callers.items[--callers.count]]--;
        vec_push(&callers, location->function);
        add_cost(callgrind, location, 0, event, node->self);
        if (!active[location->function]++ && node->parent)
            add_cost(callgrind, &profile->locations.items[paths->nodes.items[node->parent].label], location->function,
                     event, node->total);
    }
    return paths->nodes.items[0].total;
}

static void write_name(struct callgrind *callgrind, const char *prefix, const char *key, enum name_space space,
                       u32 name)
{
    fprintf(callgrind->out, "%s%s=(%u)", prefix, key, name + 1);
    if (!(callgrind->spelt[name] & 1 << space)) {
        AUTO(free) char *clean = text_clean(name ? profile_text(callgrind->profile, name) : "???");
        fprintf(callgrind->out, " %s", clean);
    }
    callgrind->spelt[name] |= 1 << space;
    putc('\n', callgrind->out);
}

static void write_function(struct callgrind *callgrind, const char *prefix, u32 id)
{
    const struct function *function = &callgrind->profile->functions.items[id];
    const struct module *module = &callgrind->profile->modules.items[function->module];
    write_name(callgrind, prefix, "ob", OBJECTS, module->path ?: module->name);
    write_name(callgrind, prefix, "fl", FILES, function->file);
    write_name(callgrind, prefix, "fn", FUNCTIONS, function->name);
}

static void write_costs(const struct callgrind *callgrind, const u64 *costs)
{
    for (size_t event = 0; event < callgrind->profile->events.count; event++)
        fprintf(callgrind->out, " %" PRIu64, costs[event]);
    putc('\n', callgrind->out);
}

static void write_heading(const struct callgrind *callgrind, const struct selection *selection, const u64 *totals)
{
    AUTO(free) char *title = text_clean(export_title(callgrind->profile));
    fprintf(callgrind->out,
            "# callgrind format\nversion: 1\ncreator: spent " SPENT_VERSION "\ncmd: %s\npositions: line\nevents: %s_ns",
            title, export_event_name(selection, 0));
    for (u32 event = 1; event < callgrind->profile->events.count; event++) {
        putc(' ', callgrind->out);
        for (const char *at = export_event_name(selection, event); *at; at++)
            putc(isalnum((u8)*at) ? *at : '_', callgrind->out);
    }
    fputs("\nsummary:", callgrind->out);
    write_costs(callgrind, totals);
}

static int by_site(const void *left, const void *right)
{
    const struct site *a = left, *b = right;
    return COMPARE(a->function, b->function) ?: COMPARE(a->line, b->line) ?: COMPARE(a->callee, b->callee);
}

struct error *export_callgrind(FILE *out, const struct selection *selection, u32 event UNUSED)
{
    const struct profile *profile = selection->profile;
    AUTO(free) u8 *spelt = NEW_ARRAY(u8, strings_count(&profile->strings));
    AUTO(free) u64 *totals = NEW_ARRAY(u64, profile->events.count);
    struct callgrind callgrind = {out, profile, .spelt = spelt};
    for (u32 each = 0; each < profile->events.count; each++)
        totals[each] = add_event(&callgrind, selection, each);
    write_heading(&callgrind, selection, totals);

    AUTO(vec_free) VEC(struct site) sites = {0};
    map_each (slot, &callgrind.costs)
        vec_push(&sites, slot->key);
    vec_sort(&sites, by_site);
    vec_each (site, &sites) {
        if (site == sites.items || site->function != site[-1].function) {
            putc('\n', out);
            write_function(&callgrind, "", site->function);
        }
        if (site->callee) {
            write_function(&callgrind, "c", site->callee);
            /* Samples cannot count calls, but the format needs a number. */
            fprintf(out, "calls=1 %u\n", profile->functions.items[site->callee].line);
        }
        AUTO(free) u64 *costs = *map_at(&callgrind.costs, *site);
        fprintf(out, "%u", site->line);
        write_costs(&callgrind, costs);
    }
    map_free(&callgrind.costs);
    return NULL;
}
