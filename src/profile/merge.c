#include "profile/merge.h"

#include "profile/columns.h"

struct code_key {
    u64 address, function;
};

struct merger {
    struct profile *whole;
    MAP(struct module, u32) modules;
    MAP(struct frame, u32) frames;
    MAP(struct code_key, u32) codes;
    MAP(struct code_target, bool) code_targets;
    MAP(struct source_file, bool) source_files;

    /* Of the part that is being added: for each table, and for the strings under NULL, every row's id in the whole. */
    MAP(const struct schema_table *, u32 *) new_ids;
    size_t codes_before;
};

/* Takes a row whose references are already to the whole, and returns its id there, which may be an older row's. */
typedef u32 row_unifier(struct merger *merger, void *row);

static u32 unify_event(struct merger *merger, void *row)
{
    const struct event *event = row;
    for (u32 id = 1; id < merger->whole->events.count; id++) {
        struct event *known = &merger->whole->events.items[id];
        if (known->name == event->name && !((known->flags ^ event->flags) & EVENT_COUNT_ONLY)) {
            known->flags |= event->flags & EVENT_SCALED;
            return id;
        }
    }
    return (u32)vec_push(&merger->whole->events, *event);
}

static u32 unify_module(struct merger *merger, void *row)
{
    struct module module = *(struct module *)row;
    /* Copies of one build differ in place and date from host to host. */
    struct module identity =
        module.build_id ? (struct module){.name = module.name, .build_id = module.build_id} : module;
    u32 *id = map_at(&merger->modules, identity);
    return *id ? *id : (*id = (u32)vec_push(&merger->whole->modules, module));
}

static u32 unify_function(struct merger *merger, void *row)
{
    return profile_function(merger->whole, *(struct function *)row);
}

static u32 unify_location(struct merger *merger, void *row)
{
    return profile_location(merger->whole, *(struct location *)row);
}

/* By location too: one host may have had debug info that another lacked, or its kernel at another address. */
static u32 unify_frame(struct merger *merger, void *row)
{
    u32 *id = map_at(&merger->frames, *(struct frame *)row);
    return *id ? *id : (*id = (u32)vec_push(&merger->whole->frames, *(struct frame *)row));
}

static u32 unify_stack(struct merger *merger, void *row)
{
    const struct stack *stack = row;
    return profile_stack(merger->whole, stack->parent, stack->frame);
}

static u32 unify_code(struct merger *merger, void *row)
{
    const struct code *code = row;
    u32 *id = map_at(&merger->codes, {code->address, code->function});
    return *id ? *id : (*id = (u32)vec_push(&merger->whole->codes, *code));
}

static u32 unify_code_line(struct merger *merger, void *row)
{
    const struct code_line *line = row;
    if (line->code >= merger->codes_before)
        vec_push(&merger->whole->code_lines, *line);
    return 0;
}

#define ADD_ONCE(table, row)                                                            \
    ({                                                                                  \
        VEC_ITEM(&merger->whole->table) copy = *(VEC_ITEM(&merger->whole->table) *)row; \
        bool *seen = map_at(&merger->table, copy);                                      \
        if (!*seen)                                                                     \
            vec_push(&merger->whole->table, copy);                                      \
        *seen = true;                                                                   \
    })

static u32 unify_code_target(struct merger *merger, void *row)
{
    ADD_ONCE(code_targets, row);
    return 0;
}

static u32 unify_source_file(struct merger *merger, void *row)
{
    ADD_ONCE(source_files, row);
    return 0;
}

/* Each refers only to those before it, and to itself. */
static const struct {
    const char *table;
    row_unifier *unify;
} unified_tables[] = {
    {"events", unify_event},
    {"modules", unify_module},
    {"functions", unify_function},
    {"locations", unify_location},
    {"frames", unify_frame},
    {"stacks", unify_stack},
    {"codes", unify_code},
    {"code_lines", unify_code_line},
    {"code_targets", unify_code_target},
    {"source_files", unify_source_file},
};

