/* `bystander HABIT` does something that a profiler could disturb, and fails with a message if it was disturbed. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(#condition))

static volatile sig_atomic_t handled;

static void fail(const char *what)
{
    fprintf(stderr, "disturbed: not %s (%s)\n", what, strerror(errno));
    _exit(1);
}

static double seconds(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

__attribute__((noipa)) void burn(double duration)
{
    for (double end = seconds(CLOCK_THREAD_CPUTIME_ID) + duration; seconds(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (volatile int i = 0; i < 100000; i++) {
        }
}

static void count_signal(int signal)
{
    (void)signal;
    handled++;
}

static int status_of(pid_t child, int flags)
{
    int status;
    CHECK(waitpid(child, &status, flags) == child);
    return status;
}

/* Short waits with no retry, so that many begin just as a sample is taken. */
static void waits(void)
{
    int epoll = epoll_create1(0);
    struct epoll_event event;
    struct timespec brief = {.tv_nsec = 20000};
    for (double end = seconds(CLOCK_MONOTONIC) + 0.5; seconds(CLOCK_MONOTONIC) < end;) {
        CHECK(ppoll(NULL, 0, &brief, NULL) == 0);
        CHECK(nanosleep(&brief, NULL) == 0);
        for (int i = 0; i < 20; i++)
            CHECK(epoll_pwait2(epoll, &event, 1, &(struct timespec){.tv_nsec = 1000}, NULL) == 0);
#ifdef __x86_64__
        CHECK(sigtimedwait(&(sigset_t){0}, NULL, &brief) < 0 && errno == EAGAIN);
#endif
    }
}

/* Signals that are ignored must neither end a wait nor stretch it. They come for as long as it lasts. */
static void ignored_signals(void)
{
    pid_t parent = getpid(), child = fork();
    while (child == 0 && usleep(20000) == 0 && kill(parent, SIGWINCH) == 0) {
    }
    CHECK(child > 0);
    int epoll = epoll_create1(0);
    struct epoll_event event;
    double start = seconds(CLOCK_MONOTONIC);
    alarm(20);
    CHECK(epoll_wait(epoll, &event, 1, 200) == 0);
    CHECK(seconds(CLOCK_MONOTONIC) - start >= 0.2);
    kill(child, SIGKILL);
    status_of(child, 0);
    /* One that is caught must still end it. */
    signal(SIGALRM, count_signal);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 50000}, {0, 50000}}, NULL);
    CHECK(epoll_wait(epoll, &event, 1, -1) < 0 && errno == EINTR && handled);
}

static void send_whole_blocks(int ends[2], int receive_flags)
{
    static unsigned block[1 << 18];
    enum {
        ROUNDS = 100,
        WORDS = sizeof block / sizeof *block
    };
    pid_t child = fork();
    for (unsigned round = 0; child == 0 && round < ROUNDS; round++) {
        for (unsigned at = 0; at < WORDS; at++)
            block[at] = round + at;
        struct iovec halves[] = {{block, 1000}, {(char *)block + 1000, sizeof block - 1000}};
        CHECK((round % 2 ? writev(ends[1], halves, 2) : write(ends[1], block, sizeof block)) == sizeof block);
    }
    if (child == 0)
        _exit(0);
    close(ends[1]);
    FILE *stream = fdopen(ends[0], "r");
    for (unsigned round = 0; round < ROUNDS; round++) {
        CHECK(receive_flags ? recv(ends[0], block, sizeof block, receive_flags) == sizeof block
                            : fread(block, sizeof block, 1, stream) == 1);
        for (unsigned at = 0; at < WORDS; at++)
            CHECK(block[at] == round + at);
    }
    CHECK(status_of(child, 0) == 0);
}

/* With no handlers, these calls never come back short. */
static void long_transfers(void)
{
    static char block[4 << 20];
    int ends[2], zero = open("/dev/zero", O_RDONLY);
    for (int round = 0; round < 100; round++) {
        block[sizeof block - 1] = 1;
        CHECK(read(zero, block, sizeof block) == sizeof block && block[sizeof block - 1] == 0);
    }
    CHECK(pipe(ends) == 0);
    send_whole_blocks(ends, 0);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    send_whole_blocks(ends, MSG_WAITALL);
}

/* Processes that are forever waking, and so are often waiting for a CPU at the end of a poll. */
static void crowd(void)
{
    pid_t first = fork(), second = fork();
    for (int round = 0; round < 300; round++) {
        burn(0.0005);
        CHECK(poll(NULL, 0, 1) == 0);
    }
    CHECK(!second || status_of(second, 0) == 0);
    CHECK(!second || !first || status_of(first, 0) == 0);
}

static void own_profiler(void)
{
    stack_t small = {.ss_sp = malloc((size_t)MINSIGSTKSZ + 1024), .ss_size = (size_t)MINSIGSTKSZ + 1024};
    CHECK(sigaltstack(&small, NULL) == 0);
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = count_signal, .sa_flags = SA_ONSTACK}, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL);
    while (handled < 10)
        burn(0.01);
}

