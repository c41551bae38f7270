/* Rows as the payload of a chunk: column after column, each split into planes of bytes, which compress well. */
#pragma once

#include "profile/schema.h"

/* Rows of one table: `count` from `first` on, or those listed in `ids`. At most CHUNK_MAX_ROWS. */
struct row_set {
    const struct schema_table *table;
    size_t first, count;
    const u32 *ids;
};

static inline u64 column_get(const struct schema_column *column, const void *row)
{
    const void *field = (const u8 *)row + column->offset;
    return column->size == 4   ? *(const u32 *)field
           : column->size == 8 ? *(const u64 *)field
           : column->size == 2 ? *(const u16 *)field
                               : *(const u8 *)field;
}

static inline void column_set(const struct schema_column *column, void *row, u64 value)
{
    void *field = (u8 *)row + column->offset;
    if (column->size == 4)
        *(u32 *)field = (u32)value;
    else if (column->size == 8)
        *(u64 *)field = value;
    else if (column->size == 2)
        *(u16 *)field = (u16)value;
    else
        *(u8 *)field = (u8)value;
}

static inline void *table_row_at(const struct schema_table *table, const struct profile *profile, size_t row)
{
    return (u8 *)schema_rows(table, profile)->items + row * table->row_size;
}

/* The table of that name, or NULL. */
const struct schema_table *table_named(const char *name);

/* Replaces `payload`. `values` is room to work in, for CHUNK_MAX_ROWS. */
void columns_encode(const struct profile *profile, const struct row_set *rows, u64 *values, u8_vec *payload);

/*
 * Fills in `count` rows from `first` on, which exist and are zero. Every table and the strings must already have their
 * final size: a reference beyond it becomes 0. Returns false if the payload is malformed.
 */
MUST_USE bool columns_decode(struct profile *profile, const struct row_set *rows, u64 *values, struct bytes payload);

/* Likewise for a payload that was encoded with `ids`, which it holds: it replaces those rows. */
MUST_USE bool columns_rewrite(struct profile *profile, const struct row_set *rows, u64 *values, struct bytes payload);
