#include <fcntl.h>

#include "cli/reading.h"
#include "cli/symbol_options.h"
#include "cli/terminal.h"
#include "formats/style.h"
#include "record/revise.h"

const struct option_group symbol_option_group = {
    "Finding names",
    OPTIONS({"debug-dir", 0, "DIR", "Look for debug files and unstripped binaries here too",
             FIELD(struct symbol_paths, debug_dirs)},
            {"sysroot", 0, "DIR", "Look for the recorded machine's files under this folder",
             FIELD(struct symbol_paths, sysroot)}),
};

static struct error *add_names(const char *path, const struct symbol_paths *paths)
{
    AUTO(close) int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return error_errno("cannot open %s to add to it", path);
    AUTO(profile_free) struct profile *profile = NULL;
    AUTO(writer_free) struct writer *writer = NULL;
    TRY(error_context(writer_resume(fd, &profile, &writer), "%s", path));
    size_t old_notes = profile->notes.count;
    size_t improved = revise_names(profile, writer, paths);
    /* They are about this search, not about the run. */
    for (size_t i = old_notes; i < profile->notes.count; i++)
        print_note("%s", profile_text(profile, profile->notes.items[i].text));
    profile->notes.count = old_notes;
    if (!improved) {
        print_note("found nothing to add to %s; give --debug-dir or --sysroot, or set DEBUGINFOD_URLS", path);
        return NULL;
    }
    TRY(error_context(writer_flush(writer), "%s", path));
    print_note("added names or lines for %s addresses to %s", figure_count((i64)improved).text, path);
    return NULL;
}

static struct error *run(struct invocation *invocation)
{
    for (size_t i = 0; i < invocation->operands.count; i++)
        TRY(add_names(invocation->operands.items[i], invocation->settings));
    if (invocation->operands.count)
        return NULL;
    AUTO(free) char *newest = NULL;
    TRY(newest_recording(&newest));
    return add_names(newest, invocation->settings);
}

static const struct command names_command = {
    .name = "names",
    .section = SECTION_CONVERTING,
    .summary = "Add function names and lines to a recording of stripped programs",
    .description =
        "Looks again for the debug info of each module that has none, and stores what it finds in FILE. "
        "It asks the debuginfod servers in DEBUGINFOD_URLS too. Only files from the very same build are used.",
    .operands = "[FILE...]",
    .max_operands = ANY_NUMBER,
    .examples = EXAMPLES(
        {"spent names --debug-dir build/ server.1.spent", "Name a production recording from the unstripped build"}),
    .groups = GROUPS({&symbol_option_group, 0}),
    SETTINGS(struct symbol_paths),
    .run = run,
};
REGISTER(command, names_command);
