/* The flat reports: time or events, grouped by any keys, of one result or of two side by side. */
#include "formats/vtune/reports.h"
#include "query/kinds.h"
#include "query/stacks.h"

enum {
    EFFORTS = EFFORT_OVERHEAD + 1
};

static const char *const key_columns[KEY_COUNT] = {"Function", "Module", "Source File", "Source Line", "Process",
                                                   "Thread",   "PID",    "TID",         "Logical Core"};

struct row {
    struct vtune_result *result; /* The first that has it. */
    struct vtune_place place;
};

/* Places that read the same share a row, which has `width` values. */
struct grouping {
    u32_vec keys;
    u32 key_set;
    struct strings identities;
    VEC(struct row) rows;
    u64_vec values;
    size_t width;

    /* What is being added. */
    struct vtune_result *result;
    MAP(struct vtune_place, u32) row_ids;
    size_t column;
    bool by_effort;
};

static bool has_key(const struct grouping *grouping, enum vtune_key key)
{
    return grouping->key_set & 1U << key;
}

static u32 find_row(struct grouping *grouping, struct vtune_place place)
{
    const struct profile *profile = grouping->result->selection->profile;
    AUTO(vec_free) text_vec parts = {0};
    vec_each (key, &grouping->keys)
        vec_push(&parts, vtune_key_text(grouping->result, *key, place));
    const struct location *location = &profile->locations.items[place.location];
    if (has_key(grouping, KEY_FUNCTION)) {
        vec_push(&parts, function_name(profile, location->function));
        vec_push(&parts, function_module_name(profile, location->function));
        vec_push(&parts, basename(profile_text(profile, profile->functions.items[location->function].file)));
    }
    AUTO(vec_free) u8_vec identity = {0};
    vec_each (part, &parts)
        vec_append(&identity, *part, strlen(*part) + 1);

    u32 id = strings_add_bytes(&grouping->identities, identity.items, identity.count);
    if (id > grouping->rows.count) {
        vec_push(&grouping->rows, {grouping->result, place});
        vec_resize(&grouping->values, id * grouping->width);
    }
    return id;
}

static void add_slice(void *context, const struct slice *slice)
{
    struct grouping *grouping = context;
    const struct selection *selection = grouping->result->selection;
    const struct profile *profile = selection->profile;
    const u32 task_keys = 1U << KEY_PROCESS | 1U << KEY_THREAD | 1U << KEY_PID | 1U << KEY_TID;
    struct vtune_place place = {
        frame_location(profile, profile->stacks.items[slice->stack].frame, selection->filter.no_inline),
        grouping->key_set & task_keys ? slice->thread : 0,
        has_key(grouping, KEY_CPU) ? slice->cpu : 0,
    };
    u32 *id = map_at(&grouping->row_ids, place);
    if (!*id)
        *id = find_row(grouping, place);
    u64 *values = &grouping->values.items[(*id - 1) * grouping->width + grouping->column];
    values[0] += slice->weight;
    if (grouping->by_effort)
        values[1 + selection->analysis->stack_efforts[slice->stack]] += slice->weight;
}

static void add_column(struct grouping *grouping, struct vtune_result *result, u32 event, size_t column)
{
    grouping->result = result;
    grouping->column = column;
    selection_visit(result->selection, event, add_slice, grouping);
    map_free(&grouping->row_ids);
}

static void add_measure(struct table *table, const char *prefix, const char *name, enum column_type type)
{
    table_add_column(table, (struct column){.name = table_keep(table, "%s%s", prefix, name), .type = type});
}

static void measure_time(struct grouping *grouping, struct table *table, struct vtune_result *result)
{
    const char *const parts[1 + EFFORTS] = {"", ":Effective Time", ":Spin Time", ":Overhead Time"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        add_measure(table, "CPU Time", parts[i], COLUMN_SECONDS);
    grouping->width = COUNT_OF(parts);
    grouping->by_effort = true;
    add_column(grouping, result, 0, 0);
}

static void measure_events(struct grouping *grouping, struct table *table, struct vtune_result *result)
{
    const struct profile *profile = result->selection->profile;
    grouping->width = profile->events.count - 1;
    for (u32 event = 1; event < profile->events.count; event++) {
        add_measure(table, "Hardware Event Count:", profile_text(profile, profile->events.items[event].name),
                    COLUMN_COUNT);
        add_column(grouping, result, event, event - 1);
    }
}

static void measure_difference(struct grouping *grouping, struct table *table, struct vtune_result *results)
{
    const char *const prefixes[] = {"Result 1:", "Result 2:", "Difference:"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        add_measure(table, prefixes[i], "CPU Time", COLUMN_SECONDS);
    grouping->width = COUNT_OF(prefixes);
    add_column(grouping, &results[0], 0, 0);
    add_column(grouping, &results[1], 0, 1);
    for (size_t at = 0; at < grouping->values.count; at += grouping->width)
        grouping->values.items[at + 2] = grouping->values.items[at] - grouping->values.items[at + 1];
}

static void add_key(struct grouping *grouping, struct table *table, enum vtune_key key)
{
    if (has_key(grouping, key))
        return;
    grouping->key_set |= 1U << key;
    vec_push(&grouping->keys, key);
    table_add_column(table, (struct column){.name = key_columns[key], .type = COLUMN_TEXT});
}

static void add_rows(const struct grouping *grouping, struct table *table)
{
    const u64 *value = grouping->values.items;
    vec_each (row, &grouping->rows) {
        vec_each (key, &grouping->keys)
            table_add_text(table, vtune_key_text(row->result, *key, row->place));
        for (size_t i = 0; i < grouping->width; i++)
            table_add_integer(table, (i64)*value++);
        if (has_key(grouping, KEY_FUNCTION))
            vtune_add_function_cells(table, row->result,
                                     row->result->selection->profile->locations.items[row->place.location].function);
    }
}

struct table *vtune_hotspots(struct vtune_result *results, size_t count, const u32_vec *keys, bool events)
{
    struct table *table = table_new();
    struct grouping grouping = {0};
    vec_each (key, keys) {
        if (*key == KEY_SOURCE_LINE)
            add_key(&grouping, table, KEY_SOURCE_FILE);
        add_key(&grouping, table, *key);
    }
    if (!keys->count)
        add_key(&grouping, table, KEY_FUNCTION);
    if (count > 1)
        measure_difference(&grouping, table, results);
    else if (events)
        measure_events(&grouping, table, results);
    else
        measure_time(&grouping, table, results);
    if (has_key(&grouping, KEY_FUNCTION))
        vtune_add_function_columns(table);
    add_rows(&grouping, table);
    error_free(table_sort(table, table->columns.items[grouping.keys.count].name, false));

    vec_free(&grouping.keys);
    strings_free(&grouping.identities);
    vec_free(&grouping.rows);
    vec_free(&grouping.values);
    return table;
}
