#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "cli/progress.h"
#include "cli/reading.h"
#include "cli/symbol_options.h"
#include "cli/terminal.h"
#include "record/plan.h"
#include "record/session.h"
#include "record/setting.h"

struct settings {
    struct record_options record;
    const char *output;
    text_vec events;
    bool quiet, no_stacks;
};

static struct error *parse_calls(void *field, const char *value)
{
    struct record_options *options = field;
    options->calls = true;
    options->call_modules = value;
    return NULL;
}

#define SETTING(member) FIELD(struct settings, member)

static const struct option_group basics = {
    "Options",
    OPTIONS(
        {"output", 'o', "FILE", "Write here, in place of any such file (default: PROGRAM.N.spent)", SETTING(output)},
        {"quiet", 'q', NULL, "Print no summary and no progress line", SETTING(quiet)},
        {"frequency", 'F', "HZ", "Mean samples a second on each busy CPU (default: 1000)",
         SETTING(record.request.frequency), .minimum = 1, .maximum = 100000000},
        {"no-stacks", 0, NULL, "Keep only the sampled address: the lightest mode", SETTING(no_stacks)},
        {"no-args", 0, NULL, "Leave command lines out of the recording", SETTING(record.no_arguments)},
        {"source", 0, "NAME", "Insist on one source", SETTING(record.source),
         .choices = CHOICES("bpf", "perf", "basic")}),
};

static const struct option_group scope = {
    "What to record, and when",
    OPTIONS({"pid", 'p', "PID", "Attach to this process and its descendants; may be repeated",
             SETTING(record.request.pids), .minimum = 1, .maximum = INT32_MAX},
            {"all", 'a', NULL, "Record the whole system", SETTING(record.request.whole_system)},
            {"cgroup", 0, "PATH", "Record one cgroup or container", SETTING(record.request.cgroup)},
            {"duration", 'd', "SECONDS", "Stop recording after this long; the program runs on",
             SECONDS_FIELD(struct settings, record.duration_ns), .minimum = 1},
            {"paused", 0, NULL, "Start paused, until `spent control resume`", SETTING(record.paused)},
            {"delay", 0, "SECONDS", "Start paused, and resume after this long",
             SECONDS_FIELD(struct settings, record.delay_ns)},
            {"repeat", 0, "N", "Run N times, so that intervals cover run-to-run noise", SETTING(record.repeats),
             .minimum = 1, .maximum = 10000}),
};

static const struct option_group extras = {
    "More than time",
    OPTIONS(
        {"event", 'e', "EVENT[:sav=N]", "Count this event too, with a sample after every N; may be repeated",
         SETTING(events)},
        {"uarch", 0, NULL, "Count the events for CPI and top-down analysis", SETTING(record.uarch)},
        {"waits", 0, NULL, "Record waits with their objects and wakers", SETTING(record.request.waits)},
        {"locks", 0, NULL, "Record wait and hold time of the program's locks; implies --waits", SETTING(record.locks)},
        {"kernel-locks", 0, NULL, "Record wait and hold time of the kernel's locks", SETTING(record.kernel_locks)},
        {"calls", 0, "MODULE,...", "Count every call in these modules (default: the executable)",
         CUSTOM_FIELD(struct settings, record, parse_calls), .optional = true},
        {"calls-matching", 0, "REGEX", "Count only the functions whose names match; implies --calls",
         SETTING(record.call_pattern)},
        {"timed", 0, NULL, "Time each counted call; implies --calls", SETTING(record.timed)},
        {"itt", 0, NULL, "Obey the program's ITT annotations", SETTING(record.itt)}),
};

static void show_progress(void *progress, u64 elapsed_ns, u64 samples)
{
    progress_update(progress, "Recording: %.0f s, %" PRIu64 " samples. Ctrl-C ends it", seconds_of(elapsed_ns),
                    samples);
}