static bool is_unified(const struct schema_table *table)
{
    for (size_t i = 0; i < COUNT_OF(unified_tables); i++)
        if (strcmp(unified_tables[i].table, table->name) == 0)
            return true;
    return false;
}

struct merger *merger_new(struct profile *whole)
{
    struct merger *merger = NEW(struct merger);
    merger->whole = whole;
    return merger;
}

void merger_free(struct merger *merger)
{
    map_free(&merger->modules);
    map_free(&merger->frames);
    map_free(&merger->codes);
    map_free(&merger->code_targets);
    map_free(&merger->source_files);
    free(merger);
}

static void number_rows(struct merger *merger, const struct profile *part)
{
    u32 *strings = *map_at(&merger->new_ids, NULL) = NEW_ARRAY(u32, strings_count(&part->strings));
    for (u32 id = 1; id < strings_count(&part->strings); id++) {
        struct bytes text = strings_bytes(&part->strings, id);
        strings[id] = strings_add_bytes(&merger->whole->strings, text.data, text.size);
    }
    /* As if every row were appended. unify_rows() corrects that. */
    registry_each (table, schema_table) {
        if ((*table)->kind == TABLE_STREAMED)
            continue;
        size_t count = schema_rows(*table, part)->count, first = (*table)->kind == TABLE_REFERENCED;
        u32 *ids = *map_at(&merger->new_ids, *table) = NEW_ARRAY(u32, count);
        for (size_t id = first; id < count; id++)
            ids[id] = (u32)(schema_rows(*table, merger->whole)->count + id - first);
    }
}

/* A column that refers to rows, and their new ids. */
struct reference {
    struct schema_column column;
    const u32 *new_ids;
};
typedef VEC(struct reference) reference_vec;

static reference_vec references_of(struct merger *merger, const struct schema_table *table)
{
    reference_vec references = {0};
    for (const struct schema_column *column = table->columns; column < table->columns + table->column_count; column++)
        if (column->refers_to)
            vec_push(&references, {*column, *map_at(&merger->new_ids, table_named(column->refers_to))});
    return references;
}

static inline void renumber(const reference_vec *references, void *row)
{
    vec_each (reference, references)
        column_set(&reference->column, row, reference->new_ids[column_get(&reference->column, row)]);
}

static void unify_rows(struct merger *merger, struct profile *part, const struct schema_table *table,
                       row_unifier *unify)
{
    AUTO(vec_free) reference_vec references = references_of(merger, table);
    u32 *new_ids = *map_at(&merger->new_ids, table);
    for (size_t id = table->kind == TABLE_REFERENCED; id < schema_rows(table, part)->count; id++) {
        void *row = table_row_at(table, part, id);
        renumber(&references, row);
        u32 new_id = unify(merger, row);
        if (new_ids)
            new_ids[id] = new_id;
    }
}

static void append_rows(struct merger *merger, const struct profile *part, const struct schema_table *table)
{
    size_t first = table->kind == TABLE_REFERENCED, count = schema_rows(table, part)->count - first;
    if (!count)
        return;
    AUTO(vec_free) reference_vec references = references_of(merger, table);
    u8 *rows = any_vec_extend(schema_rows(table, merger->whole), count, table->row_size);
    memcpy(rows, table_row_at(table, part, first), count * table->row_size);
    for (size_t i = 0; i < count; i++)
        renumber(&references, rows + i * table->row_size);
}

void merger_add(struct merger *merger, struct profile *part)
{
    merger->codes_before = merger->whole->codes.count;
    number_rows(merger, part);
    for (size_t i = 0; i < COUNT_OF(unified_tables); i++)
        unify_rows(merger, part, table_named(unified_tables[i].table), unified_tables[i].unify);
    registry_each (table, schema_table)
        if (!is_unified(*table))
            append_rows(merger, part, *table);
    map_each (slot, &merger->new_ids)
        free(slot->value);
    map_free(&merger->new_ids);
}
