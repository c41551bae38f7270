/*
 * A description of every table, from which one piece of code stores, checks, merges and frees them all. A table or a
 * column is added by describing it; files name both, so older recordings simply lack it and it reads as zeros.
 */
#pragma once

#include "base/registry.h"
#include "profile/profile.h"

struct schema_column {
    const char *name;
    u16 offset, size;      /* An unsigned integer of 1, 2, 4 or 8 bytes within the row. */
    const char *refers_to; /* A table's name, "strings", or NULL. */
    bool delta;            /* It changes little from row to row, so the differences are stored. */
};

enum table_kind {
    TABLE_REFERENCED, /* Row 0 means none. Rows may be rewritten by later chunks. */
    TABLE_KEPT,       /* No row 0. Rows may be rewritten. */
    TABLE_STREAMED,   /* No row 0. Rows are final, and leave the recorder's memory once they are written. */
};

struct schema_table {
    const char *name;
    size_t offset; /* Of its VEC within `struct profile`. */
    size_t row_size;
    enum table_kind kind;
    const struct schema_column *columns;
    size_t column_count;
};

/*
 * SCHEMA_TABLE(stacks, stacks, TABLE_REFERENCED, COLUMN(parent, .refers_to = "stacks"), ...) describes
 * `profile->stacks`. ROW must be defined as the row's type.
 */
#define COLUMN(field, ...)                                                                             \
    {                                                                                                  \
        .name = #field, .offset = offsetof(ROW, field), .size = sizeof(((ROW *)0)->field), __VA_ARGS__ \
    }
#define SCHEMA_TABLE(table_name, member, table_kind, ...)                                                          \
    static const struct schema_column table_name##_columns[] = {__VA_ARGS__};                                      \
    static const struct schema_table table_name##_table = {#table_name,          offsetof(struct profile, member), \
                                                           sizeof(ROW),          table_kind,                       \
                                                           table_name##_columns, COUNT_OF(table_name##_columns)};  \
    REGISTER(schema_table, table_name##_table)

DECLARE_REGISTRY(schema_table);

static inline struct any_vec *schema_rows(const struct schema_table *table, const struct profile *profile)
{
    return (struct any_vec *)((const u8 *)profile + table->offset);
}
