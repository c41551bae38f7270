/* What a query returns: typed columns and rows, which every output format draws from. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

enum column_type {
    COLUMN_TEXT,     /* `text`: a name that may come from the profiled program. */
    COLUMN_FUNCTION, /* `text`: likewise, and a terminal may shorten it as a C++ name. */
    COLUMN_ID,       /* `integer`: a pid, a line number, a depth. */
    COLUMN_COUNT,    /* `integer` */
    COLUMN_SECONDS,  /* `integer`, in nanoseconds. */
    COLUMN_ADDRESS,  /* `integer`, shown in hexadecimal. */
    COLUMN_SHARE,    /* `real`: 1 is the whole. */
    COLUMN_REAL,     /* `real` */
};

struct column {
    const char *name; /* As in CSV and JSON, such as "self_s". */
    enum column_type type;
    const char *title; /* For people, such as "Self". NULL leaves the column out of the text format. */
    bool bar;          /* The text format draws its share of `table.whole`. */
};

struct cell {
    union {
        const char *text;
        i64 integer;
        double real;
    };
    bool unavailable; /* Never shown as 0: it is empty in CSV and null in JSON. */
};

/* Text in cells is borrowed from the profile, or owned through table_keep(). */
struct table {
    VEC(struct column) columns;
    VEC(struct cell) cells; /* Row by row. */
    u32_vec functions;      /* Each row's function in the profile, or 0. Empty if rows are not about functions. */
    text_vec notes;         /* Sentences that go with the table: under it as text, on stderr otherwise. */
    const char *legend;     /* Explains the text format's own marks, so the other formats do without it. */
    i64 whole;              /* What a full bar means. */
    bool tree;              /* Rows are in depth-first order, and the column "depth" indents them. */
    struct strings strings;
};

struct table *table_new(void);
void table_free(struct table *table);
DEFINE_CLEANUP(struct table, table_free)

/* A copy that lasts as long as the table. */
PRINTF_LIKE(2, 3) const char *table_keep(struct table *table, const char *format, ...);

/* Add every column before the first cell. */
static inline void table_add_column(struct table *table, struct column column)
{
    vec_push(&table->columns, column);
}

/* Cells are appended from left to right, row after row. */
static inline void table_add_text(struct table *table, const char *text)
{
    vec_push(&table->cells, {.text = text});
}

static inline void table_add_integer(struct table *table, i64 integer)
{
    vec_push(&table->cells, {.integer = integer});
}

static inline void table_add_real(struct table *table, double real)
{
    vec_push(&table->cells, {.real = real});
}

static inline void table_add_unavailable(struct table *table)
{
    vec_push(&table->cells, {.unavailable = true});
}

static inline void table_add_integer_if(struct table *table, bool available, i64 integer)
{
    vec_push(&table->cells, {.integer = available ? integer : 0, .unavailable = !available});
}

static inline size_t table_row_count(const struct table *table)
{
    return table->columns.count ? table->cells.count / table->columns.count : 0;
}

static inline struct cell *table_row(const struct table *table, size_t row)
{
    return &table->cells.items[row * table->columns.count];
}

/* The column's index, or -1. */
int table_find_column(const struct table *table, const char *name);

/* Stable. Numbers go from the largest and text from A, or the other way if `reversed`. A tree sorts its siblings. */
MUST_USE struct error *table_sort(struct table *table, const char *column, bool reversed);
void table_sort_by(struct table *table, int column, bool reversed);