/* Leaves in `status` that of the first run that failed. */
static struct error *record_runs(struct session *session, bool quiet, int *status)
{
    /* A program that spent launched has the terminal to itself. */
    AUTO(progress_finish)
    struct progress *progress = quiet || session->options->command ? NULL : progress_start("Recording. Ctrl-C ends it");
    session->report_progress = show_progress;
    session->context = progress;
    TRY(session_run(session, 0));
    for (u32 repeat = 1; repeat < session->options->repeats && !session->interrupted; repeat++) {
        int previous = session_await_program(session);
        *status = *status ? *status : previous;
        if (!session_may_repeat(session))
            break;
        TRY(session_run(session, repeat));
    }
    return NULL;
}

/* Ctrl-C gives up on the names that are left. */
static void await_names(struct session *session, bool quiet)
{
    AUTO(progress_finish) struct progress *progress = quiet ? NULL : progress_start("Finding names");
    session_check_signals(session);
    for (size_t left; (left = recording_await_names(session->recording)) && !session_check_signals(session);)
        progress_update(progress, "Finding names: %zu addresses to go", left);
}

static struct error *record(struct session *session, const struct settings *settings, int *status)
{
    bool quiet = settings->quiet || setting_rank() >= 0;
    TRY(session_open(session, &settings->record, settings->output));
    AUTO(error_free) struct error *error = record_runs(session, quiet, status);
    /* A program that has gone missing leaves the earlier runs worth finishing. */
    if (!error || (session->could_not_run && output_is_kept(&session->output))) {
        await_names(session, quiet);
        TRY(session_finish(session));
    }
    TRY(TAKE(error));
    return quiet ? NULL : print_summary(session->output.path, stderr);
}

static struct error *run(struct invocation *invocation)
{
    struct settings *settings = invocation->settings;
    struct record_options *options = &settings->record;
    options->command = invocation->operands.count ? invocation->operands.items : NULL;
    options->request.stacks = !settings->no_stacks;
    AUTO(plan_free) struct record_options *planned = options;
    TRY(plan_recording(planned, &settings->events));

    AUTO(session_close) struct session session;
    int status = 0;
    AUTO(error_free) struct error *error = record(&session, settings, &status);
    if (error) {
        if (session.could_not_run && error->code == ENOENT)
            error = command_suggest(error, options->command[0]);
        /* At once, since the program may run on for a long time. */
        print_error(error);
        invocation->status = !session.could_not_run  ? STATUS_RECORDER_FAILURE
                             : error->code == ENOENT ? STATUS_NOT_FOUND
                                                     : STATUS_CANNOT_RUN;
        return NULL;
    }
    int last = session_await_program(&session);
    invocation->status = status ? status : last;
    return NULL;
}

static const struct command record_command = {
    .name = "record",
    .section = SECTION_RECORDING,
    .summary = "Run a program and show where its time went",
    .description = "Runs the program, follows its threads and children, writes one file, and prints a summary on "
                   "standard error. The word `record` may be left out.\n"
                   "With -p, --all or --cgroup it records what is already running, until Ctrl-C, the end of -d, or the "
                   "end of PROGRAM.\n"
                   "The exit status is the program's, or 128+N if signal N ended it; 126 or 127 if it could not be "
                   "run; 125 if spent failed.",
    .operands = "[--] [PROGRAM [ARGS]]",
    .max_operands = ANY_NUMBER,
    .runs_program = true,
    .examples = EXAMPLES({"spent ./solver input.dat", "Profile a program"},
                         {"spent make -j8", "See which steps hold up a build"},
                         {"spent -p 1234 -d 10", "Watch a running server for ten seconds"},
                         {"spent --locks ./server", "Find who holds the lock that others wait for"},
                         {"spent -- diff a b", "Profile a program that shares its name with a command"}),
    .groups = GROUPS({&basics, 0}, {&scope, 0}, {&extras, 0},
                     {&symbol_option_group, offsetof(struct settings, record.symbol_paths)}),
    SETTINGS(struct settings, .record.repeats = 1),
    .run = run,
};
REGISTER(command, record_command);
