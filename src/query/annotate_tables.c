/* The parts of `annotate` that are plain tables. */
#include "base/text.h"
#include "query/annotate.h"
#include "query/stacks.h"

static void add_file_and_line(struct table *table, const struct profile *profile, const struct location *location)
{
    table_add_text(table, profile_text(profile, location->file));
    if (location->line)
        table_add_integer(table, location->line);
    else
        table_add_unavailable(table);
}

static struct table *table_with(const struct column *columns, size_t count)
{
    struct table *table = table_new();
    vec_append(&table->columns, columns, count);
    return table;
}

struct table *annotation_table(const struct selection *selection, const struct annotation *annotation)
{
    static const struct column columns[] = {
        {"address", COLUMN_ADDRESS, "Address", false},
        {"file", COLUMN_TEXT, NULL, false},
        {"line", COLUMN_ID, "Line", false},
        {"instruction", COLUMN_TEXT, "Instruction", false},
        {"self_s", COLUMN_SECONDS, "Self", true},
        {"samples", COLUMN_COUNT, NULL, false},
        {"block", COLUMN_ID, NULL, false},
        {"label", COLUMN_TEXT, NULL, false},
        {"loop_depth", COLUMN_ID, NULL, false},
    };
    const struct profile *profile = selection->profile;
    struct table *table = table_with(columns, COUNT_OF(columns));
    for (size_t event = 1; event < annotation->event_count; event++) {
        const char *name = profile_text(profile, profile->events.items[event].name);
        table_add_column(table, (struct column){name, COLUMN_COUNT, name, false});
    }
    table->whole = (i64)annotation->weights[0];
    vec_each (instruction, &annotation->instructions) {
        table_add_integer(table, (i64)instruction->address);
        add_file_and_line(table, profile, &profile->locations.items[instruction->location]);
        table_add_text(table, table_keep(table, "%s", instruction->text));
        table_add_integer(table, (i64)instruction->weights[0]);
        table_add_integer(table, (i64)instruction->samples);
        table_add_integer(table, instruction->block);
        table_add_text(table, instruction->label ? table_keep(table, ".L%u", instruction->label) : "");
        table_add_integer(table, instruction->loop_depth);
        for (size_t event = 1; event < annotation->event_count; event++)
            table_add_integer(table, (i64)instruction->weights[event]);
    }
    vec_each (note, &annotation->notes)
        vec_push(&table->notes, table_keep(table, "%s", *note));
    return table;
}

/* An array by location, for the caller to free: the self time there and in whatever was inlined there. */
static u64 *weigh_locations(const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    AUTO(free) struct amount *amounts = selection_by_stack(selection, 0);
    u64 *weights = NEW_ARRAY(u64, profile->locations.count);
    for (u32 stack = 1; stack < profile->stacks.count; stack++)
        weights[frame_location(profile, profile->stacks.items[stack].frame, false)] += amounts[stack].weight;
    for (size_t location = profile->locations.count; location-- > 1;)
        weights[profile->locations.items[location].caller] += weights[location];
    return weights;
}

/* A function, or a place in one, and its time. */
struct weighed {
    u64 weight;
    u32 row;
};
typedef VEC(struct weighed) weighed_vec;

static int compare_weighed(const void *left, const void *right)
{
    const struct weighed *a = left, *b = right;
    return COMPARE(b->weight, a->weight) ?: COMPARE(a->row, b->row);
}

struct table *annotate_inlined_places(const struct selection *selection, u32 function)
{
    static const struct column columns[] = {
        {"function", COLUMN_FUNCTION, "Inlined into", false},
        {"module", COLUMN_TEXT, NULL, false},
        {"file", COLUMN_TEXT, "File", false},
        {"line", COLUMN_ID, "Line", false},
        {"total_s", COLUMN_SECONDS, "Time", true},
    };
    const struct profile *profile = selection->profile;
    const struct location *locations = profile->locations.items;
    AUTO(free) u64 *weights = weigh_locations(selection);
    AUTO(map_free) MAP(u32, u64) by_place = {0};
    for (u32 location = 1; location < profile->locations.count; location++) {
        if (locations[location].function != function || !locations[location].caller)
            continue;
        /* A copy within a copy of the same function is already counted. */
        u32 place = locations[location].caller;
        while (locations[place].caller && locations[place].function != function)
            place = locations[place].caller;
        if (!locations[place].caller)
            *map_at(&by_place, place) += weights[location];
    }
    AUTO(vec_free) weighed_vec places = {0};
    map_each (place, &by_place)
        vec_push(&places, {place->value, place->key});
    vec_sort(&places, compare_weighed);
    struct table *table = table_with(columns, COUNT_OF(columns));
    vec_each (place, &places) {
        const struct location *location = &locations[place->row];
        vec_push(&table->functions, location->function);
        table_add_text(table, function_name(profile, location->function));
        table_add_text(table, function_module_name(profile, location->function));
        add_file_and_line(table, profile, location);
        table_add_integer(table, (i64)place->weight);
        table->whole += (i64)place->weight;
    }
    return table;
}

