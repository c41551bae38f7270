/*
 * Each hook first tries the lock, and only if that fails times the real, blocking call. The function that makes the
 * try and the one that blocks are constants at each use, so an uncontended lock costs one inlined path.
 */
#include <errno.h>

#include "agent/locks/ledger.h"
#include "agent/locks/real.h"

/* What differs between one kind of lock, or one side of an rwlock, and the next. */
struct manner {
    enum lock_kind kind;
    bool reading;
    int busy; /* What a try returns if the lock is taken. */
};

#define MUTEX ((struct manner){LOCK_MUTEX, false, EBUSY})
#define C11_MUTEX ((struct manner){LOCK_MUTEX, false, thrd_busy})
#define SPINLOCK ((struct manner){LOCK_SPINLOCK, false, EBUSY})
#define READER ((struct manner){LOCK_RWLOCK, true, EBUSY})
#define WRITER ((struct manner){LOCK_RWLOCK, false, EBUSY})

INLINE bool was_acquired(int result)
{
    return likely(result == 0) || result == EOWNERDEAD;
}

INLINE void acquired(const struct attempt *attempt, struct manner manner, u64 now)
{
    ledger_totals(attempt)->acquired++;
    if (!is_nested(manner.kind, (const void *)attempt->address))
        ledger_hold(attempt, manner.reading, now);
}

static int finish_wait(const struct attempt *attempt, struct manner manner, int result)
{
    u64 now = ledger_end_wait(attempt);
    if (!was_acquired(result))
        return result;
    if (manner.reading)
        ledger_count_handover(attempt->lock, attempt->use, attempt->address, now);
    acquired(attempt, manner, now);
    return result;
}

#define LOCK_BODY(manner, valid, try_call, blocking_call)                                     \
    struct shared_thread *thread = traced_thread();                                           \
    if (unlikely(!thread || !(valid)))                                                        \
        return blocking_call;                                                                 \
    struct attempt attempt = ledger_attempt(thread, site_of(THIS_CALL), lock, (manner).kind); \
    int result = try_call;                                                                    \
    if (unlikely(result == (manner).busy)) {                                                  \
        struct attempt waiting = attempt;                                                     \
        ledger_begin_wait(&waiting);                                                          \
        return finish_wait(&waiting, manner, blocking_call);                                  \
    }                                                                                         \
    if (was_acquired(result))                                                                 \
        acquired(&attempt, manner, agent_ticks());                                            \
    return result

#define HOOK_LOCK(name, try_name, type, manner)                        \
    AGENT_EXPORT int name(type lock)                                   \
    {                                                                  \
        LOCK_BODY(manner, true, real.try_name(lock), real.name(lock)); \
    }

#define HOOK_TIMED_LOCK(name, try_name, type, manner)                                                          \
    AGENT_EXPORT int name(type lock, const struct timespec *deadline)                                          \
    {                                                                                                          \
        LOCK_BODY(manner, is_valid(CLOCK_REALTIME, deadline), real.try_name(lock), real.name(lock, deadline)); \
    }

#define HOOK_CLOCK_LOCK(name, try_name, type, manner)                                                        \
    AGENT_EXPORT int name(type lock, clockid_t clock, const struct timespec *deadline)                       \
    {                                                                                                        \
        LOCK_BODY(manner, is_valid(clock, deadline), real.try_name(lock), real.name(lock, clock, deadline)); \
    }

#define HOOK_TRY(name, type, manner)                                                              \
    AGENT_EXPORT int name(type lock)                                                              \
    {                                                                                             \
        struct shared_thread *thread = traced_thread();                                           \
        if (unlikely(!thread))                                                                    \
            return real.name(lock);                                                               \
        struct attempt attempt = ledger_attempt(thread, site_of(THIS_CALL), lock, (manner).kind); \
        int result = real.name(lock);                                                             \
        if (was_acquired(result))                                                                 \
            acquired(&attempt, manner, agent_ticks());                                            \
        else                                                                                      \
            ledger_totals(&attempt)->failed++;                                                    \
        return result;                                                                            \
    }

/* The lock may be freed as soon as it is released, so nothing reads it afterwards. */
#define HOOK_UNLOCK(name, type, kind)                          \
    AGENT_EXPORT int name(type lock)                           \
    {                                                          \
        struct shared_thread *thread = releasing_thread();     \
        if (unlikely(!thread) || is_nested(kind, lock))        \
            return real.name(lock);                            \
        struct release release = ledger_release(thread, lock); \
        int result = real.name(lock);                          \
        ledger_released(thread, release);                      \
        return result;                                         \
    }

