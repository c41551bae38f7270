#include <fcntl.h>

#include "cli/command.h"
#include "cli/help.h"

DECLARE_REGISTRY(dialect);

/*
 * If a standard descriptor is closed, the next file opened would take its place and receive the summary. The stand-in
 * closes on exec, so the profiled program finds its descriptors as spent did.
 */
static void reserve_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/", O_PATH | O_CLOEXEC) < 0)
            return;
}

int main(int argc, char **argv)
{
    reserve_standard_descriptors();
    if (argc < 2) {
        help_write_overview(stderr);
        return STATUS_USAGE;
    }
    if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V"))
        return puts("spent " SPENT_VERSION) < 0 || fflush(stdout) ? STATUS_FAILURE : 0;
    if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h"))
        return command_run(command_find("help"), argc - 1, argv + 1);

    const struct command *command = command_find(argv[1]);
    if (command)
        return command_run(command, argc - 1, argv + 1);
    registry_each (dialect, dialect)
        if ((*dialect)->claims(argc, argv))
            return (*dialect)->run(argc, argv);
    return command_run(command_find("record"), argc, argv);
}
