/*
 * Does what each line of its input says, and then answers "done":
 *
 *   a, b, c     Works for 200 ms in the function `work_a`, `work_b` or `work_c`.
 *   thread      Works for 200 ms in a new thread.
 *   fork        Works for 200 ms in a new process.
 *   idle N      Starts N threads that sleep for ever.
 *   load FILE   Loads a library and calls its `plugin_work`.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "clocks.h"

#define WORK(name)                                  \
    __attribute__((noipa)) void *name(void *unused) \
    {                                               \
        BURN_NS(200000000);                         \
        return unused;                              \
    }

#ifdef PLUGIN
WORK(plugin_work)
#else
WORK(work_a)
WORK(work_b)
WORK(work_c)
WORK(thread_work)
WORK(child_work)

static void *idle(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static void start_idle_threads(int count)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    for (pthread_t thread; count > 0; count--)
        pthread_create(&thread, &small, idle, NULL);
}

static void obey(char *line)
{
    pthread_t thread;
    if (strlen(line) == 1) {
        (line[0] == 'a' ? work_a : line[0] == 'b' ? work_b : work_c)(NULL);
    } else if (strcmp(line, "thread") == 0) {
        pthread_create(&thread, NULL, thread_work, NULL);
        pthread_join(thread, NULL);
    } else if (strcmp(line, "fork") == 0) {
        if (fork() == 0)
            _exit(child_work(NULL) != NULL);
        wait(NULL);
    } else if (strncmp(line, "idle ", 5) == 0) {
        start_idle_threads(atoi(line + 5));
    } else if (strncmp(line, "load ", 5) == 0) {
        ((void *(*)(void *))dlsym(dlopen(line + 5, RTLD_NOW), "plugin_work"))(NULL);
    }
}

int main(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    char line[4096];
    while (fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\n")] = '\0';
        obey(line);
        puts("done");
        fflush(stdout);
    }
}
#endif
