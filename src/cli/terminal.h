/* What the terminal can show, and spent's own messages. Messages go to standard error, with escapes neutralised. */
#pragma once

#include "base/error.h"
#include "formats/style.h"

/* How to write to `stream`, from isatty, its size, NO_COLOR, TERM, COLUMNS and the locale. */
struct style terminal_style(FILE *stream);

/* Whether `stream` is a terminal that can move its cursor. */
bool terminal_takes_escapes(FILE *stream);

/* "spent: MESSAGE". The caller still owns the error. */
void print_error(const struct error *error);
/* "spent: warning: TEXT", worded like an error. */
PRINTF_LIKE(1, 2) void print_warning(const char *format, ...);
/* "spent: TEXT". */
PRINTF_LIKE(1, 2) void print_note(const char *format, ...);
