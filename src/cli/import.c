#include "formats/perf/import.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/same_file.h"
#include "cli/progress.h"
#include "cli/reading.h"
#include "cli/symbol_options.h"
#include "record/output.h"

struct settings {
    struct record_options record;
    const char *output;
    bool quiet;
};

/* Records are sorted where they lie, so what comes down a pipe goes to a file first: on a disk, and with no name. */
static struct error *spool(int from, const char *beside, int *spooled)
{
    AUTO(free) char *name = text_format("%s-XXXXXX", strncmp(beside, "/proc/", 6) == 0 ? P_tmpdir "/spent" : beside);
    *spooled = mkostemp(name, O_CLOEXEC);
    if (*spooled < 0 || unlink(name) < 0)
        return error_errno("cannot create %s", name);
    u8 buffer[1 << 16];
    for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(from, buffer, sizeof buffer)));)
        if (got < 0 || !file_write_all(*spooled, buffer, (size_t)got))
            return error_errno("cannot copy the input to %s", name);
    return NULL;
}

static struct error *map_input(const char *path, const struct output *output, struct bytes *file)
{
    AUTO(close) int fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_errno("cannot read it");
    if (S_ISDIR(status.st_mode))
        return error_new("it is a folder; if `perf record --threads` wrote it, record again without that option");
    if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))
        return error_new("it is neither a file nor a pipe");
    AUTO(close) int spooled = -1;
    if (!S_ISREG(status.st_mode))
        TRY(spool(fd, output->path, &spooled));
    return file_map(spooled < 0 ? fd : spooled, file) ? NULL : error_errno("cannot read it");
}

static void show_progress(void *progress, u64 samples)
{
    progress_update(progress, "Importing: %llu samples", (unsigned long long)samples);
}

static struct error *convert(const char *path, const struct output *output, const struct settings *settings)
{
    AUTO(file_unmap) struct bytes file = {0};
    TRY(map_input(path, output, &file));
    AUTO(progress_finish) struct progress *progress = settings->quiet ? NULL : progress_start("Importing");
    AUTO(recording_free) struct recording *recording = NULL;
    TRY(recording_open(output->fd, &settings->record, &recording));
    TRY(perf_import(file, recording, &(struct import_progress){show_progress, progress}));
    progress_update(progress, "Finding names");
    return recording_finish(recording);
}

static struct error *run(struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    const char *path = invocation->operands.count ? invocation->operands.items[0] : "perf.data";
    if (settings->output && file_is_same(path, settings->output))
        return error_usage("%s is the input itself; name another file with -o", path);
    AUTO(output_close) struct output output;
    TRY(output_create(settings->output, "perf", -1, &output));
    TRY(error_context(convert(path, &output, settings), "%s", strcmp(path, "-") == 0 ? "standard input" : path));
    TRY(output_keep(&output));
    return settings->quiet ? NULL : print_summary(output.path, stderr);
}

static const struct option_group own_options = {
    "Options", OPTIONS({"output", 'o', "FILE", "Write here, in place of any such file (default: perf.N.spent)",
                        FIELD(struct settings, output)},
                       {"quiet", 'q', NULL, "Print no summary and no progress line", FIELD(struct settings, quiet)})};

static const struct command import = {
    .name = "import",
    .section = SECTION_CONVERTING,
    .summary = "Turn a recording by perf into one by spent",
    .description = "Reads what `perf record` wrote, by default to perf.data, or with - from standard input. It unwinds "
                   "the stacks, finds the names, writes a recording that stands alone, and prints its summary.",
    .operands = "[FILE]",
    .max_operands = 1,
    .examples = EXAMPLES({"spent import", "Import perf.data"},
                         {"perf record -g -o - ./solver | spent import -", "Read straight from perf"},
                         {"spent import --sysroot /mnt/board board.data", "Take names from another machine's files"}),
    .groups = GROUPS({&own_options, 0}, {&symbol_option_group, offsetof(struct settings, record.symbol_paths)}),
    SETTINGS(struct settings, .record.repeats = 1),
    .run = run,
};
REGISTER(command, import);
