/* Makes known numbers of calls. The first argument chooses how. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#if defined(__clang__)
#define FUNCTION __attribute__((noinline))
#else
#define FUNCTION __attribute__((noipa))
#endif
#define NOT_A_TAIL_CALL() __asm__ volatile("")

static volatile unsigned long sink;

static double now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

FUNCTION void leaf(void)
{
    __asm__ volatile("");
}

FUNCTION void thrice(void)
{
    leaf();
    leaf();
    leaf();
    NOT_A_TAIL_CALL();
}

FUNCTION double fibonacci(int n, double one)
{
    double sum = n < 2 ? one : fibonacci(n - 1, one) + fibonacci(n - 2, one);
    NOT_A_TAIL_CALL();
    return sum;
}

FUNCTION void *work(void *times)
{
    for (long i = 0; i < (long)times; i++)
        thrice();
    return NULL;
}

static void basic(void)
{
    work((void *)1000);
    leaf();
    printf("%g\n", fibonacci(15, 0.5));
}

static void threads(long count, long at_once, long times)
{
    pthread_t running[at_once];
    for (long first = 0; first < count; first += at_once) {
        for (long i = 0; i < at_once; i++)
            pthread_create(&running[i], NULL, work, (void *)times);
        for (long i = 0; i < at_once; i++)
            pthread_join(running[i], NULL);
    }
}

static void family(const char *self)
{
    work((void *)10);
    if (!fork()) {
        work((void *)200);
        execl(self, self, "basic", NULL);
    }
    work((void *)3);
    wait(NULL);
}

/* dlopen() searches the RUNPATH of whoever called it, and this is a tail call. */
FUNCTION void *load(const char *name)
{
    return dlopen(name, RTLD_NOW);
}

static void plugin(const char *name)
{
    for (int round = 0; round < 3; round++) {
        void *library = load(name);
        void (*entry)(long) = library ? dlsym(library, "plugin_work") : NULL;
        if (!entry)
            exit(1);
        entry(100);
        dlclose(library);
    }
}

/* Ways to leave a function other than by returning. */

static sigjmp_buf landing;
static volatile long handled;
static ucontext_t main_context, fiber_context;

FUNCTION void dive(int depth)
{
    if (depth)
        dive(depth - 1);
    else if (!sink)
        siglongjmp(landing, 1);
    NOT_A_TAIL_CALL();
}

FUNCTION long pong(long n);

FUNCTION long ping(long n)
{
    return n ? pong(n - 1) : 0;
}

FUNCTION long pong(long n)
{
    return n ? ping(n - 1) : 1;
}

FUNCTION void handler(int number)
{
    thrice();
    handled += number > 0;
}

FUNCTION void clean_up(void *text)
{
    puts(text);
}

FUNCTION void sleep_forever(void)
{
    while (!sink)
        pause();
}

FUNCTION void *doomed(void *unused)
{
    pthread_cleanup_push(clean_up, "cleaned up");
    sleep_forever();
    pthread_cleanup_pop(0);
    return unused;
}

FUNCTION void yield(void)
{
    swapcontext(&fiber_context, &main_context);
    NOT_A_TAIL_CALL();
}

FUNCTION void fiber(void)
{
    for (int i = 0; i < 10; i++)
        yield();
}

FUNCTION int backtrace_reaches(void *address)
{
    void *frames[32];
    for (int i = backtrace(frames, 32); i-- > 0;)
        if ((char *)address - (char *)frames[i] == 0 || (char *)address - (char *)frames[i] == 1)
            return 1;
    return 0;
}

FUNCTION void check_backtrace(void)
{
    printf("backtrace %d\n", backtrace_reaches(__builtin_return_address(0)));
    NOT_A_TAIL_CALL();
}

static void be_interrupted(void)
{
    static char room[65536];
    sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof room}, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    long rounds = 0;
    for (; handled < 100; rounds++)
        thrice();
    signal(SIGALRM, SIG_IGN);
    fprintf(stdout, "handler %ld thrice %ld\n", handled, rounds + handled);
}

