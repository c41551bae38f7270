#include "query/source_text.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "profile/source_file.h"

#define SOURCE_NAMES                                                                                                   \
    "*.@(c|h|cc|hh|cpp|hpp|cxx|hxx|c++|inc|inl|ipp|tcc|cu|cuh|m|mm|s|asm|rs|go|d|zig|swift|adb|ads|f|for|f[0-9][0-9]|" \
    "js|mjs|cjs|py|java)"

enum {
    TAB_WIDTH = 8
};

struct hunt {
    const struct profile *profile;
    const struct source_file *recorded; /* Or NULL. */
    struct source_text *source;
    u8_vec contents; /* Those of the best file so far. */
};

/* With links resolved on both sides, so that neither they nor ".." can lead out. */
static bool lies_openly_under(const char *real_path, const char *directory)
{
    AUTO(free) char *real_directory = realpath(directory, NULL);
    if (!real_directory)
        return false;
    size_t length = strcmp(real_directory, "/") == 0 ? 0 : strlen(real_directory);
    return strncmp(real_path, real_directory, length) == 0 && real_path[length] == '/' &&
           !strstr(real_path + length, "/.");
}

static bool may_show_unmatched(const char *path, const char *given_directory)
{
    AUTO(free) char *real_path = realpath(path, NULL);
    return real_path && lies_openly_under(real_path, given_directory ?: ".") &&
           (given_directory || fnmatch(SOURCE_NAMES, real_path, FNM_EXTMATCH | FNM_CASEFOLD) == 0);
}

static bool read_source(const char *path, u8_vec *contents)
{
    AUTO(close) int fd = file_open_regular(path);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || !status.st_size || status.st_size > SOURCE_FILE_LIMIT)
        return false;
    vec_resize(contents, (size_t)status.st_size);
    return read(fd, contents->items, contents->count) == status.st_size;
}

static enum source_state judge(const struct hunt *hunt, const char *path, const u8_vec *contents,
                               const char *given_directory)
{
    if (hunt->recorded) {
        u64 digest = source_file_digest((struct bytes){contents->items, contents->count});
        struct bytes recorded = strings_bytes(&hunt->profile->strings, hunt->recorded->digest);
        if (recorded.size == sizeof digest && memcmp(recorded.data, &digest, sizeof digest) == 0)
            return hunt->recorded->flags & SOURCE_FILE_NEWER ? SOURCE_NEWER : SOURCE_MATCHES;
    }
    if (!may_show_unmatched(path, given_directory))
        return SOURCE_REFUSED;
    return hunt->recorded ? SOURCE_CHANGED : SOURCE_UNCHECKED;
}

/* The lower the better. */
static int rank(enum source_state state)
{
    return state == SOURCE_MISSING ? SOURCE_REFUSED + 1 : (int)state;
}

static void consider(struct hunt *hunt, const char *given_directory, const char *path_within)
{
    if (hunt->source->state == SOURCE_MATCHES)
        return;
    AUTO(free)
    char *path = given_directory ? text_format("%s/%s", given_directory, path_within + (*path_within == '/'))
                                 : text_copy(path_within);
    AUTO(vec_free) u8_vec contents = {0};
    if (!read_source(path, &contents))
        return;
    enum source_state state = judge(hunt, path, &contents, given_directory);
    if (rank(state) >= rank(hunt->source->state))
        return;
    free(hunt->source->path);
    hunt->source->path = TAKE(path);
    hunt->source->state = state;
    u8_vec worse = hunt->contents;
    hunt->contents = contents;
    contents = worse;
}

static void search_everywhere(struct hunt *hunt, const char *path, const struct source_search *search)
{
    vec_each (remap, &search->remaps) {
        const char *equals = strchr(*remap, '=');
        if (equals && strncmp(path, *remap, (size_t)(equals - *remap)) == 0)
            consider(hunt, equals + 1, path + (equals - *remap));
    }
    vec_each (directory, &search->directories)
        for (const char *end = path; end; end = strchr(end + 1, '/'))
            consider(hunt, *directory, end);
    consider(hunt, NULL, path);
    /* The checkout may be somewhere else on this machine; only a file that is known to be the same will do. */
    for (const char *end = path; hunt->recorded && (end = strchr(end, '/')) && hunt->source->state == SOURCE_MISSING;) {
        consider(hunt, NULL, ++end);
        if (hunt->source->state >= SOURCE_CHANGED)
            hunt->source->state = SOURCE_MISSING;
    }
}

static char *readable_line(const u8 *start, const u8 *end)
{
    AUTO(vec_free) u8_vec line = {0};
    for (size_t column = 0; start < end; start++) {
        if (*start != '\t') {
            vec_push(&line, *start ?: ' ');
            column += (*start & 0xc0) != 0x80;
            continue;
        }
        do
            vec_push(&line, ' ');
        while (++column % TAB_WIDTH);
    }
    vec_push(&line, '\0');
    return text_repair((char *)line.items);
}

/* Compilers count each of LF, CRLF and a lone CR as one line end. */
static void split_lines(struct source_text *source, const u8_vec *contents)
{
    static const u8 byte_order_mark[] = {0xef, 0xbb, 0xbf};
    const u8 *start = contents->items, *end = start + contents->count;
    if (contents->count >= sizeof byte_order_mark && memcmp(start, byte_order_mark, sizeof byte_order_mark) == 0)
        start += sizeof byte_order_mark;
    while (start < end) {
        const u8 *stop = start;
        while (stop < end && *stop != '\n' && *stop != '\r')
            stop++;
        vec_push(&source->lines, readable_line(start, stop));
        start = stop + (stop < end) + (end - stop > 1 && stop[0] == '\r' && stop[1] == '\n');
    }
}

static char *caveat_of(const struct source_text *source, const char *recorded_path, bool has_digest)
{
    switch (source->state) {
    case SOURCE_MATCHES:
        return NULL;
    case SOURCE_UNCHECKED:
        return text_format("%s cannot be checked against the recording, so its lines may not match.", source->path);
    case SOURCE_NEWER:
        return text_format("%s was changed after the program was built, so its lines may not match.", source->path);
    case SOURCE_CHANGED:
        return text_format("%s has changed since the recording, so its lines may not match.", source->path);
    case SOURCE_REFUSED:
        return text_format("%s %s, and is not shown; give its folder with --source-dir to see it anyway.", source->path,
                           has_digest ? "has changed since the recording" : "cannot be checked against the recording");
    default:
        return text_format("%s was not found; say where it is with --source-dir or --source-map.", recorded_path);
    }
}

struct source_text *source_text_load(const struct profile *profile, u32 module, u32 file,
                                     const struct source_search *search)
{
    struct source_text *source = NEW(struct source_text);
    source->state = SOURCE_MISSING;
    if (!file) {
        source->caveat = text_copy("There is no debug info here; build with -g to see source.");
        return source;
    }
    struct hunt hunt = {.profile = profile, .source = source};
    vec_each (recorded, &profile->source_files)
        if (recorded->module == module && recorded->path == file)
            hunt.recorded = recorded;
    search_everywhere(&hunt, profile_text(profile, file), search);
    if (source->state <= SOURCE_CHANGED)
        split_lines(source, &hunt.contents);
    else if (source->state == SOURCE_MISSING)
        free(TAKE(source->path));
    source->caveat = caveat_of(source, profile_text(profile, file), hunt.recorded);
    vec_free(&hunt.contents);
    return source;
}

void source_text_free(struct source_text *source)
{
    vec_each (line, &source->lines)
        free(*line);
    vec_free(&source->lines);
    free(source->path);
    free(source->caveat);
    free(source);
}
