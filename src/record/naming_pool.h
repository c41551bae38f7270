/* The threads that run naming jobs. Threads start only when there is work for them. */
#pragma once

#include "record/naming_job.h"

typedef VEC(struct naming_job *) naming_jobs;

struct naming_pool;

struct naming_pool *naming_pool_new(void);

/* Waits for the jobs that have started, and frees all that it still holds. */
void naming_pool_free(struct naming_pool *pool);

/* Takes the job. */
void naming_pool_submit(struct naming_pool *pool, struct naming_job *job);

/* Moves the finished jobs to `finished`, waiting for one until the timestamp `deadline`. */
void naming_pool_collect(struct naming_pool *pool, u64 deadline, naming_jobs *finished);
