/*
 * brief processes|threads [COUNT]: tasks that each end before their first sampling period does, and then as much work
 * in the parent. Each task works 3:1 in two functions. It prints the CPU seconds of the tasks and of the parent.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "clocks.h"

__attribute__((noipa)) static void three_parts(void)
{
    BURN_NS(360000);
}

__attribute__((noipa)) static void one_part(void)
{
    BURN_NS(120000);
}

__attribute__((noipa)) static void parent_work(long ns)
{
    BURN_NS(ns);
}

static void *task(void *unused)
{
    prctl(PR_SET_NAME, "child");
    three_parts();
    one_part();
    return unused;
}

static double seconds_used(int who)
{
    struct rusage usage;
    getrusage(who, &usage);
    return usage.ru_utime.tv_sec + usage.ru_stime.tv_sec + (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1e-6;
}

int main(int argc, char **argv)
{
    int threads = argc > 1 && strcmp(argv[1], "threads") == 0, count = argc > 2 ? atoi(argv[2]) : 1500;
    for (int i = 0; i < count; i++) {
        pthread_t thread;
        if (threads) {
            pthread_create(&thread, NULL, task, NULL);
            pthread_join(thread, NULL);
        } else if (fork() == 0) {
            _exit(task(NULL) != NULL);
        } else {
            wait(NULL);
        }
    }
    parent_work(count * 300000L);
    double parent = CPU_NS() * 1e-9;
    printf("%.6f %.6f\n", threads ? seconds_used(RUSAGE_SELF) - parent : seconds_used(RUSAGE_CHILDREN), parent);
}
