/* One row of the table that CFI describes: how to recover every register of the caller, at one address. */
#pragma once

#include "unwind/cfi.h"

enum column_kind {
    COLUMN_SAME,
    COLUMN_UNDEFINED,
    COLUMN_AT_OFFSET, /* Saved at CFA + offset. */
    COLUMN_IS_OFFSET,
    COLUMN_IS_REGISTER, /* The value of the register `number`, plus `offset`. */
    COLUMN_AT_EXPRESSION,
    COLUMN_IS_EXPRESSION,
};

struct row_column {
    u8 kind, number;
    u32 expression_size;
    union {
        i64 offset;
        const u8 *expression;
    };
};

struct row {
    struct row_column cfa; /* COLUMN_IS_REGISTER or COLUMN_IS_EXPRESSION. */
    struct row_column columns[REGISTER_COUNT];
};

/* Runs an entry's instructions up to the address. Returns false if they are malformed. */
bool row_at(const struct cfi_entry *entry, u64 elf_address, struct row *row);
