#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

struct team {
    parallel_work *work;
    void *context;
    size_t count;
    atomic_size_t next_index;
    atomic_uint next_worker;
};

static void *take_work(void *argument)
{
    struct team *team = argument;
    unsigned worker = team->next_worker++;
    for (size_t index; (index = team->next_index++) < team->count;)
        team->work(team->context, index, worker);
    return NULL;
}

static size_t usable_cpus(void)
{
    cpu_set_t set;
    return sched_getaffinity(0, sizeof set, &set) == 0 ? (size_t)CPU_COUNT(&set) : PARALLEL_MAX_WORKERS;
}

void parallel_for(size_t count, size_t workers, parallel_work *work, void *context)
{
    struct team team = {.work = work, .context = context, .count = count};
    workers = min_u64(min_u64(workers, count), min_u64(usable_cpus(), PARALLEL_MAX_WORKERS));
    pthread_t helpers[PARALLEL_MAX_WORKERS];
    size_t started = 0;
    /* If a thread cannot be had, the others do its share. */
    while (started + 1 < workers && pthread_create(&helpers[started], NULL, take_work, &team) == 0)
        started++;
    take_work(&team);
    while (started)
        pthread_join(helpers[--started], NULL);
}
