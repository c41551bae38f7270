#include "base/text.h"

#include <ctype.h>

#define ELLIPSIS "..."
#define ELLIPSIS_WIDTH (sizeof ELLIPSIS - 1)
#define MAX_SUGGESTIONS 3

struct character_range {
    u32 first, last;
};

/* The large blocks only. The C library's wcwidth() would tie every table to the process's locale. */
static const struct character_range zero_width[] = {
    {0x0300, 0x036f}, {0x0483, 0x0489}, {0x0591, 0x05bd}, {0x064b, 0x065f}, {0x1ab0, 0x1aff}, {0x1dc0, 0x1dff},
    {0x200b, 0x200d}, {0x20d0, 0x20ff}, {0x3099, 0x309a}, {0xfe00, 0xfe0f}, {0xfe20, 0xfe2f}, {0xfeff, 0xfeff},
};
static const struct character_range double_width[] = {
    {0x1100, 0x115f}, {0x2e80, 0x303e}, {0x3041, 0xa4cf},   {0xac00, 0xd7a3},   {0xf900, 0xfaff},   {0xfe30, 0xfe6f},
    {0xff01, 0xff60}, {0xffe0, 0xffe6}, {0x1f300, 0x1f64f}, {0x1f680, 0x1f6ff}, {0x1f900, 0x1faff}, {0x20000, 0x3fffd},
};
static const struct character_range controls[] = {
    {0x00, 0x1f}, {0x7f, 0x9f}, {0x061c, 0x061c}, {0x200e, 0x200f}, {0x2028, 0x202e}, {0x2066, 0x2069},
};

static bool in_ranges(u32 character, const struct character_range *ranges, size_t count)
{
    for (size_t i = 0; i < count && character >= ranges[i].first; i++)
        if (character <= ranges[i].last)
            return true;
    return false;
}

u32 text_next(const char **text)
{
    static const u32 least[] = {0, 0, 0x80, 0x800, 0x10000};
    const u8 *bytes = (const u8 *)(*text)++;
    if (bytes[0] < 0x80)
        return bytes[0];
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
        return REPLACEMENT_CHARACTER;

    size_t size = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    u32 character = bytes[0] & (0x7f >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return REPLACEMENT_CHARACTER;
        character = character << 6 | (bytes[i] & 0x3f);
    }
    if (character < least[size] || character > 0x10ffff || (character >= 0xd800 && character <= 0xdfff))
        return REPLACEMENT_CHARACTER;
    *text += size - 1;
    return character;
}

bool text_is_control(u32 character)
{
    return in_ranges(character, controls, COUNT_OF(controls));
}

/* One character of the input. */
struct glyph {
    const char *start;
    size_t size, width;
    bool invalid, spelt_out;
};

static struct glyph next_glyph(const char **text)
{
    struct glyph glyph = {.start = *text, .width = 1};
    u32 character = text_next(text);
    glyph.size = (size_t)(*text - glyph.start);
    glyph.invalid = character == REPLACEMENT_CHARACTER && glyph.size == 1;
    glyph.spelt_out = glyph.invalid || text_is_control(character);
    if (glyph.spelt_out)
        glyph.width = glyph.size * strlen("\\x00");
    else if (in_ranges(character, zero_width, COUNT_OF(zero_width)))
        glyph.width = 0;
    else if (in_ranges(character, double_width, COUNT_OF(double_width)))
        glyph.width = 2;
    return glyph;
}

static char *finished(u8_vec *text)
{
    vec_push(text, 0);
    return (char *)text->items;
}

/* Appends as much of the start of `text` as fits. */
static void append_clean(u8_vec *out, const char *text, size_t width)
{
    while (*text) {
        struct glyph glyph = next_glyph(&text);
        if (glyph.width > width)
            return;
        width -= glyph.width;
        if (!glyph.spelt_out) {
            vec_append(out, glyph.start, glyph.size);
            continue;
        }
        for (size_t i = 0; i < glyph.size; i++) {
            char escape[8];
            vec_append(out, escape, (size_t)snprintf(escape, sizeof escape, "\\x%02x", (u8)glyph.start[i]));
        }
    }
}

char *text_clean(const char *text)
{
    u8_vec out = {0};
    append_clean(&out, text, SIZE_MAX);
    return finished(&out);
}

