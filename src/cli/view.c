#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>

#include "cli/progress.h"
#include "cli/reading.h"
#include "cli/source_options.h"
#include "cli/terminal.h"
#include "server/server.h"

struct settings {
    bool no_open, diff;
    u32 port;
    struct source_search sources;
};

struct recordings {
    struct analysis *analysis, *before;
    char *newest;
};

static void cleanup_recordings_release(struct recordings *recordings)
{
    cleanup_analysis_free(&recordings->analysis);
    cleanup_analysis_free(&recordings->before);
    free(recordings->newest);
}

static struct error *load(struct operands files, bool diff, struct recordings *recordings,
                          struct server_options *options)
{
    if (diff && files.count != 2)
        return error_usage("--diff takes two recordings: BEFORE and AFTER");
    if (!files.count) {
        TRY(newest_recording(&recordings->newest));
        files = (struct operands){&recordings->newest, 1};
    }
    const char *const *paths = (const char *const *)files.items;
    AUTO(progress_finish) struct progress *progress = progress_start("Reading the recording");
    if (diff)
        TRY(analysis_load(paths, 1, &recordings->before));
    TRY(analysis_load(paths + diff, files.count - diff, &recordings->analysis));
    options->analysis = recordings->analysis;
    options->before = recordings->before;
    options->name = basename(paths[diff]);
    options->before_name = basename(paths[0]);
    return NULL;
}

/* The browser gets a session of its own, so that Ctrl-C ends only spent. */
static bool open_browser(const char *url)
{
    posix_spawn_file_actions_t streams;
    posix_spawn_file_actions_init(&streams);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&streams, fd, "/dev/null", O_RDWR, 0);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &(sigset_t){0});
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

    char *arguments[] = {"xdg-open", (char *)url, NULL};
    int failure = posix_spawnp(NULL, arguments[0], &streams, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&streams);
    return !failure;
}

static void print_tunnel(u16 port)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    print_note("on your own machine, run this and then open the address above:");
    const char *user = getenv("SUDO_USER") ?: getenv("USER");
    print_note("    ssh -N -L %u:127.0.0.1:%u %s%s%s", port, port, user ?: "", user ? "@" : "", host);
}

static void lead_to_page(const struct server *server, bool may_open)
{
    bool has_display = getenv("DISPLAY") || getenv("WAYLAND_DISPLAY");
    if (getenv("SSH_CONNECTION"))
        print_tunnel(server_port(server));
    else if (may_open && (!has_display || getenv("SUDO_UID") || !open_browser(server_launch_url(server))))
        print_note("open the address above in a browser");
    print_note("serving until Ctrl-C");
}

static struct error *run(struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    struct server_options options = {.port = (u16)settings->port, .sources = &settings->sources};
    AUTO(recordings_release) struct recordings recordings = {0};
    TRY(load(invocation->operands, settings->diff, &recordings, &options));

    /* Blocked before the server starts, so that its threads never take them. */
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &endings, NULL);

    AUTO(server_stop) struct server *server = NULL;
    TRY(server_start(&options, &server));
    if (puts(server_url(server)) < 0 || fflush(stdout) != 0)
        return error_errno("cannot print the page's address");
    lead_to_page(server, !settings->no_open);
    sigwait(&endings, &(int){0});
    return NULL;
}

static const struct option_group own = {
    "Options",
    OPTIONS({"diff", 0, NULL, "Compare two recordings: BEFORE AFTER", FIELD(struct settings, diff)},
            {"no-open", 0, NULL, "Print the address, and do not open a browser", FIELD(struct settings, no_open)},
            {"port", 0, "N", "Listen on this port, not on any free one", FIELD(struct settings, port),
             .maximum = UINT16_MAX}),
};

static const struct command view = {
    .name = "view",
    .section = SECTION_READING,
    .operands = "[FILE...]",
    .max_operands = ANY_NUMBER,
    .summary = "Explore a recording in a browser",
    .description = "Serves the timeline, functions, flame graph, source and locks of a recording on 127.0.0.1, and "
                   "opens them in a browser. The first line of output is the page's address, which holds a secret: "
                   "nobody can read the recording without it.\n"
                   "Over SSH it prints the command that forwards the port.",
    .examples = EXAMPLES({"spent view", "Open the newest recording"},
                         {"spent view --diff old.spent new.spent", "Compare two recordings"},
                         {"spent view --no-open --port 8080", "Serve on a port that is already forwarded"}),
    .groups = GROUPS({&own, 0}, {&source_option_group, offsetof(struct settings, sources)}),
    SETTINGS(struct settings),
    .run = run,
};
REGISTER(command, view);
