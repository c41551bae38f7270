/*
 * What the commands that read a recording share:
 *
 *   struct settings { struct reading_options reading; struct table_options table; };
 *   .groups = GROUPS({&table_option_group, offsetof(struct settings, table)},
 *                    {&filter_option_group, offsetof(struct settings, reading)}),
 *
 *   AUTO(reading_close) struct reading reading = {0};
 *   TRY(reading_open(&reading, invocation->operands, &settings->reading));
 *   AUTO(table_free) struct table *table = query_report(reading.selection, BY_FUNCTION);
 *   return print_table(table, &settings->table, 30);
 */
#pragma once

#include "cli/command.h"
#include "query/selection.h"
#include "query/table.h"
#include "symbols/binary.h"

struct reading_options {
    struct filter filter;
    struct symbol_paths symbols;
};

/* --pid, --tid, --process, --thread, --module, --focus, --time, --lock, --holding, --weight, --no-inline; and
 * --debug-dir and --sysroot. */
extern const struct option_group filter_option_group;

struct table_options {
    u32 format; /* enum table_format */
    struct row_limit {
        u32 rows; /* 0 for all. */
        bool given;
    } limit;
    const char *sort;
};

/* --format, --limit and --sort. */
extern const struct option_group table_option_group;

struct reading {
    struct analysis *analysis;
    struct selection *selection;
    char *path; /* The first file. */
};

/* The newest recording in the current folder, for the caller to free. */
MUST_USE struct error *newest_recording(char **path);

/* Loads and merges the files, or with none the newest, and applies the filter. The options must outlast it. */
MUST_USE struct error *reading_open(struct reading *reading, struct operands files,
                                    const struct reading_options *options);
/* Likewise, but a name in the filter that matches nothing is no error. */
MUST_USE struct error *reading_load(struct reading *reading, struct operands files,
                                    const struct reading_options *options);
void reading_close(struct reading *reading);

static inline void cleanup_reading_close(struct reading *reading)
{
    reading_close(reading);
}

/* Sorts it if asked, and writes it to standard output. Without --limit, text shows `text_rows` rows, or all for 0. */
MUST_USE struct error *print_table(struct table *table, const struct table_options *options, size_t text_rows);

/* Loads the recording and writes its summary. */
MUST_USE struct error *print_summary(const char *path, FILE *out);
MUST_USE struct error *print_summary_of(struct operands files, const struct reading_options *options, FILE *out);

/* For a command whose settings have `own` options, `table` and `reading`. */
#define READING_GROUPS_OF(type, own) \
    GROUPS({&(own), 0}, {&table_option_group, offsetof(type, table)}, {&filter_option_group, offsetof(type, reading)})
#define READING_GROUPS(own) READING_GROUPS_OF(struct settings, own)

/* For a command that prints one table, and whose only option of its own is --by. */
struct grouped_settings {
    u32 by;
    struct table_options table;
    struct reading_options reading;
};

#define GROUPED_OPTIONS(names)                                                                                        \
    {                                                                                                                 \
        "Options", OPTIONS({"by", 0, "KEY", "Group by this", FIELD(struct grouped_settings, by), .choices = (names)}) \
    }
#define GROUPED_GROUPS(own) READING_GROUPS_OF(struct grouped_settings, own)

MUST_USE struct error *print_grouped(struct invocation *invocation,
                                     struct table *query(const struct selection *, u32 by));
