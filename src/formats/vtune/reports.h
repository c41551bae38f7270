/* VTune's reports, as tables with VTune's column names. */
#pragma once

#include "query/selection.h"
#include "query/table.h"

/* What -group-by and -filter name. */
enum vtune_key {
    KEY_FUNCTION,
    KEY_MODULE,
    KEY_SOURCE_FILE,
    KEY_SOURCE_LINE,
    KEY_PROCESS,
    KEY_THREAD,
    KEY_PID,
    KEY_TID,
    KEY_CPU,
    KEY_COUNT,
};

/* In the order of the enum, then NULL. */
extern const char *const vtune_key_names[];

/* A result, and what its reports share. */
struct vtune_result {
    const struct selection *selection;
    struct strings strings;
    struct vtune_function {
        const char *name, *start;
    } * functions;
};

void vtune_result_open(struct vtune_result *result, const struct selection *selection);
void vtune_result_close(struct vtune_result *result);

/* Where time was spent. */
struct vtune_place {
    u32 location, thread, cpu;
};

/* The place's value for a key, as VTune words it. It lasts as long as the result. */
const char *vtune_key_text(struct vtune_result *result, enum vtune_key key, struct vtune_place place);

/* The name without its parameters, or "func@0xADDRESS". Likewise. */
const char *vtune_function_name(const struct vtune_result *result, u32 function);
const char *vtune_module_name(const struct profile *profile, u32 function);

/* Module, Function (Full), Source File and Start Address: the columns, and a function's cells for them. */
void vtune_add_function_columns(struct table *table);
void vtune_add_function_cells(struct table *table, struct vtune_result *result, u32 function);

/* The reports "hotspots" and, with `events`, "hw-events". Two results are compared. The keys' columns come first. */
struct table *vtune_hotspots(struct vtune_result *results, size_t count, const u32_vec *keys, bool events);

/* A tree: its first column, "depth", indents the second. */
struct table *vtune_top_down(struct vtune_result *result);
struct table *vtune_callstacks(struct vtune_result *result);
struct table *vtune_gprof(struct vtune_result *result);

struct vtune_layout {
    const char *delimiter; /* NULL for text. */
    size_t limit;          /* Rows, or 0 for all. */
    const bool *hidden;    /* By column, or NULL. */
};

void vtune_write_table(FILE *out, const struct table *table, const struct vtune_layout *layout);
void vtune_write_summary(FILE *out, struct vtune_result *result, const char *delimiter);
