/*
 * Threads and CPUs. Each mode prints "NAME CPU_SECONDS" for its threads.
 *
 *   turns     Two unlike threads hand one CPU back and forth, well within a sampling period.
 *   spinners  Two threads compete for one CPU.
 *   widen     The same work on one thread pinned to one CPU, and then shared among threads on all of them.
 *   hop       Forks and execs while it jumps from CPU to CPU.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "clocks.h"

enum {
    TURNS = 2000,
    WORK_NS = 400000000
};

static sem_t turn[2];
static cpu_set_t allowed;

static void *report(const char *name)
{
    pthread_setname_np(pthread_self(), name);
    printf("%s %.6f\n", name, CPU_NS() * 1e-9);
    return NULL;
}

__attribute__((noipa)) static void *short_turns(void *unused __attribute__((unused)))
{
    for (int i = 0; i < TURNS; i++) {
        sem_wait(&turn[0]);
        BURN_NS(100000);
        sem_post(&turn[1]);
    }
    return report("short");
}

__attribute__((noipa)) static void *long_turns(void *unused __attribute__((unused)))
{
    for (int i = 0; i < TURNS; i++) {
        sem_post(&turn[0]);
        sem_wait(&turn[1]);
        BURN_NS(300000);
    }
    return report("long");
}

__attribute__((noipa)) static void *spin(void *name)
{
    BURN_NS(WORK_NS / 2);
    return report(name);
}

__attribute__((noipa)) static void alone(void)
{
    BURN_NS(WORK_NS);
}

__attribute__((noipa)) static void *together(void *name)
{
    BURN_NS(WORK_NS / 2);
    return report(name);
}

static void pin_to_next_cpu(void)
{
    int cpu = sched_getcpu();
    do
        cpu = (cpu + 1) % CPU_SETSIZE;
    while (!CPU_ISSET(cpu, &allowed));
    cpu_set_t one = {0};
    CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
}

static void run_pair(void *(*first)(void *), void *(*second)(void *))
{
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, first, "first");
    pthread_create(&threads[1], NULL, second, "second");
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
}

__attribute__((noipa)) static void hop(char *self)
{
    for (int i = 0; i < 100; i++) {
        pin_to_next_cpu();
        if (fork() == 0) {
            pin_to_next_cpu();
            execl(self, self, "hopped", NULL);
        }
        wait(NULL);
    }
}

__attribute__((noipa)) static void hopped(void)
{
    BURN_NS(3000000);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++)
        CPU_SET(cpu, &allowed);
    sched_setaffinity(0, sizeof allowed, &allowed);
    sched_getaffinity(0, sizeof allowed, &allowed);
    sem_init(&turn[0], 0, 0);
    sem_init(&turn[1], 0, 0);
    pin_to_next_cpu();
    if (strcmp(mode, "turns") == 0) {
        run_pair(short_turns, long_turns);
    } else if (strcmp(mode, "spinners") == 0) {
        run_pair(spin, spin);
    } else if (strcmp(mode, "widen") == 0) {
        alone();
        sched_setaffinity(0, sizeof allowed, &allowed);
        run_pair(together, together);
    } else if (strcmp(mode, "hop") == 0) {
        hop(argv[0]);
    } else {
        hopped();
    }
}
