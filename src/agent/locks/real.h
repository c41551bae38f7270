/* The functions that the hooks stand in front of. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <threads.h>

#include "agent/locks/index.h"

// clang-format off
#define EACH_HOOKED(X) \
    X(pthread_mutex_init) X(pthread_mutex_destroy) X(pthread_mutex_lock) X(pthread_mutex_trylock) \
    X(pthread_mutex_timedlock) X(pthread_mutex_clocklock) X(pthread_mutex_unlock) \
    X(pthread_spin_init) X(pthread_spin_destroy) X(pthread_spin_lock) X(pthread_spin_trylock) X(pthread_spin_unlock) \
    X(pthread_rwlock_init) X(pthread_rwlock_destroy) X(pthread_rwlock_unlock) \
    X(pthread_rwlock_rdlock) X(pthread_rwlock_tryrdlock) X(pthread_rwlock_timedrdlock) X(pthread_rwlock_clockrdlock) \
    X(pthread_rwlock_wrlock) X(pthread_rwlock_trywrlock) X(pthread_rwlock_timedwrlock) X(pthread_rwlock_clockwrlock) \
    X(pthread_cond_wait) X(pthread_cond_timedwait) X(pthread_cond_clockwait) X(pthread_barrier_wait) \
    X(sem_init) X(sem_destroy) X(sem_wait) X(sem_trywait) X(sem_timedwait) X(sem_clockwait) X(sem_post) \
    X(mtx_init) X(mtx_destroy) X(mtx_lock) X(mtx_trylock) X(mtx_timedlock) X(mtx_unlock) X(cnd_wait) X(cnd_timedwait)
// clang-format on

struct real_functions {
#define DECLARE(name) __typeof__(name) *name;
    EACH_HOOKED(DECLARE)
#undef DECLARE
    /* On x86-64, for programs that were linked before glibc 2.3.2. Their condition variables have another layout. */
    __typeof__(pthread_cond_wait) *old_cond_wait;
    __typeof__(pthread_cond_timedwait) *old_cond_timedwait;
};

extern struct real_functions real __attribute__((visibility("hidden")));

/* The slow half of traced_thread(). */
struct shared_thread *start_tracing(void);

/* The calling thread's area, or NULL if this call is not to be traced. Either way, `real` is then ready. */
INLINE struct shared_thread *traced_thread(void)
{
    struct shared_thread *thread = agent_own_area;
    return likely(thread && agent_is_recording()) ? thread : start_tracing();
}

/* A hold that began before recording was paused must still end. */
INLINE struct shared_thread *releasing_thread(void)
{
    struct shared_thread *thread = agent_own_area;
    return likely(thread && *agent.attached && thread->held_count) ? thread : start_tracing();
}

/* Only the outermost hold of a recursive mutex is timed. */
INLINE bool is_nested(enum lock_kind kind, const volatile void *lock)
{
    return kind == LOCK_MUTEX && unlikely(((const volatile pthread_mutex_t *)lock)->__data.__count > 1);
}

/* With a bad deadline, the real call may fail even though the lock is free. */
static inline bool is_valid(clockid_t clock, const struct timespec *deadline)
{
    return (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC) && deadline && (u64)deadline->tv_nsec < NS_PER_S;
}
