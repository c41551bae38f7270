/* Hooks for condition variables, semaphores and barriers. The first two are cancellation points. */
#include <errno.h>

#include "agent/locks/ledger.h"
#include "agent/locks/real.h"

/* Runs `call`, then `finish(argument)`, even if the thread is cancelled in the call. */
#define CANCELLABLE(result, call, finish, argument) \
    pthread_cleanup_push(finish, argument);         \
    (result) = call;                                \
    pthread_cleanup_pop(true)

struct condition_wait {
    struct attempt condition, mutex;
    bool held;
};

/* Waiting on a condition is not holding its mutex. */
static void begin_condition_wait(struct condition_wait *wait, struct shared_thread *thread, struct call call,
                                 void *condition, void *mutex)
{
    u32 site = site_of(call);
    wait->condition = ledger_attempt(thread, site, condition, LOCK_CONDITION);
    struct release release = is_nested(LOCK_MUTEX, mutex) ? (struct release){0} : ledger_release(thread, mutex);
    ledger_released(thread, release);
    wait->held = release.use;
    if (wait->held)
        wait->mutex = ledger_attempt(thread, site, mutex, LOCK_MUTEX);
    ledger_begin_wait(&wait->condition);
}

static void end_condition_wait(void *argument)
{
    struct condition_wait *wait = argument;
    u64 now = ledger_end_wait(&wait->condition);
    ledger_totals(&wait->condition)->acquired++;
    if (wait->held)
        ledger_hold(&wait->mutex, false, now);
}

#define HOOK_CONDITION(hook, name, parameters, ...)                             \
    AGENT_EXPORT int hook parameters                                            \
    {                                                                           \
        struct shared_thread *thread = releasing_thread();                      \
        if (!thread)                                                            \
            return real.name(__VA_ARGS__);                                      \
        struct condition_wait wait;                                             \
        begin_condition_wait(&wait, thread, THIS_CALL, condition, mutex);       \
        int result;                                                             \
        CANCELLABLE(result, real.name(__VA_ARGS__), end_condition_wait, &wait); \
        return result;                                                          \
    }

#define POSIX_PAIR pthread_cond_t *condition, pthread_mutex_t *mutex
#define C11_PAIR cnd_t *condition, mtx_t *mutex
#define DEADLINE const struct timespec *deadline

// clang-format off
HOOK_CONDITION(pthread_cond_wait, pthread_cond_wait, (POSIX_PAIR), condition, mutex)
HOOK_CONDITION(pthread_cond_timedwait, pthread_cond_timedwait, (POSIX_PAIR, DEADLINE), condition, mutex, deadline)
HOOK_CONDITION(pthread_cond_clockwait, pthread_cond_clockwait, (POSIX_PAIR, clockid_t clock, DEADLINE),
               condition, mutex, clock, deadline)
HOOK_CONDITION(cnd_wait, cnd_wait, (C11_PAIR), condition, mutex)
HOOK_CONDITION(cnd_timedwait, cnd_timedwait, (C11_PAIR, DEADLINE), condition, mutex, deadline)
#if defined(__x86_64__)
HOOK_CONDITION(old_cond_wait, old_cond_wait, (POSIX_PAIR), condition, mutex)
HOOK_CONDITION(old_cond_timedwait, old_cond_timedwait, (POSIX_PAIR, DEADLINE), condition, mutex, deadline)
__asm__(".symver old_cond_wait, pthread_cond_wait@GLIBC_2.2.5\n"
        ".symver old_cond_timedwait, pthread_cond_timedwait@GLIBC_2.2.5");
#endif
// clang-format on

static void end_wait(void *attempt)
{
    ledger_end_wait(attempt);
}

/* A semaphore is held, like a lock, until it turns out that threads do not post it back. */
static void semaphore_acquired(const struct attempt *attempt)
{
    ledger_totals(attempt)->acquired++;
    if (ledger_raise_hold(attempt->thread, attempt->address)) {
        attempt->thread->held_count--;
        ledger_hand_over(attempt->address);
    }
    if (!(shared()->locks[attempt->lock].flags & SHARED_HANDED_OVER) || ledger_totals(attempt)->holds)
        ledger_hold(attempt, true, agent_ticks());
}

static bool try_semaphore(sem_t *semaphore)
{
    int saved_errno = errno, result = real.sem_trywait(semaphore);
    errno = saved_errno;
    return result == 0;
}

#define HOOK_SEMAPHORE(name, parameters, valid, ...)                                                    \
    AGENT_EXPORT int name parameters                                                                    \
    {                                                                                                   \
        struct shared_thread *thread = traced_thread();                                                 \
        if (!thread || !(valid))                                                                        \
            return real.name(__VA_ARGS__);                                                              \
        pthread_testcancel();                                                                           \
        struct attempt attempt = ledger_attempt(thread, site_of(THIS_CALL), semaphore, LOCK_SEMAPHORE); \
        if (!try_semaphore(semaphore)) {                                                                \
            int result;                                                                                 \
            ledger_begin_wait(&attempt);                                                                \
            CANCELLABLE(result, real.name(__VA_ARGS__), end_wait, &attempt);                            \
            if (result != 0)                                                                            \
                return result;                                                                          \
            ledger_count_handover(attempt.lock, attempt.use, attempt.address, agent_ticks());           \
        }                                                                                               \
        semaphore_acquired(&attempt);                                                                   \
        return 0;                                                                                       \
    }

// clang-format off
HOOK_SEMAPHORE(sem_wait, (sem_t *semaphore), true, semaphore)
HOOK_SEMAPHORE(sem_timedwait, (sem_t *semaphore, DEADLINE), is_valid(CLOCK_REALTIME, deadline), semaphore, deadline)
HOOK_SEMAPHORE(sem_clockwait, (sem_t *semaphore, clockid_t clock, DEADLINE), is_valid(clock, deadline),
               semaphore, clock, deadline)
// clang-format on

AGENT_EXPORT int sem_trywait(sem_t *semaphore)
{
    struct shared_thread *thread = traced_thread();
    int result = real.sem_trywait(semaphore);
    if (thread) {
        struct attempt attempt = ledger_attempt(thread, site_of(THIS_CALL), semaphore, LOCK_SEMAPHORE);
        if (result == 0)
            semaphore_acquired(&attempt);
        else
            ledger_totals(&attempt)->failed++;
    }
    return result;
}

AGENT_EXPORT int pthread_barrier_wait(pthread_barrier_t *barrier)
{
    struct shared_thread *thread = traced_thread();
    if (!thread)
        return real.pthread_barrier_wait(barrier);
    struct attempt attempt = ledger_attempt(thread, site_of(THIS_CALL), barrier, LOCK_BARRIER);
    ledger_begin_wait(&attempt);
    int result = real.pthread_barrier_wait(barrier);
    ledger_end_wait(&attempt);
    ledger_totals(&attempt)->acquired++;
    return result;
}
