#include "record/signals.h"

#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* Says, for each signal number that it is sent, whether it has had that signal too. It ends when spent does. */
static _Noreturn void run_witness(int connection)
{
    prctl(PR_SET_NAME, "signal-witness");
    dup2(connection, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    for (u8 number; read(STDIN_FILENO, &number, 1) == 1;) {
        sigset_t set;
        sigemptyset(&set);
        sigaddset(&set, number);
        bool had = sigtimedwait(&set, NULL, &(struct timespec){0}) > 0;
        send(STDIN_FILENO, &had, sizeof had, MSG_NOSIGNAL);
    }
    _exit(0);
}

static struct error *start_witness(struct signals *signals)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 || (signals->witness = fork()) < 0)
        return error_errno("cannot start a process");
    if (!signals->witness)
        run_witness(ends[1]);
    close(ends[1]);
    signals->witness_fd = ends[0];
    return NULL;
}

static bool went_to_group(const struct signals *signals, u8 number)
{
    bool had = false;
    return send(signals->witness_fd, &number, 1, MSG_NOSIGNAL) == 1 &&
           read(signals->witness_fd, &had, sizeof had) > 0 && had;
}

struct error *signals_take(struct signals *signals, struct inheritance *inheritance)
{
    static const int taken[] = {SIGINT,  SIGTERM, SIGHUP,  SIGQUIT, SIGUSR1, SIGUSR2,
                                SIGALRM, SIGCHLD, SIGPIPE, SIGXFSZ, SIGTSTP};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(taken); i++) {
        struct sigaction action;
        sigaction(taken[i], NULL, &action);
        /* Under nohup a hang-up stays ignored. A script's background job ignores SIGINT but still expects to end. */
        if (action.sa_handler != SIG_IGN || taken[i] != SIGHUP)
            sigaddset(&set, taken[i]);
    }
    sigprocmask(SIG_BLOCK, &set, &inheritance->signal_mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inheritance->child_signal);
    getrlimit(RLIMIT_NOFILE, &inheritance->descriptors);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){inheritance->descriptors.rlim_max, inheritance->descriptors.rlim_max});
    signals->fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
    return signals->fd < 0 ? error_errno("cannot wait for signals") : start_witness(signals);
}

void signals_close(struct signals *signals)
{
    cleanup_close(&signals->fd);
    cleanup_close(&signals->witness_fd);
    if (signals->witness > 0) {
        kill(signals->witness, SIGKILL);
        waitpid(signals->witness, NULL, 0);
    }
    *signals = (struct signals)NO_SIGNALS;
}

/* A traced program gets its own SIGTSTP only if spent's tracer runs for a moment longer. */
static void suspend(void)
{
    usleep(50 * 1000);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTSTP);
    (void)raise(SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
}

bool signals_handle(const struct signals *signals, u32 program)
{
    bool ends = false;
    for (struct signalfd_siginfo info; read(signals->fd, &info, sizeof info) == sizeof info;) {
        int number = (int)info.ssi_signo;
        if (number == SIGTSTP)
            suspend();
        if (number == SIGTSTP || number == SIGCHLD || number == SIGPIPE || number == SIGXFSZ)
            continue;
        ends |= number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
        bool had_too = went_to_group(signals, (u8)number) && getpgid((pid_t)program) == getpgrp();
        if (program && !had_too && info.ssi_pid != program)
            kill((pid_t)program, number);
    }
    return ends;
}
