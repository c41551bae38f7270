#include "profile/columns.h"

#include "profile/chunk.h"

#define ROW_IDS "@row"

enum encoding {
    ENCODING_PLAIN,
    ENCODING_DELTA,
};

struct stored_column {
    const char *name;
    u8 encoding, width;
    const u8 *planes;
};

const struct schema_table *table_named(const char *name)
{
    registry_each (table, schema_table)
        if (strcmp((*table)->name, name) == 0)
            return *table;
    return NULL;
}

static size_t row_id(const struct row_set *rows, size_t index)
{
    return rows->ids ? rows->ids[index] : rows->first + index;
}

/* Zigzag coding keeps small negative differences small. */
static void take_differences(u64 *values, size_t count)
{
    u64 previous = 0;
    for (size_t i = 0; i < count; i++) {
        u64 difference = values[i] - previous;
        previous = values[i];
        values[i] = difference << 1 ^ -(difference >> 63);
    }
}

static void put_column(u8_vec *payload, const char *name, bool delta, u64 *values, size_t count)
{
    if (delta)
        take_differences(values, count);
    u64 bits = 0;
    for (size_t i = 0; i < count; i++)
        bits |= values[i];
    if (!bits)
        return;
    unsigned width = sizeof bits - (unsigned)__builtin_clzll(bits) / 8;
    vec_append(payload, name, strlen(name) + 1);
    vec_push(payload, delta ? ENCODING_DELTA : ENCODING_PLAIN);
    vec_push(payload, (u8)width);
    for (unsigned byte = 0; byte < width; byte++) {
        u8 *plane = vec_extend(payload, count);
        for (size_t i = 0; i < count; i++)
            plane[i] = (u8)(values[i] >> 8 * byte);
    }
}

void columns_encode(const struct profile *profile, const struct row_set *rows, u64 *values, u8_vec *payload)
{
    const struct schema_table *table = rows->table;
    payload->count = 0;
    if (rows->ids) {
        for (size_t i = 0; i < rows->count; i++)
            values[i] = rows->ids[i] + UINT64_C(1); /* So that the column is never left out as all zeros. */
        put_column(payload, ROW_IDS, true, values, rows->count);
    }
    for (const struct schema_column *column = table->columns; column < table->columns + table->column_count; column++) {
        for (size_t i = 0; i < rows->count; i++)
            values[i] = column_get(column, table_row_at(table, profile, row_id(rows, i)));
        put_column(payload, column->name, column->delta, values, rows->count);
    }
}

static bool take_column(struct cursor *payload, size_t count, struct stored_column *column)
{
    column->name = cursor_text(payload);
    column->encoding = cursor_u8(payload);
    column->width = cursor_u8(payload);
    column->planes = cursor_bytes(payload, column->width * count).data;
    return !payload->failed && column->encoding <= ENCODING_DELTA && column->width && column->width <= sizeof(u64);
}

static inline __attribute__((always_inline)) void join_planes(const u8 *planes, unsigned width, size_t count,
                                                              u64 *restrict values)
{
    for (size_t i = 0; i < count; i++) {
        u64 value = 0;
#pragma GCC unroll 8
        for (unsigned byte = 0; byte < width; byte++)
            value |= (u64)planes[byte * count + i] << 8 * byte;
        values[i] = value;
    }
}

static void read_values(const struct stored_column *column, size_t count, u64 *values)
{
    /* The common widths each get a loop of their own. */
    if (column->width == 1)
        join_planes(column->planes, 1, count, values);
    else if (column->width == 2)
        join_planes(column->planes, 2, count, values);
    else if (column->width == 3)
        join_planes(column->planes, 3, count, values);
    else if (column->width == 5)
        join_planes(column->planes, 5, count, values);
    else
        join_planes(column->planes, column->width, count, values);
    if (column->encoding == ENCODING_DELTA) {
        u64 sum = 0;
        for (size_t i = 0; i < count; i++)
            values[i] = sum += values[i] >> 1 ^ -(values[i] & 1);
    }
}

static u64 highest_value(const struct profile *profile, const struct schema_column *column)
{
    u64 highest = UINT64_MAX >> (64 - 8 * column->size);
    if (!column->refers_to)
        return highest;
    const struct schema_table *target = table_named(column->refers_to);
    size_t count = target ? schema_rows(target, profile)->count : strings_count(&profile->strings);
    return min_u64(highest, excess(count, 1));
}

static void store_values(struct profile *profile, const struct row_set *rows, const struct schema_column *column,
                         const u64 *values)
{
    /* Copies, which the stores cannot alias. */
    const struct schema_column field = *column;
    const struct row_set set = *rows;
    u64 highest = highest_value(profile, column);
    u8 *items = table_row_at(rows->table, profile, 0);
    size_t row_size = rows->table->row_size;
    for (size_t i = 0; i < set.count; i++)
        column_set(&field, items + row_id(&set, i) * row_size, values[i] <= highest ? values[i] : 0);
}

static const struct schema_column *column_named(const struct schema_table *table, const char *name)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (strcmp(table->columns[i].name, name) == 0)
            return &table->columns[i];
    return NULL;
}

bool columns_decode(struct profile *profile, const struct row_set *rows, u64 *values, struct bytes payload)
{
    for (struct cursor cursor = cursor_over(payload); cursor_left(&cursor);) {
        struct stored_column stored;
        if (!take_column(&cursor, rows->count, &stored))
            return false;
        const struct schema_column *column = column_named(rows->table, stored.name);
        if (!column)
            continue;
        read_values(&stored, rows->count, values);
        store_values(profile, rows, column, values);
    }
    return true;
}

bool columns_rewrite(struct profile *profile, const struct row_set *rows, u64 *values, struct bytes payload)
{
    const struct schema_table *table = rows->table;
    struct cursor cursor = cursor_over(payload);
    struct stored_column stored;
    if (!take_column(&cursor, rows->count, &stored) || strcmp(stored.name, ROW_IDS) != 0)
        return false;
    read_values(&stored, rows->count, values);
    AUTO(free) u32 *ids = NEW_ARRAY(u32, rows->count);
    for (size_t i = 0; i < rows->count; i++) {
        u64 id = values[i] - 1;
        if (id >= schema_rows(table, profile)->count || (!id && table->kind == TABLE_REFERENCED))
            return false;
        ids[i] = (u32)id;
        memset(table_row_at(table, profile, id), 0, table->row_size);
    }
    return columns_decode(profile, &(struct row_set){table, 0, rows->count, ids}, values, payload);
}
