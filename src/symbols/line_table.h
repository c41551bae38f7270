/*
 * One unit's DWARF line table, versions 2 to 5. libdw merges a table's sequences into one, so the rows of a function
 * that the linker discarded, which count up from address 0, land among those of real code. This keeps them apart.
 */
#pragma once

#include "symbols/spans.h"

struct line_sections {
    struct bytes line, line_str, str;
};

/* Its text lasts as long as the sections. */
struct line_file {
    const char *directory, *name; /* Either may be relative, to the unit's folder in the end. */
};

struct line_row {
    u64 address;
    u32 file, line;
};

struct line_table {
    VEC(struct line_file) files; /* By the numbers that rows and entries use. An unused number's name is "". */
    VEC(struct line_row) rows;   /* Sequence by sequence, each in order of address. */
    span_index sequences;        /* Values index `first_rows`. */
    u32_vec first_rows;          /* Of each sequence, and then the number of rows. */
};

/* A damaged table is read as far as it makes sense. */
void line_table_read(struct line_table *table, const struct line_sections *sections, u64 offset);
void line_table_free(struct line_table *table);

/* The row that covers an address, or NULL. `*following` is how many more rows its sequence has. */
const struct line_row *line_table_find(const struct line_table *table, u64 address, size_t *following);
