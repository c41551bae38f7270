#include "cli/reading.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "cli/progress.h"
#include "cli/terminal.h"
#include "formats/summary_text.h"
#include "formats/table_output.h"
#include "profile/reader.h"
#include "record/revise.h"

static struct error *parse_time_range(void *field, const char *value)
{
    struct filter *filter = field;
    AUTO(free) char *from = text_copy(value);
    char *to = strchr(from, ':');
    if (!to)
        return error_usage("'%s' is not a range; give seconds as in 1.5:3, 2: or :0.5", value);
    *to++ = '\0';
    filter->from = filter->to = 0;
    if (*from)
        TRY(option_parse_seconds(from, &filter->from));
    if (*to)
        TRY(option_parse_seconds(to, &filter->to));
    return *to && filter->to <= filter->from ? error_usage("the range '%s' must end after it starts", value) : NULL;
}

#define FILTER(member) FIELD(struct reading_options, filter.member)

const struct option_group filter_option_group = {
    "Filters",
    OPTIONS({"pid", 0, "N", "Keep this process", FILTER(pid), .minimum = 1},
            {"tid", 0, "N", "Keep this thread", FILTER(tid), .minimum = 1},
            {"process", 0, "NAME", "Keep the processes of this name", FILTER(process)},
            {"thread", 0, "NAME", "Keep the threads of this name", FILTER(thread)},
            {"module", 0, "NAME", "Keep samples whose innermost frame is in this module", FILTER(module)},
            {"focus", 0, "REGEX", "Keep samples with any function that matches", FILTER(focus)},
            {"time", 0, "FROM:TO", "Keep these seconds from the start; either end may be left out",
             CUSTOM_FIELD(struct reading_options, filter, parse_time_range)},
            {"lock", 0, "NAME", "Keep this lock's rows", FILTER(lock)},
            {"holding", 0, "NAME", "Keep what threads did while they held this lock", FILTER(holding)},
            {"weight", 0, "TIME", "Which time to add up", FILTER(weight), .choices = CHOICES("cpu", "blocked", "wall")},
            {"no-inline", 0, NULL, "Fold inlined functions into those that hold them", FILTER(no_inline)},
            {"debug-dir", 0, "DIR", "Add names from the debug files and unstripped binaries here",
             FIELD(struct reading_options, symbols.debug_dirs)},
            {"sysroot", 0, "DIR", "Add names from the recorded machine's files under this folder",
             FIELD(struct reading_options, symbols.sysroot)}),
};

static struct error *parse_limit(void *field, const char *value)
{
    u64 rows = 0;
    TRY(option_parse_number(value, 0, UINT32_MAX, &rows));
    *(struct row_limit *)field = (struct row_limit){(u32)rows, true};
    return NULL;
}

const struct option_group table_option_group = {
    "Output",
    OPTIONS(
        {"format", 0, "FORMAT", "How to write it", FIELD(struct table_options, format), .choices = table_format_names},
        {"limit", 0, "N", "Write only the first N rows; 0 for all",
         CUSTOM_FIELD(struct table_options, limit, parse_limit)},
        {"sort", 0, "COLUMN", "Sort by this CSV column, from the largest; +COLUMN goes the other way",
         FIELD(struct table_options, sort)}),
};

DEFINE_CLEANUP(DIR, closedir)

static bool is_later(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

struct error *newest_recording(char **path)
{
    AUTO(closedir) DIR *folder = opendir(".");
    if (!folder)
        return error_errno("cannot look for a recording in this folder");
    struct timespec newest = {0};
    *path = NULL;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const char *extension = strrchr(entry->d_name, '.');
        struct stat file;
        if (!extension || strcmp(extension, ".spent") != 0 || fstatat(dirfd(folder), entry->d_name, &file, 0) != 0 ||
            !S_ISREG(file.st_mode) || (*path && is_later(newest, file.st_mtim)))
            continue;
        if (*path && !is_later(file.st_mtim, newest) && strverscmp(entry->d_name, *path) < 0)
            continue;
        newest = file.st_mtim;
        free(*path);
        *path = text_copy(entry->d_name);
    }
    return *path ? NULL
                 : error_new("there is no recording in this folder; name a file, or make one with 'spent PROGRAM'");
}

struct error *reading_load(struct reading *reading, struct operands files, const struct reading_options *options)
{
    if (files.count)
        reading->path = text_copy(files.items[0]);
    else
        TRY(newest_recording(&reading->path));
    AUTO(progress_finish) struct progress *progress = progress_start("Reading %s", reading->path);
    char *const *paths = files.count ? files.items : &reading->path;
    struct profile *profile = NULL;
    TRY(profile_load((const char *const *)paths, max_u64(files.count, 1), &profile));
    if (options->symbols.debug_dirs.count || options->symbols.sysroot)
        revise_names(profile, NULL, &options->symbols);
    reading->analysis = analysis_new(profile);
    return selection_new(reading->analysis, &options->filter, &reading->selection);
}

struct error *reading_open(struct reading *reading, struct operands files, const struct reading_options *options)
{
    TRY(reading_load(reading, files, options));
    return filter_check_names(reading->analysis->profile, &options->filter);
}

void reading_close(struct reading *reading)
{
    cleanup_selection_free(&reading->selection);
    cleanup_analysis_free(&reading->analysis);
    free(reading->path);
    *reading = (struct reading){0};
}

struct error *print_table(struct table *table, const struct table_options *options, size_t text_rows)
{
    if (options->sort)
        TRY(table_sort(table, options->sort + (*options->sort == '+'), *options->sort == '+'));
    bool text = options->format == TABLE_TEXT;
    if (text && table->legend)
        vec_push(&table->notes, table->legend);
    struct style style = terminal_style(stdout);
    table_write(stdout, table, options->format,
                options->limit.given ? options->limit.rows
                : text               ? text_rows
                                     : 0,
                &style);
    if (!text)
        vec_each (note, &table->notes)
            print_note("%s", *note);
    return NULL;
}

struct error *print_grouped(struct invocation *invocation, struct table *query(const struct selection *, u32 by))
{
    const struct grouped_settings *settings = invocation->settings;
    AUTO(reading_close) struct reading reading = {0};
    TRY(reading_open(&reading, invocation->operands, &settings->reading));
    AUTO(table_free) struct table *table = query(reading.selection, settings->by);
    return print_table(table, &settings->table, 30);
}

static bool is_newest(const char *path)
{
    AUTO(free) char *newest = NULL;
    error_free(newest_recording(&newest));
    return newest && strcmp(newest, path) == 0;
}

struct error *print_summary_of(struct operands files, const struct reading_options *options, FILE *out)
{
    AUTO(reading_close) struct reading reading = {0};
    TRY(reading_open(&reading, files, options));
    struct summary_files named = {&reading.path, 1, true};
    if (files.count) {
        bool kept = strncmp(files.items[0], "/proc/self/", strlen("/proc/self/")) != 0;
        named =
            (struct summary_files){files.items, kept ? files.count : 0, files.count == 1 && is_newest(files.items[0])};
    }
    AUTO(summary_free) struct summary *summary = query_summary(reading.selection);
    struct style style = terminal_style(out);
    summary_write(out, summary, reading.analysis->profile, &named, &style);
    return NULL;
}

struct error *print_summary(const char *path, FILE *out)
{
    char *paths[] = {(char *)path, NULL};
    return print_summary_of((struct operands){paths, 1}, &(struct reading_options){0}, out);
}