char *text_repair(const char *text)
{
    u8_vec out = {0};
    while (*text) {
        struct glyph glyph = next_glyph(&text);
        if (glyph.invalid)
            vec_append(&out, "\ufffd", strlen("\ufffd"));
        else
            vec_append(&out, glyph.start, glyph.size);
    }
    return finished(&out);
}

size_t text_width(const char *text)
{
    size_t width = 0;
    while (*text)
        width += next_glyph(&text).width;
    return width;
}

char *text_shorten(const char *text, size_t width)
{
    if (text_width(text) <= width)
        return text_clean(text);
    u8_vec out = {0};
    append_clean(&out, text, excess(width, ELLIPSIS_WIDTH));
    append_clean(&out, ELLIPSIS, width);
    return finished(&out);
}

char *text_shorten_path(const char *path, size_t width)
{
    size_t left = text_width(path);
    if (left <= width)
        return text_clean(path);
    while (left > excess(width, ELLIPSIS_WIDTH))
        left -= next_glyph(&path).width;
    const char *folder = strchr(path, '/');
    u8_vec out = {0};
    append_clean(&out, ELLIPSIS, width);
    append_clean(&out, folder ? folder : path, SIZE_MAX);
    return finished(&out);
}

static bool same_letter(char a, char b)
{
    return tolower((u8)a) == tolower((u8)b);
}

size_t text_distance(const char *a, const char *b)
{
    size_t a_size = strlen(a), b_size = strlen(b), stride = b_size + 1;
    AUTO(free) size_t *rows = NEW_ARRAY(size_t, 3 * stride);
    for (size_t j = 0; j <= b_size; j++)
        rows[j] = j;
    for (size_t i = 1; i <= a_size; i++) {
        size_t *row = rows + i % 3 * stride;
        const size_t *above = rows + (i + 2) % 3 * stride, *two_above = rows + (i + 1) % 3 * stride;
        row[0] = i;
        for (size_t j = 1; j <= b_size; j++) {
            row[j] = min_u64(min_u64(above[j], row[j - 1]) + 1, above[j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1]))
                row[j] = min_u64(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_size % 3 * stride + b_size];
}

struct match {
    const char *text;
    size_t distance;
};

static int compare_matches(const void *left, const void *right)
{
    const struct match *a = left, *b = right;
    return a->distance != b->distance ? COMPARE(a->distance, b->distance) : strcmp(a->text, b->text);
}

/* SIZE_MAX unless the candidate is a likely meaning of the word. */
static size_t likely_distance(const char *word, const char *candidate)
{
    size_t size = strlen(word), candidate_size = strlen(candidate), allowed = min_u64((size + 1) / 3, 4);
    if (size >= 3 && strcasestr(candidate, word))
        return candidate_size - size;
    if (excess(size, candidate_size) > allowed || excess(candidate_size, size) > allowed)
        return SIZE_MAX;
    size_t distance = text_distance(word, candidate);
    return distance <= allowed ? distance : SIZE_MAX;
}

char *text_suggest(const char *word, const char *const *candidates, size_t count)
{
    AUTO(vec_free) VEC(struct match) matches = {0};
    for (size_t i = 0; i < count; i++) {
        size_t distance = likely_distance(word, candidates[i]);
        if (distance != SIZE_MAX)
            vec_push(&matches, {candidates[i], distance});
    }
    vec_sort(&matches, compare_matches);

    const char *best[MAX_SUGGESTIONS];
    size_t found = 0;
    vec_each (match, &matches)
        if (found < MAX_SUGGESTIONS && (!found || strcmp(best[found - 1], match->text) != 0))
            best[found++] = match->text;
    if (!found)
        return NULL;
    AUTO(free) char *list = text_list(best, found, "'");
    return text_format("did you mean %s?", list);
}

char *text_list(const char *const *items, size_t count, const char *quote)
{
    u8_vec out = {0};
    for (size_t i = 0; i < count; i++) {
        const char *separator = i == 0 ? "" : i + 1 < count ? ", " : " or ";
        AUTO(free) char *item = text_format("%s%s%s%s", separator, quote, items[i], quote);
        vec_append(&out, item, strlen(item));
    }
    return finished(&out);
}
