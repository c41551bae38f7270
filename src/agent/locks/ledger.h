/* Counts and times what the hooks see. The paths that an uncontended lock takes are inline. */
#pragma once

#include "agent/locks/sites.h"

/* One call that may take a lock. */
struct attempt {
    struct shared_thread *thread;
    u64 address;
    u32 site, lock, use;
};

u32 ledger_add_lock(u64 address, enum lock_kind kind, u32 site);
u32 ledger_add_use(u32 lock, u32 site);

/* The lock at this address is destroyed or initialised: whatever is there next is another. */
void ledger_forget(const volatile void *address);

INLINE u64 address_key(u64 address)
{
    return address >> 2 << VALUE_BITS;
}

INLINE u32 ledger_find_lock(u64 address)
{
    return index_value(shared()->by_address, ADDRESS_INDEX_BITS, address_key(address));
}

INLINE u64 use_key(u32 lock, u32 site)
{
    return index_key(KEY_USE, (u64)agent_own_index << 30 | (u64)lock << 15 | site);
}

/* The calling thread's totals. */
INLINE u32 ledger_use(u32 lock, u32 site)
{
    u32 use = index_value(shared()->by_key, KEY_INDEX_BITS, use_key(lock, site));
    return likely(use) ? use : ledger_add_use(lock, site);
}

INLINE struct shared_totals *ledger_totals(const struct attempt *attempt)
{
    return &shared()->uses[attempt->use].totals;
}

INLINE struct attempt ledger_attempt(struct shared_thread *thread, u32 site, const volatile void *address,
                                     enum lock_kind kind)
{
    u32 lock = ledger_find_lock((u64)address);
    if (unlikely(shared()->locks[lock].kind != kind))
        lock = ledger_add_lock((u64)address, kind, site);
    return (struct attempt){thread, (u64)address, site, lock, ledger_use(lock, site)};
}

void ledger_sample(struct shared_thread *thread, const struct shared_use *use, enum lock_phase phase, u64 start,
                   u64 duration);

INLINE void ledger_time(struct shared_thread *thread, struct shared_use *use, enum lock_phase phase, u64 start, u64 end)
{
    u64 duration = excess(end, start);
    use->totals.total[phase] += duration;
    use->totals.longest[phase] = max_u64(use->totals.longest[phase], duration);
    if (unlikely(!use->histograms[phase]))
        use->histograms[phase] = take_row(&shared()->histogram_count, 1, HISTOGRAM_LIMIT);
    if (likely(use->histograms[phase]))
        shared()->histograms[use->histograms[phase]][bucket_of(duration)]++;
    if (likely(duration < thread->until_sample[phase]))
        thread->until_sample[phase] -= duration;
    else
        ledger_sample(thread, use, phase, start, duration);
}

/* Beginning a wait may move the attempt out of its pool. Ending it returns the time. */
void ledger_begin_wait(struct attempt *attempt);
u64 ledger_end_wait(const struct attempt *attempt);

INLINE bool has_unsettled_waiting(const struct shared_lock *lock)
{
    return __atomic_load_n(&lock->waiting, __ATOMIC_RELAXED) != __atomic_load_n(&lock->settled, __ATOMIC_RELAXED);
}

/* Counts the waiting since the lock was last released. */
void ledger_count_handover(u32 lock, u32 use, u64 address, u64 now);

/* Makes room in the thread's list by dropping the oldest hold, untimed. */
void ledger_drop_oldest(struct shared_thread *thread);

INLINE void ledger_hold(const struct attempt *attempt, bool reading, u64 now)
{
    struct shared_lock *lock = &shared()->locks[attempt->lock];
    struct shared_thread *thread = attempt->thread;
    if (!reading && unlikely(has_unsettled_waiting(lock)))
        ledger_count_handover(attempt->lock, attempt->use, attempt->address, now);
    if (unlikely(lock->holder != attempt->site) && !(lock->flags & SHARED_POOL))
        lock->holder = attempt->site;
    u32 count = thread->held_count;
    if (unlikely(count >= HELD_LIMIT)) {
        ledger_drop_oldest(thread);
        count = HELD_LIMIT - 1;
    }
    struct shared_hold *hold = &thread->held[count];
    hold->address = attempt->address;
    hold->start = now;
    hold->waited = reading ? waited_until(SHARED_READ(lock->waiting), now) : 0;
    hold->use = attempt->use;
    hold->lock = (u16)attempt->lock;
    hold->site = (u16)attempt->site;
    hold->reading = reading;
    thread->held_count = count + 1;
}

/* Moves the thread's hold of this lock to the end of its list. Returns false if it has none. */
bool ledger_raise_hold(struct shared_thread *thread, u64 address);

/* Notes that a lock is released by a thread that did not take it, or the other way round. */
void ledger_hand_over(u64 address);

/* Blames a hold for the waiting during it, and follows the lock if it has left its pool meanwhile. */
void ledger_blame_hold(struct shared_hold *hold, u64 now);

/* A hold that has ended. */
struct release {
    struct shared_use *use; /* NULL if the thread was not known to hold the lock. */
    u64 start, end;
};

/* The part that must precede the real release. ledger_released() does the rest, outside the critical section. */
INLINE struct release ledger_release(struct shared_thread *thread, const volatile void *address)
{
    u32 last = thread->held_count - 1;
    if (unlikely(last >= HELD_LIMIT || thread->held[last].address != (u64)address) &&
        !ledger_raise_hold(thread, (u64)address)) {
        ledger_hand_over((u64)address);
        return (struct release){0};
    }
    struct shared_hold *hold = &thread->held[last];
    const struct shared_lock *lock = &shared()->locks[hold->lock];
    u64 now = agent_ticks();
    if (unlikely(has_unsettled_waiting(lock) || lock->splits))
        ledger_blame_hold(hold, now);
    struct release release = {&shared()->uses[hold->use], hold->start, now};
    thread->held_count = last;
    return release;
}

INLINE void ledger_released(struct shared_thread *thread, struct release release)
{
    if (likely(release.use)) {
        release.use->totals.holds++;
        ledger_time(thread, release.use, LOCK_HOLDING, release.start, release.end);
    }
}
