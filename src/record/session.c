#include "record/session.h"

#include "base/clock.h"
#include "collect/procfs.h"
#include "record/control.h"
#include "record/instrument.h"
#include "record/setting.h"

#define DRAIN_INTERVAL_NS (50 * NS_PER_MS)
#define PROBING_DRAIN_INTERVAL_NS (2 * NS_PER_MS) /* When /proc is the only way to see waits. */
#define REST_NS (2 * NS_PER_MS)                   /* Between drains, however often the source wakes spent. */
#define FLUSH_INTERVAL_NS (900 * NS_PER_MS)

/* The first of the descriptors that the loop waits on. */
enum {
    SIGNALS,
    CONTROL,
    SOURCE
};

/* One run's timetable, as timestamps. */
struct loop {
    struct session *session;
    struct recorder *recorder;
    u64 start, resume, stop, flush; /* UINT64_MAX for never. */
    u64 interval_ns;
    u64 samples;
};

static struct error *check_program(struct session *session)
{
    struct error *error = session->options->command ? launch_check(session->options->command[0]) : NULL;
    session->could_not_run = error;
    return error;
}

struct error *session_open(struct session *session, const struct record_options *options, const char *path)
{
    *session = (struct session){
        .options = options, .output.fd = -1, .signals = NO_SIGNALS, .control_fd = -1, .stop_connection = -1};
    TRY(check_program(session));
    TRY(signals_take(&session->signals, &session->inheritance));
    AUTO(free) char *stem = setting_subject(options);
    TRY(output_create(path, stem, setting_rank(), &session->output));
    session->control_fd = control_listen(session->output.fd);
    return error_context(recording_open(session->output.fd, options, &session->recording), "%s", session->output.path);
}

bool session_check_signals(struct session *session)
{
    bool ends = signals_handle(&session->signals, session->launch.pid);
    session->interrupted |= ends;
    return ends;
}

static void obey_control(struct loop *loop, u64 now)
{
    struct session *session = loop->session;
    struct control_request request;
    int connection = control_accept(session->control_fd, session->output.fd, &request);
    if (connection < 0)
        return;
    if (request.action == CONTROL_STOP) {
        loop->stop = now;
        session->interrupted = true;
        session->stop_connection = connection;
        return;
    }
    if (request.action == CONTROL_PAUSE || request.action == CONTROL_RESUME) {
        loop->resume = UINT64_MAX;
        recorder_pause(loop->recorder, now, request.action == CONTROL_PAUSE);
    } else if (request.action == CONTROL_MARK) {
        recorder_mark(loop->recorder, now, request.name);
    }
    control_answer(connection, (struct control_reply){now - loop->start, recorder_is_paused(loop->recorder)});
}

static void wait_until(struct pollfd *descriptors, size_t count, u64 deadline)
{
    u64 left = excess(deadline, clock_now());
    ppoll(descriptors, count, &(struct timespec){(time_t)(left / NS_PER_S), (long)(left % NS_PER_S)}, NULL);
}

/* Busy side bands would wake spent for each record. It rests first, with an ear for all but the source. */
static void wait_for_work(const struct loop *loop, pollfd_vec *descriptors, u64 drained)
{
    u64 deadline = min_u64(min_u64(drained + loop->interval_ns, loop->flush), min_u64(loop->resume, loop->stop));
    int source_fd = descriptors->items[SOURCE].fd;
    descriptors->items[SOURCE].fd = -1;
    wait_until(descriptors->items, descriptors->count, min_u64(drained + REST_NS, deadline));
    descriptors->items[SOURCE].fd = source_fd;
    wait_until(descriptors->items, descriptors->count, deadline);
}

static struct error *flush(struct loop *loop, u64 known)
{
    struct session *session = loop->session;
    loop->flush = known + FLUSH_INTERVAL_NS;
    loop->samples += session->recording->profile->samples.count;
    if (session->report_progress)
        session->report_progress(session->context, known - loop->start, loop->samples);
    return error_context(recorder_flush(loop->recorder, known), "%s", session->output.path);
}

static bool is_over(struct loop *loop, bool signalled)
{
    struct session *session = loop->session;
    bool asked = signalled && session_check_signals(session);
    if (clock_now() >= loop->stop)
        return true;
    if (session->launch.pid)
        return signalled && launch_has_ended(&session->launch);
    return asked || (session->options->request.pids.count && !recorder_has_tasks(loop->recorder));
}

static struct error *run_loop(struct loop *loop)
{
    AUTO(vec_free) pollfd_vec descriptors = {0};
    vec_push(&descriptors, {loop->session->signals.fd, POLLIN, POLLIN});
    vec_push(&descriptors, {loop->session->control_fd, .events = POLLIN});
    recorder_descriptors(loop->recorder, &descriptors);
    for (;;) {
        u64 now = clock_now();
        if (descriptors.items[CONTROL].revents)
            obey_control(loop, now);
        if (now >= loop->resume) {
            loop->resume = UINT64_MAX;
            recorder_pause(loop->recorder, now, false);
        }
        u64 known = recorder_drain(loop->recorder, false);
        if (is_over(loop, descriptors.items[SIGNALS].revents))
            return NULL;
        if (now >= loop->flush)
            TRY(flush(loop, known));
        wait_for_work(loop, &descriptors, now);
    }
}

