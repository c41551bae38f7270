#include "record/signals.h"

#include <sys/signalfd.h>

struct error *signals_take(struct inheritance *inheritance, int *fd)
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
    *fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
    return *fd < 0 ? error_errno("cannot wait for signals") : NULL;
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

bool signals_handle(int fd, u32 program)
{
    bool ends = false;
    for (struct signalfd_siginfo info; read(fd, &info, sizeof info) == sizeof info;) {
        int number = (int)info.ssi_signo;
        if (number == SIGTSTP)
            suspend();
        if (number == SIGTSTP || number == SIGCHLD || number == SIGPIPE || number == SIGXFSZ)
            continue;
        ends |= number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
        /* A terminal signals the whole group, and so does a program that calls kill(0, ...). */
        bool had_too =
            (info.ssi_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT)) || info.ssi_pid == program;
        if (program && !had_too)
            kill((pid_t)program, number);
    }
    return ends;
}
