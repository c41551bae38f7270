/*
 * serial_then_parallel [MS]: one thread works, then two do, then all sleep, for MS each, beside an idle pool. It prints
 * the elapsed seconds of each phase.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "busy_for.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t finished = PTHREAD_COND_INITIALIZER;
static int done, ms;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

__attribute__((noipa)) static void serial(void)
{
    BUSY_FOR(ms);
}

__attribute__((noipa)) static void *parallel(void *unused)
{
    BUSY_FOR(ms);
    return unused;
}

__attribute__((noipa)) static void nap(void)
{
    struct timespec time = {ms / 1000, ms % 1000 * 1000000L};
    nanosleep(&time, NULL);
}

__attribute__((noipa)) static void *pool(void *unused)
{
    pthread_setname_np(pthread_self(), "pool");
    pthread_mutex_lock(&mutex);
    while (!done)
        pthread_cond_wait(&finished, &mutex);
    pthread_mutex_unlock(&mutex);
    return unused;
}

int main(int argc, char **argv)
{
    ms = argc > 1 ? atoi(argv[1]) : 300;
    pthread_t idle[3], helper;
    for (int i = 0; i < 3; i++)
        pthread_create(&idle[i], NULL, pool, NULL);
    double start = now();
    serial();
    double split = now();
    pthread_create(&helper, NULL, parallel, NULL);
    parallel(NULL);
    pthread_join(helper, NULL);
    double joined = now();
    nap();
    printf("%f %f %f\n", split - start, joined - split, now() - joined);

    pthread_mutex_lock(&mutex);
    done = 1;
    pthread_cond_broadcast(&finished);
    pthread_mutex_unlock(&mutex);
    for (int i = 0; i < 3; i++)
        pthread_join(idle[i], NULL);
}
