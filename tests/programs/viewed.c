/*
 * What the page's tests look at. It computes for 300 ms in first_phase, and for argv[1] ms in second_phase. Then
 * "reader" waits for table_lock while "writer" holds it for 300 ms; with a second argument, two do.
 * Its names try to pass for markup.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

#include "busy_for.h"

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t taken;

static __attribute__((noinline)) void first_phase(void)
{
    BUSY_FOR(300); /* The hot line. <img src=x onerror=alert(1)> */
}

static __attribute__((noinline)) void second_phase(long ms)
{
    BUSY_FOR(ms);
}

static __attribute__((noinline)) void *slow_update(void *unused)
{
    pthread_setname_np(pthread_self(), "writer");
    pthread_mutex_lock(&table_lock);
    sem_post(&taken);
    BUSY_FOR(100);
    nanosleep(&(struct timespec){.tv_nsec = 200000000}, NULL);
    pthread_mutex_unlock(&table_lock);
    return unused;
}

static __attribute__((noinline)) void *quick_read(void *unused)
{
    pthread_setname_np(pthread_self(), "reader");
    pthread_mutex_lock(&table_lock);
    pthread_mutex_unlock(&table_lock);
    return unused;
}

/* The tests give its symbol a name that C does not allow. */
__attribute__((noinline)) void named_by_tests(void)
{
    BUSY_FOR(60);
}

int main(int argc, char **argv)
{
    pthread_setname_np(pthread_self(), "<img src=x>");
    first_phase();
    second_phase(argc > 1 ? atol(argv[1]) : 0);

    pthread_t writer, readers[2];
    int reader_count = argc > 2 ? 2 : 1;
    sem_init(&taken, 0, 0);
    pthread_create(&writer, NULL, slow_update, NULL);
    sem_wait(&taken);
    for (int i = 0; i < reader_count; i++)
        pthread_create(&readers[i], NULL, quick_read, NULL);
    pthread_join(writer, NULL);
    for (int i = 0; i < reader_count; i++)
        pthread_join(readers[i], NULL);
    named_by_tests();
    return 0;
}