static void every_signal_once(void)
{
    signal(SIGRTMIN, count_signal);
    signal(SIGTRAP, count_signal);
    for (int round = 1; round <= 1000; round++) {
        raise(round % 2 ? SIGRTMIN : SIGTRAP);
        CHECK(handled == round);
    }
}

static void job_control(void)
{
    pid_t child = fork();
    while (child == 0)
        burn(1);
    clockid_t clock;
    clock_getcpuclockid(child, &clock);
    for (int round = 0; round < 3; round++) {
        usleep(10000);
        kill(child, SIGSTOP);
        CHECK(WIFSTOPPED(status_of(child, WUNTRACED)));
        usleep(10000);
        double used = seconds(clock);
        usleep(30000);
        CHECK(seconds(clock) - used < 0.002);
        kill(child, SIGCONT);
        CHECK(WIFCONTINUED(status_of(child, WCONTINUED)));
    }
    kill(child, SIGTERM);
    CHECK(WTERMSIG(status_of(child, 0)) == SIGTERM);
}

/* It closes every descriptor, opens its own in their place, and works in a grandchild. */
static void daemonize(void)
{
    int done[2];
    for (int fd = 0; fd < 1024; fd++)
        close(fd);
    for (int fd = 0; fd < 64; fd++)
        open("own-file", O_WRONLY | O_CREAT, 0644);
    CHECK(pipe(done) == 0);
    if (fork() == 0) {
        if (fork() == 0 && setsid() > 0)
            burn(0.2);
        _exit(0);
    }
    close(done[1]);
    struct stat status;
    CHECK(read(done[0], &status, 1) == 0);
    CHECK(fstat(3, &status) == 0 && status.st_size == 0);
}

static void plugin(void)
{
    void *library = dlopen("$ORIGIN/plugin.so", RTLD_NOW);
    CHECK(library);
    ((void (*)(double))dlsym(library, "burn"))(0.2);
}

static void *exec_shell(void *unused)
{
    burn(0.1);
    execl("/bin/sh", "sh", "-c", "exit 0", NULL);
    return unused;
}

static void exec_from_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, exec_shell, NULL);
    pause();
}

static void ends_by_exit(void)
{
    burn(0.1);
    _exit(42);
}

static void ends_by_abort(void)
{
    burn(0.1);
    abort();
}

static void ends_by_kill(void)
{
    burn(0.1);
    raise(SIGKILL);
}

/* It says when it is ready for Ctrl-C, and then how many it got. */
static void prompt(void)
{
    char name[32];
    signal(SIGINT, count_signal);
    printf("terminal %d%d%d name?\n", isatty(0), isatty(1), isatty(2));
    CHECK(scanf("%31s", name) == 1);
    burn(0.1);
    printf("hello %s, ready\n", name);
    while (!handled)
        burn(0.001);
    burn(0.2);
    printf("interrupts %d\n", handled);
    signal(SIGINT, SIG_DFL);
    raise(SIGINT);
}

/* Works, forks and takes signals until its input ends. */
static void endure(void)
{
    signal(SIGUSR1, count_signal);
    printf("ready\n");
    fflush(stdout);
    for (int round = 1; poll(&(struct pollfd){0, POLLIN, 0}, 1, 0) == 0; round++) {
        raise(SIGUSR1);
        CHECK(handled == round);
        pid_t child = fork();
        burn(0.0001);
        if (child == 0)
            _exit(7);
        CHECK(WEXITSTATUS(status_of(child, 0)) == 7);
    }
    printf("unharmed\n");
}

static void identity(void)
{
    printf("%d %s\n", geteuid(), getenv("WORD"));
}

static void leak(void)
{
    burn(0.1);
    for (int i = 0; i < 10; i++)
        __asm__ volatile("" : : "r"(malloc(100)));
}

static void debug(void)
{
#ifdef DEBUGGER
    pid_t child = fork();
    if (child == 0) {
        CHECK(ptrace(PTRACE_TRACEME, 0, 0, 0) == 0);
        _exit(0);
    }
    CHECK(status_of(child, 0) == 0);
#endif
}

int main(int argc, char **argv)
{
    /* clang-format off */
#define HABIT(name) {#name, name}
    static const struct {
        const char *name;
        void (*run)(void);
    } habits[] = {
        HABIT(waits), HABIT(ignored_signals), HABIT(long_transfers), HABIT(own_profiler), HABIT(every_signal_once),
        HABIT(job_control), HABIT(daemonize), HABIT(plugin), HABIT(exec_from_thread), HABIT(ends_by_exit),
        HABIT(ends_by_abort), HABIT(ends_by_kill), HABIT(prompt), HABIT(endure), HABIT(identity), HABIT(leak),
        HABIT(debug), HABIT(crowd),
    };
    /* clang-format on */
    for (size_t at = 0; argc > 1 && at < sizeof habits / sizeof *habits; at++) {
        if (strcmp(argv[1], habits[at].name) == 0) {
            habits[at].run();
            return 0;
        }
    }
    return 2;
}
