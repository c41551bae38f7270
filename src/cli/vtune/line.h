/* VTune's command line: `vtune -ACTION [-options] [[--] PROGRAM ARGS]`, with one dash or two, and "=" or a space. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

enum vtune_option {
    /* The actions. */
    VTUNE_COLLECT,
    VTUNE_COLLECT_WITH,
    VTUNE_REPORT,
    VTUNE_COMMAND,
    VTUNE_IMPORT,
    VTUNE_FINALIZE,

    VTUNE_KNOB,
    VTUNE_RESULT_DIR,
    VTUNE_USER_DATA_DIR,
    VTUNE_WORKING_DIR,
    VTUNE_TARGET_PID,
    VTUNE_TARGET_PROCESS,
    VTUNE_ANALYZE_SYSTEM,
    VTUNE_DURATION,
    VTUNE_START_PAUSED,
    VTUNE_RESUME_AFTER,
    VTUNE_SEARCH_DIR,
    VTUNE_QUIET,
    VTUNE_NO_SUMMARY,
    VTUNE_FORMAT,
    VTUNE_DELIMITER,
    VTUNE_GROUP_BY,
    VTUNE_FILTER,
    VTUNE_TIME_FILTER,
    VTUNE_INLINE_MODE,
    VTUNE_COLUMN,
    VTUNE_SORT_DESC,
    VTUNE_SORT_ASC,
    VTUNE_LIMIT,
    VTUNE_REPORT_OUTPUT,
    VTUNE_HELP,
    VTUNE_VERSION,
    VTUNE_IGNORED,
    VTUNE_OPTION_COUNT,
};

struct vtune_line {
    text_vec values[VTUNE_OPTION_COUNT]; /* Each time that an option was given. A flag's value is "". */
    char **program;                      /* Ends with NULL. */
    struct strings strings;
};

/* On failure, `line` holds the options that came before the bad one. */
MUST_USE struct error *vtune_line_parse(struct vtune_line *line, int argc, char **argv);
void vtune_line_free(struct vtune_line *line);

static inline void cleanup_vtune_line_free(struct vtune_line *line)
{
    vtune_line_free(line);
}

/* The option's last value, or NULL. */
static inline const char *vtune_value(const struct vtune_line *line, enum vtune_option option)
{
    return line->values[option].count ? *vec_last(&line->values[option]) : NULL;
}

/* Text that lasts as long as the line. */
PRINTF_LIKE(2, 3) const char *vtune_keep(struct vtune_line *line, const char *format, ...);

/* Appends the items of a list with commas. */
void vtune_split(struct vtune_line *line, const char *list, text_vec *items);

/* The items of all the option's values. The caller frees the vector. */
text_vec vtune_items(struct vtune_line *line, enum vtune_option option);
