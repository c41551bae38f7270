#include "symbols/debug_file.h"

#include <libdeflate.h>
#include <limits.h>
#include <stdarg.h>

#include "base/cursor.h"
#include "symbols/locate.h"

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

enum {
    BUILD_ID_LIMIT = 64
};

struct search {
    const struct binary_contents *binary;
    struct bytes build_id;
    u32 checksum; /* What counts where there is no build-id. */
    struct image *found;
    char *mismatched; /* The first file that was there, and was wrong. */
};

static bool is_wanted(const struct search *search, const struct image *image)
{
    if (search->build_id.size && image->build_id.size)
        return same_bytes(search->build_id, image->build_id);
    return libdeflate_crc32(0, image->file.data, image->file.size) == search->checksum;
}

static PRINTF_LIKE(3, 4) bool try_path(struct search *search, int root_fd, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    /* A link may name the binary's own file name, meaning the one in a debug folder. */
    if (strcmp(path, search->binary->identity.path) == 0)
        return false;
    AUTO(close) int fd = locate_in_root(root_fd, path);
    if (fd < 0 || !image_open(search->found, fd))
        return false;
    if (is_wanted(search, search->found))
        return true;
    image_close(search->found);
    if (!search->mismatched)
        search->mismatched = text_copy(path);
    return false;
}

/* Tries a path under the user's debug folders, and then under the system's. */
static bool try_debug_dirs(struct search *search, const char *relative)
{
    const struct symbol_paths *paths = &search->binary->search->paths;
    int root_fd = search->binary->root_fd;
    vec_each (directory, &paths->debug_dirs)
        if (try_path(search, -1, "%s/%s", *directory, relative))
            return true;
    return (paths->sysroot && try_path(search, -1, "%s" SYSTEM_DEBUG_DIR "/%s", paths->sysroot, relative)) ||
           (root_fd >= 0 && try_path(search, root_fd, SYSTEM_DEBUG_DIR "/%s", relative)) ||
           try_path(search, -1, SYSTEM_DEBUG_DIR "/%s", relative);
}

static bool try_build_id(struct search *search)
{
    struct bytes id = search->build_id;
    if (id.size < 2 || id.size > BUILD_ID_LIMIT)
        return false;
    char hex[2 * BUILD_ID_LIMIT + 1];
    for (size_t i = 0; i < id.size; i++)
        (void)snprintf(hex + 2 * i, 3, "%02x", id.data[i]);
    AUTO(free) char *relative = text_format(".build-id/%.2s/%s.debug", hex, hex + 2);
    return try_debug_dirs(search, relative);
}

/* Tries a path as the binary's own process would see it. */
static bool try_beside_binary(struct search *search, const char *directory, const char *name)
{
    const char *sysroot = search->binary->search->paths.sysroot;
    return (sysroot && try_path(search, -1, "%s%s/%s", sysroot, directory, name)) ||
           try_path(search, search->binary->root_fd, "%s/%s", directory, name);
}

static bool try_link(struct search *search, const char *link)
{
    if (!*link)
        return false;
    if (*link == '/')
        return try_beside_binary(search, "", link + 1) || try_debug_dirs(search, basename(link));
    const char *path = search->binary->identity.path;
    AUTO(free) char *directory = text_format("%.*s", (int)excess((size_t)(basename(path) - path), 1), path);
    AUTO(free) char *hidden = text_format(".debug/%s", link);
    AUTO(free) char *mirrored = text_format("%s/%s", directory + (*directory == '/'), link);
    return try_beside_binary(search, directory, link) || try_beside_binary(search, directory, hidden) ||
           try_debug_dirs(search, mirrored) || try_debug_dirs(search, basename(link));
}

static bool conclude(struct search *search, bool found, symbol_notes *notes)
{
    if (!found && search->mismatched && notes)
        vec_push(notes, text_format("Skipped the debug file %s: it is from another build of %s.", search->mismatched,
                                    basename(search->binary->identity.path)));
    free(search->mismatched);
    return found;
}

/* The user's debug folders may simply hold the program as it was before it was stripped. */
static bool try_unstripped_copy(struct search *search)
{
    const char *name = basename(search->binary->identity.path);
    vec_each (directory, &search->binary->search->paths.debug_dirs)
        if (search->build_id.size &&
            (try_path(search, -1, "%s/%s.debug", *directory, name) || try_path(search, -1, "%s/%s", *directory, name)))
            return true;
    return false;
}

bool debug_file_find(struct image *found, const struct binary_contents *binary, symbol_notes *notes)
{
    const struct image_section *section = image_section(&binary->image, ".gnu_debuglink");
    struct cursor cursor = cursor_over(section ? section->bytes : (struct bytes){0});
    const char *link = cursor_text(&cursor);
    cursor_bytes(&cursor, -(strlen(link) + 1) & 3);
    struct search search = {binary, binary->identity.build_id, cursor_u32(&cursor), found, NULL};
    return conclude(&search, try_build_id(&search) || try_link(&search, link) || try_unstripped_copy(&search), notes);
}

bool debug_file_find_shared(struct image *found, const struct binary_contents *binary, const struct image *debug,
                            symbol_notes *notes)
{
    const struct image_section *section = image_section(debug, ".gnu_debugaltlink");
    if (!section)
        return false;
    struct cursor cursor = cursor_over(section->bytes);
    const char *link = cursor_text(&cursor);
    struct search search = {binary, cursor_bytes(&cursor, cursor_left(&cursor)), 0, found, NULL};
    /* Distributions give the path relative to the debug file, whose place under the debug folder varies. */
    const char *in_debug_dir = strstr(link, ".dwz/");
    return conclude(&search,
                    try_build_id(&search) || try_link(&search, link) ||
                        (in_debug_dir && try_debug_dirs(&search, in_debug_dir)) ||
                        debug_file_download(found, binary->search, search.build_id, notes),
                    notes);
}
