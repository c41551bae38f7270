#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

#include "cli/vtune/actions.h"
#include "record/setting.h"

#define DEFAULT_PATTERN "r@@@{at}"
#define KIND_MARK "{at}"

/* A folder's name: BEFORE, a number of at least `digits` digits if there are any, and AFTER. */
struct pattern {
    const char *parent, *before, *after;
    int digits;
};

static struct pattern pattern_of(struct vtune_line *line, const char *name)
{
    const char *base = vtune_value(line, VTUNE_USER_DATA_DIR);
    const char *path = base && name[0] != '/' ? vtune_keep(line, "%s/%s", base, name) : name;
    const char *slash = strrchr(path, '/'), *last = slash ? slash + 1 : path, *counter = strchrnul(last, '@');
    int digits = (int)strspn(counter, "@");
    return (struct pattern){vtune_keep(line, "%.*s", (int)(last - path), path),
                            vtune_keep(line, "%.*s", (int)(counter - last), last), counter + digits, digits};
}

/* The highest number in use, or -1; and that folder. */
static long find_latest(struct vtune_line *line, const struct pattern *pattern, const char **folder)
{
    long highest = -1;
    size_t length = strlen(pattern->before);
    DIR *parent = opendir(*pattern->parent ? pattern->parent : ".");
    for (const struct dirent *entry; parent && (entry = readdir(parent));) {
        if (strncmp(entry->d_name, pattern->before, length) != 0)
            continue;
        size_t digits = strspn(entry->d_name + length, "0123456789");
        long number = strtol(entry->d_name + length, NULL, 10);
        bool fits = strstr(pattern->after, KIND_MARK) || strcmp(entry->d_name + length + digits, pattern->after) == 0;
        if (fits && digits >= (size_t)pattern->digits && number > highest && number < INT32_MAX) {
            highest = number;
            *folder = vtune_keep(line, "%s%s", pattern->parent, entry->d_name);
        }
    }
    if (parent)
        closedir(parent);
    return highest;
}

static const char *fill_in(struct vtune_line *line, const struct pattern *pattern, const char *kind)
{
    const char *latest;
    const char *number =
        pattern->digits ? vtune_keep(line, "%0*ld", pattern->digits, find_latest(line, pattern, &latest) + 1) : "";
    const char *path = vtune_keep(line, "%s%s%s%s", pattern->parent, pattern->before, number, pattern->after);
    const char *mark = strstr(path, KIND_MARK);
    return mark ? vtune_keep(line, "%.*s%s%s", (int)(mark - path), path, kind, mark + strlen(KIND_MARK)) : path;
}

static bool make_folders(const char *path)
{
    AUTO(free) char *partial = text_copy(path);
    for (char *slash = partial; *slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(partial, 0777);
    }
    return mkdir(path, 0777) == 0 || errno == EEXIST;
}

struct error *vtune_result_create(struct vtune_line *line, const char *kind, const char **folder)
{
    struct pattern pattern = pattern_of(line, vtune_value(line, VTUNE_RESULT_DIR) ?: DEFAULT_PATTERN);
    long rank = setting_rank();
    if (rank >= 0 && pattern.digits)
        return error_usage("MPI ranks cannot agree on a numbered result folder; name one with -r");
    *folder = fill_in(line, &pattern, kind);
    if (!make_folders(*folder))
        return error_errno("cannot make the result folder %s", *folder);
    /* A rank can look only for its own file: the others' may be of this very run. */
    if (access(vtune_keep(line, "%s/" RESULT_FILE, *folder), F_OK) == 0 ||
        access(vtune_keep(line, "%s/" RESULT_STEM ".rank%ld.spent", *folder, rank < 0 ? 0 : rank), F_OK) == 0)
        return error_new("%s already holds a result; remove it, or name another folder with -r", *folder);
    return NULL;
}

struct error *vtune_result_find(struct vtune_line *line, const char *name, const char **folder)
{
    struct pattern pattern = pattern_of(line, name ?: DEFAULT_PATTERN);
    if (!pattern.digits)
        *folder = vtune_keep(line, "%s%s", pattern.parent, pattern.before);
    else if (find_latest(line, &pattern, folder) < 0)
        return error_new("there is no result named like %s; name its folder with -r", name ?: "r000hs");
    return NULL;
}

static int is_recording(const struct dirent *entry)
{
    const char *extension = strrchr(entry->d_name, '.');
    return extension && strcmp(extension, ".spent") == 0;
}

struct error *vtune_result_files(struct vtune_line *line, const char *folder, text_vec *paths)
{
    AUTO(free) struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_recording, versionsort);
    if (count < 0 && errno == ENOTDIR)
        vec_push(paths, folder);
    else if (count < 0)
        return error_errno("cannot read the result folder %s", folder);
    for (int i = 0; i < count; i++) {
        vec_push(paths, vtune_keep(line, "%s/%s", folder, entries[i]->d_name));
        free(entries[i]);
    }
    return count ? NULL : error_new("%s holds no recording by spent, and VTune's own results cannot be read", folder);
}