static void cleanup_environment_free(environment *variables)
{
    vec_each (variable, variables)
        free(*variable);
    vec_free(variables);
}

/* Opens the instruments, and forks the program with the environment that they ask for. */
static struct error *prepare(struct session *session, struct recorder *recorder)
{
    const struct record_options *options = session->options;
    AUTO(environment_free) environment variables = {0};
    for (char **variable = environ; *variable; variable++)
        vec_push(&variables, text_copy(*variable));
    TRY(recorder_open_instruments(recorder, setting_records_command(options) ? &variables : NULL));
    vec_push(&variables, NULL);
    return options->command ? launch_prepare(options->command, variables.items, &session->inheritance, &session->launch)
                            : NULL;
}

static bool starts_paused(const struct record_options *options)
{
    return options->paused || options->delay_ns;
}

static struct loop start(struct session *session, struct recorder *recorder, struct source *source, u32 launched)
{
    const struct record_options *options = session->options;
    recorder_start(recorder, source, launched);
    u64 now = clock_now();
    if (starts_paused(options))
        recorder_pause(recorder, 0, true);
    return (struct loop){
        .session = session,
        .recorder = recorder,
        .start = now,
        .resume = options->delay_ns ? now + options->delay_ns : UINT64_MAX,
        .stop = options->duration_ns ? now + options->delay_ns + options->duration_ns : UINT64_MAX,
        .flush = now + FLUSH_INTERVAL_NS / 4,
        .interval_ns = options->request.waits && !source->gives_waits ? PROBING_DRAIN_INTERVAL_NS : DRAIN_INTERVAL_NS,
    };
}

static void finish_run(struct session *session, struct recorder *recorder, bool recorded_command)
{
    struct launch *launch = &session->launch;
    bool ended = launch->pid && launch_has_ended(launch);
    u64 now = recorder_drain(recorder, true);
    if (ended)
        launch_reap(launch);
    if (ended && recorded_command) {
        struct run *run = &session->recording->profile->runs.items[recorder_run(recorder)];
        run->exit_status = (u32)launch->status;
        run->flags |= RUN_EXITED;
    }
    recorder_finish(recorder, now, ended && recorded_command ? launch->cpu_ns : 0);
}

bool session_may_repeat(const struct session *session)
{
    const u32_vec *pids = &session->options->request.pids;
    bool has_subject = !pids->count;
    vec_each (pid, pids)
        has_subject = has_subject || procfs_is_alive(*pid);
    return has_subject && !session->interrupted && !session->launch.killed;
}

static struct error *write_out(struct session *session)
{
    return error_context(writer_flush(session->recording->writer), "%s", session->output.path);
}

struct error *session_run(struct session *session, u32 repeat)
{
    const struct record_options *options = session->options;
    if (repeat)
        TRY(check_program(session));
    struct run run = setting_describe(session->recording->profile, options);
    run.repeat = repeat;
    AUTO(recorder_free) struct recorder *recorder = recorder_new(session->recording, &run, clock_now(), true);
    TRY(prepare(session, recorder));

    struct source_request request = options->request;
    request.launched = setting_records_command(options) ? session->launch.pid : 0;
    request.paused = starts_paused(options);
    long cpus_online = sysconf(_SC_NPROCESSORS_ONLN);
    AUTO(source_close) struct source *source = NULL;
    TRY(source_open(options->source, &request, &source));
    struct loop loop = start(session, recorder, source, request.launched);
    struct error *error = options->command ? launch_release(&session->launch, options->command[0]) : NULL;
    session->could_not_run = error;
    TRY(error);

    AUTO(error_free) struct error *misplaced = output_keep(&session->output);
    TRY(run_loop(&loop));
    if (sysconf(_SC_NPROCESSORS_ONLN) > cpus_online)
        source_note(source, NOTE_WARNING, "CPUs came online during the run, and what ran on them may be missing.");
    finish_run(session, recorder, request.launched);
    if (repeat + 1 < options->repeats)
        TRY(write_out(session)); /* Each run may be too brief for a flush of its own. */
    return TAKE(misplaced);
}

static void close_control(struct session *session)
{
    cleanup_close(&session->control_fd);
    if (session->stop_connection >= 0)
        control_answer(session->stop_connection, (struct control_reply){0});
    session->control_fd = session->stop_connection = -1;
}

struct error *session_finish(struct session *session)
{
    struct error *error = write_out(session);
    if (!error)
        error = output_restore(&session->output);
    close_control(session);
    return error;
}

int session_await_program(struct session *session)
{
    struct launch *launch = &session->launch;
    while (launch->pid && launch->go_fd < 0 && !launch_has_ended(launch)) {
        poll(&(struct pollfd){session->signals.fd, .events = POLLIN}, 1, -1);
        session_check_signals(session);
    }
    launch_reap(launch);
    return launch->status;
}

void session_close(struct session *session)
{
    close_control(session);
    session_await_program(session);
    cleanup_recording_free(&session->recording);
    output_close(&session->output);
    signals_close(&session->signals);
}
