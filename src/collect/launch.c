#include "collect/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

static int runnable(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0 || eaccess(path, X_OK) < 0)
        return errno;
    return S_ISDIR(status.st_mode) ? EISDIR : 0;
}

static int runnable_on_path(const char *program)
{
    AUTO(free) char *folders = text_copy(getenv("PATH") ? getenv("PATH") : "/bin:/usr/bin");
    int failure = ENOENT;
    for (char *rest = folders, *folder; failure && (folder = strsep(&rest, ":"));) {
        AUTO(free) char *path = text_format("%s/%s", *folder ? folder : ".", program);
        int code = runnable(path);
        if (!code || (code == EACCES && access(path, F_OK) == 0))
            failure = code;
    }
    return failure;
}

static struct error *cannot_run(const char *program, int code)
{
    errno = code;
    struct error *error = error_errno("cannot run %s", program);
    if (code == EACCES)
        return error_advise(error, "it may need `chmod +x`");
    if (code != ENOENT)
        return error;
    if (access(program, F_OK) < 0)
        return error_advise(error, "check the name%s", strchr(program, '/') ? "" : " and PATH, or see `spent --help`");
    if (!strchr(program, '/'))
        return error_advise(error, "it is not on PATH, so write ./%s", program);
    return error_advise(error, "the interpreter or loader that it names is missing");
}

struct error *launch_check(const char *program)
{
    int code = !*program ? ENOENT : strchr(program, '/') ? runnable(program) : runnable_on_path(program);
    return code ? cannot_run(program, code) : NULL;
}

static _Noreturn void run_child(char *const *command, char *const *variables, const struct inheritance *inheritance,
                                int go_fd, int failure_fd)
{
    char go;
    if (TEMP_FAILURE_RETRY(read(go_fd, &go, 1)) != 1)
        _exit(EXIT_FAILURE);
    setrlimit(RLIMIT_NOFILE, &inheritance->descriptors);
    sigaction(SIGCHLD, &inheritance->child_signal, NULL);
    sigprocmask(SIG_SETMASK, &inheritance->signal_mask, NULL);
    execvpe(command[0], command, variables);
    int code = errno;
    _exit(write(failure_fd, &code, sizeof code) < 0 ? 126 : 127);
}

struct error *launch_prepare(char *const *command, char *const *variables, const struct inheritance *inheritance,
                             struct launch *launch)
{
    int go[2], failure[2];
    if (pipe2(go, O_CLOEXEC) < 0 || pipe2(failure, O_CLOEXEC) < 0)
        return error_errno("cannot start %s", command[0]);
    pid_t pid = fork();
    if (pid < 0)
        return error_errno("cannot start %s", command[0]);
    if (!pid) {
        close(go[1]);
        run_child(command, variables, inheritance, go[0], failure[1]);
    }
    close(go[0]);
    close(failure[1]);
    *launch = (struct launch){(u32)pid, go[1], .failure_fd = failure[0]};
    return NULL;
}

static void close_pipes(struct launch *launch)
{
    cleanup_close(&launch->go_fd);
    cleanup_close(&launch->failure_fd);
    launch->go_fd = launch->failure_fd = -1;
}

struct error *launch_release(struct launch *launch, const char *program)
{
    /* If either fails the child is dead, and its status will say why. */
    int code = 0;
    bool failed =
        write(launch->go_fd, "", 1) == 1 && TEMP_FAILURE_RETRY(read(launch->failure_fd, &code, sizeof code)) > 0;
    close_pipes(launch);
    return failed ? cannot_run(program, code) : NULL;
}

bool launch_has_ended(const struct launch *launch)
{
    siginfo_t info = {0};
    waitid(P_PID, launch->pid, &info, WEXITED | WNOHANG | WNOWAIT);
    /* A traced child's stops are reported whatever is asked for. */
    return info.si_pid && (info.si_code == CLD_EXITED || info.si_code == CLD_KILLED || info.si_code == CLD_DUMPED);
}

static u64 nanoseconds_in(struct timeval time)
{
    return (u64)time.tv_sec * NS_PER_S + (u64)time.tv_usec * NS_PER_US;
}

void launch_reap(struct launch *launch)
{
    if (!launch->pid)
        return;
    close_pipes(launch);
    int status = 0;
    struct rusage usage = {0};
    TEMP_FAILURE_RETRY(wait4((pid_t)launch->pid, &status, 0, &usage));
    launch->pid = 0;
    launch->killed = WIFSIGNALED(status);
    launch->status = launch->killed ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    launch->cpu_ns = nanoseconds_in(usage.ru_utime) + nanoseconds_in(usage.ru_stime);
}
