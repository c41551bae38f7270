/* Pieces of text output for people: colours, bars and wrapping, the same in every table and in the summary. */
#pragma once

#include "base/figure.h"
#include "base/memory.h"

struct style {
    u32 width; /* In columns; 0 means that lines may be of any length, and that nothing is shortened. */
    bool colour;
    bool unicode;
};

enum ink {
    INK_PLAIN,
    INK_BOLD,
    INK_DIM,
    INK_BAR,
    INK_GOOD,
    INK_WARNING,
    INK_BAD
};

/* The escape that switches to `ink` until the next one; "" without colour. */
const char *style_ink(const struct style *style, enum ink ink);

/* Exactly `width` columns, of which `share` (0 to 1) are filled. */
void style_write_bar(FILE *out, const struct style *style, double share, u32 width);

/*
 * Writes `text`, made safe, wrapped at spaces to the style's width, with a newline at the end. The cursor is at column
 * `indent`, where further lines start too.
 */
void style_write_wrapped(FILE *out, const struct style *style, const char *text, u32 indent);