FUNCTION void escapes(void)
{
    for (volatile int i = 0; i < 100; i++)
        if (!sigsetjmp(landing, 0))
            dive(4);
    printf("parity %ld\n", ping(100001));

    pthread_t thread;
    pthread_create(&thread, NULL, doomed, NULL);
    pthread_cancel(thread);
    pthread_join(thread, NULL);

    static char stack[65536];
    getcontext(&fiber_context);
    fiber_context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    fiber_context.uc_link = &main_context;
    makecontext(&fiber_context, fiber, 0);
    for (int i = 0; i <= 10; i++)
        swapcontext(&main_context, &fiber_context);

    check_backtrace();
    be_interrupted();
}

/* Times that the program measures of itself. */

static double inner[200], outer[200];

FUNCTION double spin(double seconds)
{
    double start = now(CLOCK_MONOTONIC), end;
    while ((end = now(CLOCK_MONOTONIC)) < start + seconds)
        continue;
    return end - start;
}

static void durations(void)
{
    for (int i = 0; i < 200; i++) {
        double start = now(CLOCK_MONOTONIC);
        inner[i] = spin(i % 20 ? 100e-6 : 3e-3);
        outer[i] = now(CLOCK_MONOTONIC) - start;
    }
    for (int i = 0; i < 200; i++)
        printf("%.9f %.9f\n", inner[i], outer[i]);
}

/* A tiny function that is called very often, beside two that are not. */

#define STEP(x) ((x) = (x)*6364136223846793005UL + ((x) >> 29))

FUNCTION unsigned long tiny(unsigned long x)
{
    STEP(x), STEP(x), STEP(x), STEP(x);
    return x;
}

FUNCTION unsigned long many_calls(unsigned long x)
{
    for (int i = 0; i < 50000; i++)
        x = tiny(x);
    return x;
}

FUNCTION unsigned long medium(unsigned long x)
{
    for (int i = 0; i < 200000; i++)
        STEP(x);
    return x;
}

FUNCTION unsigned long large(unsigned long x)
{
    for (int i = 0; i < 400000; i++)
        STEP(x);
    return x;
}

static void shares(long rounds)
{
    for (long round = 0; round < rounds; round++)
        sink = large(medium(many_calls(sink)));
}

/* Overwrites what it shares with spent, as a program with a stray pointer might. */
static void scribble(unsigned long seed)
{
    work((void *)10);
    char line[512];
    FILE *maps = fopen("/proc/self/maps", "r");
    for (unsigned long *start, *end; fgets(line, sizeof line, maps);) {
        if (!strstr(line, "memfd:spent") || sscanf(line, "%p-%p", (void **)&start, (void **)&end) != 2)
            continue;
        /* Small numbers pass for indexes. The head and the tail of the block hold the counts and the lists. */
        for (long at = 0; at < 400000; at++) {
            start[at] = STEP(seed) & (seed >> 63 ? ~0UL : 0x0000000f0000000fUL);
            end[-1 - at] = STEP(seed) & 0x000000ff000000ffUL;
        }
    }
    usleep(100000);
    _exit(0);
}

/* Large enough for uftrace to patch. */
FUNCTION unsigned long small(unsigned long x)
{
    return (x ^ 0x12345) + 0x6789a;
}

static void cost(long calls)
{
    double start = now(CLOCK_THREAD_CPUTIME_ID);
    for (long call = 0; call < calls; call++)
        sink = small((unsigned long)call);
    printf("%.12f\n", (now(CLOCK_THREAD_CPUTIME_ID) - start) / (double)calls);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "basic";
    if (!strcmp(mode, "threads"))
        threads(atol(argv[2]), atol(argv[3]), atol(argv[4]));
    else if (!strcmp(mode, "family"))
        family(argv[0]);
    else if (!strcmp(mode, "plugin"))
        plugin(argv[2]);
    else if (!strcmp(mode, "escapes"))
        escapes();
    else if (!strcmp(mode, "durations"))
        durations();
    else if (!strcmp(mode, "shares"))
        shares(atol(argv[2]));
    else if (!strcmp(mode, "scribble"))
        scribble(strtoul(argv[2], NULL, 10));
    else if (!strcmp(mode, "cost"))
        cost(atol(argv[2]));
    else
        basic();
    if (!strcmp(mode, "crash"))
        raise(SIGKILL);
    return 0;
}
