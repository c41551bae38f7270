/* Names as people see them. Input may hold any bytes. The caller frees each `char *` that is returned. */
#pragma once

#include <stdarg.h>

#include "base/vec.h"

/* In a variadic function whose last named parameter is `format`: the text that it describes. */
#define FORMATTED(format)                              \
    ({                                                 \
        char *text_;                                   \
        va_list arguments_;                            \
        va_start(arguments_, format);                  \
        if (vasprintf(&text_, format, arguments_) < 0) \
            abort();                                   \
        va_end(arguments_);                            \
        text_;                                         \
    })

#define REPLACEMENT_CHARACTER 0xfffd

/* Decodes the character at `*text`, which is not the NUL, and steps over it. A bad byte gives U+FFFD. */
u32 text_next(const char **text);

/* Whether a terminal would act on it: a control character, or one that reorders text. */
bool text_is_control(u32 character);

/* Valid UTF-8 that is safe on a terminal: bad bytes and control characters are spelt out, as in "\x1b". */
char *text_clean(const char *text);

/* Valid UTF-8, with U+FFFD for each bad byte and nothing else changed. */
char *text_repair(const char *text);

/* The columns that text_clean(text) takes on a terminal. */
size_t text_width(const char *text);

/* Cleans `text`, and cuts its end, with "...", to at most `width` columns. */
char *text_shorten(const char *text, size_t width);

/* Likewise, but keeps the end, for a path. */
char *text_shorten_path(const char *path, size_t width);

/*
 * Likewise for a C++ or Rust name, which loses what says least first: the return type, template arguments from the
 * innermost out, the trait, parameters, and then the outer scopes.
 */
char *text_shorten_function(const char *name, size_t width);

/* Insertions, deletions, changes and swaps of neighbours, ignoring case. */
size_t text_distance(const char *a, const char *b);

/* "did you mean 'a' or 'b'?", naming up to three candidates that are near `word` or hold it; or NULL. */
char *text_suggest(const char *word, const char *const *candidates, size_t count);

/* "a, b or c", with `quote` on both sides of each. */
char *text_list(const char *const *items, size_t count, const char *quote);