static bool is_in(const struct profile *profile, u32 function, const char *place)
{
    const char *file = profile_text(profile, profile->functions.items[function].file);
    return strcmp(function_module_name(profile, function), place) == 0 || strcmp(file, place) == 0 ||
           strcmp(basename(file), place) == 0;
}

static void keep_only(weighed_vec *found, const bool *wanted)
{
    size_t kept = 0;
    for (size_t i = 0; i < found->count; i++)
        if (wanted[i])
            found->items[kept++] = found->items[i];
    found->count = kept ?: found->count;
}

/* A function with that whole name beats one that merely ends so, and one that has time beats one that has none. */
static void find_named(const struct selection *selection, const char *name, const char *place, weighed_vec *found)
{
    const struct profile *profile = selection->profile;
    AUTO(map_free) MAP(u32, size_t) indexes = {0};
    for (u32 function = 1; function < profile->functions.count; function++)
        if (function_is_named(profile, function, name) && (!place || is_in(profile, function, place)))
            *map_at(&indexes, function) = vec_push(found, {.row = function});
    if (found->count < 2)
        return;
    AUTO(free) u64 *weights = weigh_locations(selection);
    for (u32 location = 1; location < profile->locations.count; location++) {
        const size_t *index = map_find(&indexes, profile->locations.items[location].function);
        if (index)
            found->items[*index].weight += weights[location];
    }
    vec_sort(found, compare_weighed);
    AUTO(free) bool *wanted = NEW_ARRAY(bool, found->count);
    for (size_t i = 0; i < found->count; i++)
        wanted[i] = strcmp(function_name(profile, found->items[i].row), name) == 0;
    keep_only(found, wanted);
    for (size_t i = 0; i < found->count; i++)
        wanted[i] = found->items[i].weight;
    keep_only(found, wanted);
}

static void find_qualified(const struct selection *selection, const char *word, weighed_vec *found)
{
    const char *at = strrchr(word, '@');
    if (!at)
        return;
    AUTO(free) char *name = text_format("%.*s", (int)(at - word), word);
    char *end;
    u64 choice = strtoull(at + 1, &end, 10);
    find_named(selection, name, *end ? at + 1 : NULL, found);
    if (*end)
        return;
    if (choice - 1 < found->count)
        found->items[0] = found->items[choice - 1];
    found->count = choice - 1 < found->count;
}

static struct error *no_such_function(const struct profile *profile, const char *word)
{
    AUTO(vec_free) text_vec names = {0};
    for (u32 function = 1; function < profile->functions.count; function++)
        vec_push(&names, function_name(profile, function));
    AUTO(free) char *near = text_suggest(word, names.items, names.count);
    return error_new("no sampled function is named '%s'; %s", word, near ?: "`spent report` lists those that are");
}

struct error *annotate_candidates(const struct selection *selection, const char *word, struct table **candidates)
{
    static const struct column columns[] = {
        {"choice", COLUMN_ID, "Choice", false},    {"function", COLUMN_FUNCTION, "Function", false},
        {"module", COLUMN_TEXT, "Module", false},  {"file", COLUMN_TEXT, "File", false},
        {"self_s", COLUMN_SECONDS, "Time", false},
    };
    const struct profile *profile = selection->profile;
    AUTO(vec_free) weighed_vec found = {0};
    find_named(selection, word, NULL, &found);
    if (!found.count)
        find_qualified(selection, word, &found);
    if (!found.count)
        return no_such_function(profile, word);
    struct table *table = *candidates = table_with(columns, COUNT_OF(columns));
    vec_each (candidate, &found) {
        table_add_integer(table, (i64)vec_push(&table->functions, candidate->row) + 1);
        table_add_text(table, function_name(profile, candidate->row));
        table_add_text(table, function_module_name(profile, candidate->row));
        table_add_text(table, basename(profile_text(profile, profile->functions.items[candidate->row].file)));
        table_add_integer(table, (i64)candidate->weight);
    }
    return NULL;
}
