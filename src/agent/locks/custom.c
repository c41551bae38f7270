#include "agent/locks/ledger.h"
#include "agent/locks/real.h"

#pragma GCC visibility push(default)
#include "agent/locks/custom.h"
#pragma GCC visibility pop

static __thread struct attempt pending;
static __thread u64 pending_start;

/* Such a lock is often a pthread lock underneath, at the same address. No lock is at one with this bit. */
static void *identity_of(void *lock)
{
    return (void *)((u64)lock ^ UINT64_C(1) << 47);
}

void spent_lock_named(void *lock, const char *name)
{
    if (!traced_thread() || !name)
        return;
    ledger_forget(identity_of(lock));
    struct shared_lock *row =
        &shared()->locks[ledger_add_lock((u64)identity_of(lock), LOCK_CUSTOM, site_of(THIS_CALL))];
    for (size_t i = 0; row->kind == LOCK_CUSTOM && name[i] && i + 1 < sizeof row->name; i++)
        row->name[i] = name[i];
}

void spent_lock_destroyed(void *lock)
{
    if (traced_thread())
        ledger_forget(identity_of(lock));
}

void spent_lock_cancelled(void *lock UNUSED)
{
    if (pending.thread && *agent.attached && pending.thread->wait_start) {
        pending.thread->wait_start = pending_start; /* A pthread lock underneath has timed its own wait. */
        ledger_end_wait(&pending);
    }
    pending.thread = NULL;
}

/* Programs announce a wait before they know that there will be one, so it counts only if the lock is taken. */
void spent_lock_waiting(void *lock)
{
    struct shared_thread *thread = traced_thread();
    if (!thread || pending.thread)
        return;
    struct attempt attempt = ledger_attempt(thread, site_of(THIS_CALL), identity_of(lock), LOCK_CUSTOM);
    if (SHARED_READ(shared()->locks[attempt.lock].taken)) {
        pending = attempt;
        ledger_begin_wait(&pending);
        pending_start = thread->wait_start;
    }
}

void spent_lock_acquired(void *lock)
{
    if (pending.thread && pending.address == (u64)identity_of(lock))
        spent_lock_cancelled(lock);
    struct shared_thread *thread = traced_thread();
    if (!thread)
        return;
    struct attempt attempt = ledger_attempt(thread, site_of(THIS_CALL), identity_of(lock), LOCK_CUSTOM);
    ledger_totals(&attempt)->acquired++;
    ledger_hold(&attempt, false, agent_ticks());
    SHARED_WRITE(shared()->locks[attempt.lock].taken, true);
}

void spent_lock_released(void *lock)
{
    struct shared_thread *thread = releasing_thread();
    if (!thread)
        return;
    SHARED_WRITE(shared()->locks[ledger_find_lock((u64)identity_of(lock))].taken, false);
    ledger_released(thread, ledger_release(thread, identity_of(lock)));
}
