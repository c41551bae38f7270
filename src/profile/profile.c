#include "profile/profile.h"

#include "base/text.h"
#include "profile/schema.h"

struct function_key {
    u32 name, module, file;
};

struct frame_key {
    u64 address, module;
};

/* Finds a table's rows by content. `indexed` rows are in it; any others were appended directly, as loading does. */
#define INDEX(key_type)          \
    struct {                     \
        MAP(key_type, u32) rows; \
        size_t indexed;          \
    }

struct profile_index {
    INDEX(struct module) modules;
    INDEX(struct function_key) functions;
    INDEX(struct location) locations;
    INDEX(struct frame_key) frames;
    INDEX(struct stack) stacks;
};

#define INTERN(table, key_of, row)                                                                     \
    ({                                                                                                 \
        __auto_type index = &profile->index->table;                                                    \
        while (++index->indexed < profile->table.count)                                                \
            *map_at(&index->rows, key_of(profile->table.items[index->indexed])) = (u32)index->indexed; \
        u32 *id = map_at(&index->rows, key_of(row));                                                   \
        if (!*id)                                                                                      \
            *id = (u32)vec_push(&profile->table, row);                                                 \
        index->indexed = profile->table.count - 1;                                                     \
        *id;                                                                                           \
    })

#define WHOLE_ROW(row) (row)
#define FUNCTION_KEY(row) ((struct function_key){(row).name, (row).module, (row).file})
#define FRAME_KEY(row) ((struct frame_key){(row).address, (row).module})

_Static_assert(sizeof(struct module) == 2 * sizeof(u64) + 6 * sizeof(u32), "a key must have no padding");

struct profile *profile_new(void)
{
    struct profile *profile = NEW(struct profile);
    profile->index = NEW(struct profile_index);
    registry_each (table, schema_table)
        if ((*table)->kind == TABLE_REFERENCED)
            any_vec_resize(schema_rows(*table, profile), 1, (*table)->row_size);
    return profile;
}

void profile_free(struct profile *profile)
{
    registry_each (table, schema_table)
        vec_free(schema_rows(*table, profile));
    strings_free(&profile->strings);
    map_free(&profile->index->modules.rows);
    map_free(&profile->index->functions.rows);
    map_free(&profile->index->locations.rows);
    map_free(&profile->index->frames.rows);
    map_free(&profile->index->stacks.rows);
    free(profile->index);
    free(profile);
}

u32 profile_module(struct profile *profile, struct module module)
{
    return INTERN(modules, WHOLE_ROW, module);
}

u32 profile_function(struct profile *profile, struct function function)
{
    return INTERN(functions, FUNCTION_KEY, function);
}

u32 profile_location(struct profile *profile, struct location location)
{
    return INTERN(locations, WHOLE_ROW, location);
}

u32 profile_frame(struct profile *profile, u32 module, u64 address)
{
    struct frame frame = {.address = address, .module = module};
    return INTERN(frames, FRAME_KEY, frame);
}

u32 profile_stack(struct profile *profile, u32 parent, u32 frame)
{
    struct stack stack = {parent, frame};
    return INTERN(stacks, WHOLE_ROW, stack);
}

u32 profile_bracketed_frame(struct profile *profile, const char *name)
{
    /* Each has a module of its own, so that it keeps its row when time is grouped by module. */
    u32 text = profile_string(profile, name);
    u32 module = profile_module(profile, (struct module){.name = text, .kind = MODULE_NONE});
    u32 function = profile_function(profile, (struct function){text, module, .flags = FUNCTION_BRACKETED});
    u32 location = profile_location(profile, (struct location){.function = function});
    u32 frame = profile_frame(profile, module, 0);
    profile->frames.items[frame].location = location;
    return frame;
}

void profile_note(struct profile *profile, u32 run, enum note_level level, const char *format, ...)
{
    AUTO(free) char *sentence = FORMATTED(format);
    u32 text = profile_string(profile, sentence);
    vec_each (note, &profile->notes)
        if (note->run == run && note->text == text)
            return;
    vec_push(&profile->notes, {run, text, level});
}
