#include "formats/style.h"

#include <math.h>

#include "base/text.h"

const char *style_ink(const struct style *style, enum ink ink)
{
    static const char *const escapes[] = {
        [INK_PLAIN] = "\033[0m",   [INK_BOLD] = "\033[0;1m",     [INK_DIM] = "\033[0;2m",    [INK_BAR] = "\033[0;36m",
        [INK_GOOD] = "\033[0;32m", [INK_WARNING] = "\033[0;33m", [INK_BAD] = "\033[0;1;31m",
    };
    return style->colour ? escapes[ink] : "";
}

void style_write_bar(FILE *out, const struct style *style, double share, u32 width)
{
    static const char *const eighths[] = {" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    u64 filled = (u64)lround((share > 0 ? fmin(share, 1) : 0) * width * 8);
    fputs(style_ink(style, INK_BAR), out);
    for (u64 column = 0; column < width; column++) {
        u64 part = min_u64(excess(filled, column * 8), 8);
        fputs(style->unicode ? eighths[part] : part >= 4 ? "#" : " ", out);
    }
    fputs(style_ink(style, INK_PLAIN), out);
}

void style_write_wrapped(FILE *out, const struct style *style, const char *text, u32 indent)
{
    AUTO(free) char *clean = text_clean(text);
    size_t column = indent;
    for (char *rest = clean, *word; (word = strsep(&rest, " "));) {
        size_t width = text_width(word);
        if (word > clean && style->width && column + 1 + width > style->width) {
            fprintf(out, "\n%*s", (int)indent, "");
            column = indent;
        } else if (word > clean) {
            fputc(' ', out);
            column++;
        }
        fputs(word, out);
        column += width;
    }
    fputc('\n', out);
}
