#include "record/naming_pool.h"

#include <pthread.h>
#include <signal.h>

#include "base/clock.h"

enum {
    THREAD_LIMIT = 4,
    STACK_SIZE = 16 << 20, /* The demangler recurses. */
};

struct naming_pool {
    pthread_mutex_t mutex;
    pthread_cond_t submitted, completed;
    naming_jobs waiting, finished;
    size_t next_waiting, unfinished;
    pthread_t threads[THREAD_LIMIT];
    size_t thread_count;
    bool stopping;
};

struct naming_pool *naming_pool_new(void)
{
    struct naming_pool *pool = NEW(struct naming_pool);
    pthread_mutex_init(&pool->mutex, NULL);
    pthread_cond_init(&pool->submitted, NULL);
    pthread_cond_init(&pool->completed, NULL);
    return pool;
}

void naming_pool_free(struct naming_pool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->submitted);
    pthread_mutex_unlock(&pool->mutex);
    for (size_t i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);
    for (size_t i = pool->next_waiting; i < pool->waiting.count; i++)
        naming_job_free(pool->waiting.items[i]);
    vec_each (job, &pool->finished)
        naming_job_free(*job);
    vec_free(&pool->waiting);
    vec_free(&pool->finished);
    free(pool);
}

/* The mutex is held before and after, but not meanwhile. */
static void run_next(struct naming_pool *pool)
{
    struct naming_job *job = pool->waiting.items[pool->next_waiting++];
    if (pool->next_waiting == pool->waiting.count)
        pool->next_waiting = pool->waiting.count = 0;
    pthread_mutex_unlock(&pool->mutex);
    naming_job_run(job);
    pthread_mutex_lock(&pool->mutex);
    vec_push(&pool->finished, job);
    pool->unfinished--;
    pthread_cond_signal(&pool->completed);
}

static void *work(void *context)
{
    struct naming_pool *pool = context;
    pthread_setname_np(pthread_self(), "spent-names");
    pthread_mutex_lock(&pool->mutex);
    while (!pool->stopping) {
        if (pool->waiting.count)
            run_next(pool);
        else
            pthread_cond_wait(&pool->submitted, &pool->mutex);
    }
    pthread_mutex_unlock(&pool->mutex);
    return NULL;
}

static void start_thread(struct naming_pool *pool)
{
    /* Signals are the recording thread's to handle, but for the faults of this one. */
    sigset_t blocked;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGSEGV);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setsigmask_np(&attributes, &blocked);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    if (pthread_create(&pool->threads[pool->thread_count], &attributes, work, pool) == 0)
        pool->thread_count++;
    pthread_attr_destroy(&attributes);
}

void naming_pool_submit(struct naming_pool *pool, struct naming_job *job)
{
    pthread_mutex_lock(&pool->mutex);
    vec_push(&pool->waiting, job);
    if (++pool->unfinished > pool->thread_count && pool->thread_count < THREAD_LIMIT)
        start_thread(pool);
    if (!pool->thread_count)
        run_next(pool);
    pthread_mutex_unlock(&pool->mutex);
    pthread_cond_signal(&pool->submitted);
}

void naming_pool_collect(struct naming_pool *pool, u64 deadline, naming_jobs *finished)
{
    struct timespec until = {(time_t)(deadline / NS_PER_S), (long)(deadline % NS_PER_S)};
    pthread_mutex_lock(&pool->mutex);
    while (deadline && !pool->finished.count && pool->unfinished)
        if (pthread_cond_clockwait(&pool->completed, &pool->mutex, CLOCK_MONOTONIC, &until) != 0)
            break;
    vec_append(finished, pool->finished.items, pool->finished.count);
    pool->finished.count = 0;
    pthread_mutex_unlock(&pool->mutex);
}
