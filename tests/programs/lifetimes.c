/*
 * Threads and processes that begin and end in unusual ways. Each stint is 100 ms of CPU time and 1,000 page faults.
 *
 *   thread-execs A B   The first thread does A stints. A second does B, and execs a program that does one.
 *   first-execs        A thread comes and goes. The first does two stints, and execs a program that does one.
 *   first-leaves FILE  The first thread does a stint and ends. A second calls that library's `plugin_work`, says
 *                      "done" and waits for input.
 *   spawns             Starts a program that does one stint, by vfork and then by posix_spawn.
 *   loads FILE...      Loads every library, and calls the last one's `plugin_work`.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "clocks.h"

static char **words;
static char *successor[] = {NULL, "successor", NULL};

#define STINTS(name)                                                                                 \
    static __attribute__((noipa)) void name(long count)                                              \
    {                                                                                                \
        long end = CPU_NS() + count * 100000000, size = count * 1000 * getpagesize();                \
        char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); \
        madvise(memory, size, MADV_NOHUGEPAGE);                                                      \
        for (long at = 0; at < size; at += getpagesize())                                            \
            memory[at] = 1;                                                                          \
        BURN_NS(end - CPU_NS());                                                                     \
    }
STINTS(first_work)
STINTS(second_work)
STINTS(successor_work)

static void call_plugin(const char *path)
{
    ((void *(*)(void *))dlsym(dlopen(path, RTLD_NOW), "plugin_work"))(NULL);
}

static void *work_and_exec(void *unused)
{
    second_work(atol(words[3]));
    execv(successor[0], successor);
    return unused;
}

static void *do_nothing(void *unused)
{
    return unused;
}

static void *outlive(void *first)
{
    pthread_join((pthread_t)first, NULL);
    call_plugin(words[2]);
    char byte;
    exit(write(STDOUT_FILENO, "done\n", 5) < 0 || read(STDIN_FILENO, &byte, 1) < 0);
}

int main(int argc, char **argv)
{
    words = argv;
    successor[0] = argv[0];
    pthread_t thread;
    pid_t child;
    if (strcmp(argv[1], "successor") == 0) {
        successor_work(1);
    } else if (strcmp(argv[1], "thread-execs") == 0) {
        first_work(atol(argv[2]));
        pthread_create(&thread, NULL, work_and_exec, NULL);
        pause();
    } else if (strcmp(argv[1], "first-execs") == 0) {
        pthread_create(&thread, NULL, do_nothing, NULL);
        pthread_join(thread, NULL);
        first_work(2);
        usleep(1000);
        execv(successor[0], successor);
    } else if (strcmp(argv[1], "first-leaves") == 0) {
        first_work(1);
        pthread_create(&thread, NULL, outlive, (void *)pthread_self());
        pthread_exit(NULL);
    } else if (strcmp(argv[1], "spawns") == 0) {
        if (vfork() == 0)
            _exit(execv(successor[0], successor));
        wait(NULL);
        posix_spawn(&child, successor[0], NULL, NULL, successor, NULL);
        wait(NULL);
    } else {
        for (int i = 2; i < argc; i++)
            dlopen(argv[i], RTLD_NOW);
        call_plugin(argv[argc - 1]);
    }
}