static void forget(const volatile void *lock)
{
    start_tracing();
    if (*agent.attached)
        ledger_forget(lock);
}

#define HOOK_LIFETIME(result_type, name, parameters, ...) \
    AGENT_EXPORT result_type name parameters              \
    {                                                     \
        forget(lock);                                     \
        return real.name(__VA_ARGS__);                    \
    }

// clang-format off
HOOK_LIFETIME(int, pthread_mutex_init, (pthread_mutex_t *lock, const pthread_mutexattr_t *options), lock, options)
HOOK_LIFETIME(int, pthread_mutex_destroy, (pthread_mutex_t *lock), lock)
HOOK_LOCK(pthread_mutex_lock, pthread_mutex_trylock, pthread_mutex_t *, MUTEX)
HOOK_TIMED_LOCK(pthread_mutex_timedlock, pthread_mutex_trylock, pthread_mutex_t *, MUTEX)
HOOK_CLOCK_LOCK(pthread_mutex_clocklock, pthread_mutex_trylock, pthread_mutex_t *, MUTEX)
HOOK_TRY(pthread_mutex_trylock, pthread_mutex_t *, MUTEX)
HOOK_UNLOCK(pthread_mutex_unlock, pthread_mutex_t *, LOCK_MUTEX)

HOOK_LIFETIME(int, mtx_init, (mtx_t *lock, int type), lock, type)
HOOK_LIFETIME(void, mtx_destroy, (mtx_t *lock), lock)
HOOK_LOCK(mtx_lock, mtx_trylock, mtx_t *, C11_MUTEX)
HOOK_TIMED_LOCK(mtx_timedlock, mtx_trylock, mtx_t *, C11_MUTEX)
HOOK_TRY(mtx_trylock, mtx_t *, C11_MUTEX)
HOOK_UNLOCK(mtx_unlock, mtx_t *, LOCK_MUTEX)

HOOK_LIFETIME(int, pthread_spin_init, (pthread_spinlock_t *lock, int process_shared), lock, process_shared)
HOOK_LIFETIME(int, pthread_spin_destroy, (pthread_spinlock_t *lock), lock)
HOOK_LOCK(pthread_spin_lock, pthread_spin_trylock, pthread_spinlock_t *, SPINLOCK)
HOOK_TRY(pthread_spin_trylock, pthread_spinlock_t *, SPINLOCK)
HOOK_UNLOCK(pthread_spin_unlock, pthread_spinlock_t *, LOCK_SPINLOCK)

HOOK_LIFETIME(int, pthread_rwlock_init, (pthread_rwlock_t *lock, const pthread_rwlockattr_t *options), lock, options)
HOOK_LIFETIME(int, pthread_rwlock_destroy, (pthread_rwlock_t *lock), lock)
HOOK_LOCK(pthread_rwlock_rdlock, pthread_rwlock_tryrdlock, pthread_rwlock_t *, READER)
HOOK_TIMED_LOCK(pthread_rwlock_timedrdlock, pthread_rwlock_tryrdlock, pthread_rwlock_t *, READER)
HOOK_CLOCK_LOCK(pthread_rwlock_clockrdlock, pthread_rwlock_tryrdlock, pthread_rwlock_t *, READER)
HOOK_TRY(pthread_rwlock_tryrdlock, pthread_rwlock_t *, READER)
HOOK_LOCK(pthread_rwlock_wrlock, pthread_rwlock_trywrlock, pthread_rwlock_t *, WRITER)
HOOK_TIMED_LOCK(pthread_rwlock_timedwrlock, pthread_rwlock_trywrlock, pthread_rwlock_t *, WRITER)
HOOK_CLOCK_LOCK(pthread_rwlock_clockwrlock, pthread_rwlock_trywrlock, pthread_rwlock_t *, WRITER)
HOOK_TRY(pthread_rwlock_trywrlock, pthread_rwlock_t *, WRITER)
HOOK_UNLOCK(pthread_rwlock_unlock, pthread_rwlock_t *, LOCK_RWLOCK)

HOOK_LIFETIME(int, sem_init, (sem_t *lock, int process_shared, unsigned value), lock, process_shared, value)
HOOK_LIFETIME(int, sem_destroy, (sem_t *lock), lock)
HOOK_UNLOCK(sem_post, sem_t *, LOCK_SEMAPHORE)
