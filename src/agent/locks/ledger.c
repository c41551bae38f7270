#include "agent/locks/ledger.h"

#include <dlfcn.h>
#include <pthread.h>

/* How many locks get totals of their own. The others share those of the site that took them first. */
enum {
    STATIC_LOCKS_PER_SITE = 1024,
    HEAP_LOCKS_PER_SITE = 64,
    SPLITS_PER_POOL = 1024, /* A pooled lock gets its own when it is first contended. */
    OWN_LOCK_LIMIT = SHARED_LOCK_LIMIT / 2,
    SPLIT_LOCK_LIMIT = SHARED_LOCK_LIMIT / 8 * 7,
};

static void set_flag(struct shared_lock *lock, u32 flag)
{
    if (!(SHARED_READ(lock->flags) & flag))
        __atomic_fetch_or(&lock->flags, flag, __ATOMIC_RELAXED);
}

static u32 flags_of(u64 address, enum lock_kind kind)
{
    const int process_shared_mutex = 128;
    bool foreign = (kind == LOCK_MUTEX && ((pthread_mutex_t *)address)->__data.__kind & process_shared_mutex) ||
                   (kind == LOCK_RWLOCK && ((pthread_rwlock_t *)address)->__data.__shared);
    struct dl_find_object object; /* The one question that the loader answers without its lock. */
    return (foreign ? SHARED_FOREIGN : 0) | (_dl_find_object((void *)address, &object) == 0 ? SHARED_STATIC : 0);
}

/* With no instances yet. Returns 0 if there is no room. */
static u32 new_lock(u32 limit, u64 address, enum lock_kind kind, u32 flags, u32 site)
{
    u32 row = take_row(&shared()->lock_count, OTHER_LOCKS + 1, limit);
    if (row) {
        struct shared_lock *lock = &shared()->locks[row];
        lock->address = address;
        lock->kind = kind;
        lock->flags = flags;
        lock->site = site;
        SHARED_WRITE(lock->ticks, agent_ticks());
    }
    return row;
}

static u32 pool_for(u64 address, enum lock_kind kind, u32 flags, u32 site)
{
    u64 key = index_key(KEY_POOL, (u64)site << 16 | flags << 8 | kind);
    u64 *entry = index_entry(shared()->by_key, KEY_INDEX_BITS, key, true);
    u32 pool = entry ? SHARED_READ(*entry) & VALUE_MASK : 0;
    if (entry && !pool)
        pool = index_replace(entry, 0, new_lock(SHARED_LOCK_LIMIT, address, kind, flags | SHARED_POOL, site));
    if (pool)
        return pool;
    set_flag(&shared()->locks[OTHER_LOCKS], SHARED_POOL);
    return OTHER_LOCKS;
}

u32 ledger_add_lock(u64 address, enum lock_kind kind, u32 site)
{
    struct shared_lock *locks = shared()->locks;
    u64 *entry = index_entry(shared()->by_address, ADDRESS_INDEX_BITS, address_key(address), true);
    u32 old = entry ? SHARED_READ(*entry) & VALUE_MASK : 0;
    if (old == OTHER_LOCKS || locks[old].kind == kind)
        return old;

    u32 flags = flags_of(address, kind), row = 0;
    u32 own_limit = flags & SHARED_STATIC ? STATIC_LOCKS_PER_SITE : HEAP_LOCKS_PER_SITE;
    if (entry && take_row(&shared()->sites[site].own_locks, 1, own_limit + 1))
        row = new_lock(OWN_LOCK_LIMIT, address, kind, flags, site);
    if (!row)
        row = pool_for(address, kind, flags, site);
    if (!entry) {
        set_flag(&locks[row], SHARED_UNCOUNTED);
        return row;
    }
    if (!SHARED_REPLACE(*entry, address_key(address) | old, address_key(address) | row))
        return SHARED_READ(*entry) & VALUE_MASK ?: row;
    SHARED_ADD(locks[row].instances, 1);
    return row;
}

void ledger_forget(const volatile void *address)
{
    u64 key = address_key((u64)address), *entry = index_entry(shared()->by_address, ADDRESS_INDEX_BITS, key, false);
    if (entry)
        SHARED_WRITE(*entry, key);
}

u32 ledger_add_use(u32 lock, u32 site)
{
    /* The last rows are kept, so that each thread has somewhere to count. */
    if (SHARED_READ(shared()->use_count) >= USE_LIMIT - 2 * AGENT_THREAD_LIMIT) {
        lock = OTHER_LOCKS;
        site = 0;
    }
    u64 *entry = index_entry(shared()->by_key, KEY_INDEX_BITS, use_key(lock, site), true);
    u32 row = entry ? SHARED_READ(*entry) & VALUE_MASK : 0;
    if (!entry || row || !(row = take_row(&shared()->use_count, 1, USE_LIMIT)))
        return row;
    struct shared_use *use = &shared()->uses[row];
    use->area = agent_own_index;
    use->site = site;
    SHARED_WRITE(use->lock, lock);
    return index_replace(entry, 0, row);
}

static void publish(struct shared_interval interval)
{
    struct shared_locks *all = shared();
    u64 position;
    do {
        position = SHARED_READ(all->ring_written);
        if (position - SHARED_READ(all->ring_read) >= RING_SIZE)
            return;
    } while (!SHARED_REPLACE(all->ring_written, position, position + 1));
    struct shared_interval *slot = &all->ring[position % RING_SIZE];
    *slot = interval;
    SHARED_WRITE(slot->turn, position + 1);
}

/* One brief interval is kept for each period's worth of them. The period doubles with each sixteenth of the ring. */
void ledger_sample(struct shared_thread *thread, const struct shared_use *use, enum lock_phase phase, u64 start,
                   u64 duration)
{
    struct shared_locks *all = shared();
    u64 backlog = excess(SHARED_READ(all->ring_written), SHARED_READ(all->ring_read));
    u64 period = (SHARED_READ(all->sample_ticks) ?: 4096) << min_u64(backlog / (RING_SIZE / 16), 16);
    u64 weight = max_u64(duration, thread->sample_period[phase]), left = thread->until_sample[phase];
    thread->until_sample[phase] = duration < weight ? excess(left + period, duration) : min_u64(left ?: period, period);
    thread->sample_period[phase] = period;
    publish((struct shared_interval){
        .start = start,
        .duration = duration,
        .weight = weight,
        .tid = agent.header->owners[agent_own_index],
        .lock = (u16)use->lock,
        .site = (u16)use->site,
        .holder = phase == LOCK_WAITING ? (u16)thread->wait_holder : 0,
        .phase = phase,
    });
}

static void leave_pool(struct attempt *attempt)
{
    struct shared_lock *locks = shared()->locks, *pool = &locks[attempt->lock];
    u64 *entry = index_entry(shared()->by_address, ADDRESS_INDEX_BITS, address_key(attempt->address), false);
    if (!entry || attempt->lock == OTHER_LOCKS || !take_row(&pool->splits, 1, SPLITS_PER_POOL))
        return;
    u32 flags = pool->flags & (SHARED_STATIC | SHARED_FOREIGN);
    u32 row = new_lock(SPLIT_LOCK_LIMIT, attempt->address, pool->kind, flags, pool->site);
    u32 standing = row ? index_replace(entry, attempt->lock, row) : 0;
    if (!standing)
        return;
    if (standing == row) {
        SHARED_ADD(pool->instances, -1);
        SHARED_ADD(locks[row].instances, 1);
    }
    attempt->lock = standing;
    attempt->use = ledger_use(standing, attempt->site);
}

void ledger_begin_wait(struct attempt *attempt)
{
    struct shared_lock *lock = &shared()->locks[attempt->lock];
    u64 now = agent_ticks();
    if (lock->flags & SHARED_POOL && lock->kind != LOCK_CONDITION && lock->kind != LOCK_BARRIER) {
        leave_pool(attempt);
        lock = &shared()->locks[attempt->lock];
    }
    SHARED_WRITE(lock->awaited, attempt->address);
    SHARED_ADD(lock->waiting, waiting_begun(now));
    attempt->thread->wait_holder = lock->flags & SHARED_FOREIGN ? 0 : SHARED_READ(lock->holder);
    attempt->thread->wait_start = now;
    attempt->thread->wait_use = attempt->use + 1;
}

u64 ledger_end_wait(const struct attempt *attempt)
{
    u64 now = agent_ticks();
    struct shared_use *use = &shared()->uses[attempt->use];
    SHARED_ADD(shared()->locks[attempt->lock].waiting, -waiting_begun(now));
    attempt->thread->wait_use = 0;
    use->totals.contended++;
    ledger_time(attempt->thread, use, LOCK_WAITING, attempt->thread->wait_start, now);
    return now;
}

/* Takes the waiting that is not yet blamed, but none from before `since` if that is given. */
static i64 settle(struct shared_lock *lock, u64 now, const u64 *since)
{
    u64 waited = waited_until(SHARED_READ(lock->waiting), now), settled, share;
    do {
        settled = SHARED_READ(lock->settled);
        share = waited - (since && waited_between(settled, *since) > 0 ? *since : settled);
    } while (!SHARED_REPLACE(lock->settled, settled, settled + share));
    return waited_between(0, share);
}

static bool is_the_awaited_member(const struct shared_lock *lock, u64 address)
{
    return !(lock->flags & SHARED_POOL) || SHARED_READ(lock->awaited) == address;
}

void ledger_count_handover(u32 row, u32 use, u64 address, u64 now)
{
    struct shared_lock *lock = &shared()->locks[row];
    if (!is_the_awaited_member(lock, address))
        return;
    if (lock->flags & SHARED_FOREIGN) /* Another process may have held it meanwhile. */
        shared()->uses[ledger_use(row, 0)].totals.blamed += settle(lock, now, NULL);
    else
        shared()->uses[use].totals.handover += settle(lock, now, NULL);
}

void ledger_blame_hold(struct shared_hold *hold, u64 now)
{
    struct shared_lock *lock = &shared()->locks[hold->lock];
    u32 row = lock->flags & SHARED_POOL ? ledger_find_lock(hold->address) : 0;
    bool moved = row && row != hold->lock;
    if (moved) {
        lock = &shared()->locks[row];
        hold->use = ledger_use(row, hold->site);
    }
    if (!has_unsettled_waiting(lock) || !is_the_awaited_member(lock, hold->address))
        return;
    /* Readers overlap, so each answers only for the waiting during its own hold that no other has answered for. */
    shared()->uses[hold->use].totals.blamed += settle(lock, now, hold->reading && !moved ? &hold->waited : NULL);
}

static void move_to_end(struct shared_thread *thread, u32 at, u32 count)
{
    struct shared_hold moved = thread->held[at];
    for (; at + 1 < count; at++)
        thread->held[at] = thread->held[at + 1];
    thread->held[at] = moved;
}

void ledger_drop_oldest(struct shared_thread *thread)
{
    move_to_end(thread, 0, HELD_LIMIT);
    const struct shared_lock *lock = &shared()->locks[thread->held[HELD_LIMIT - 1].lock];
    if (!(lock->flags & SHARED_HANDED_OVER) && lock->kind != LOCK_SEMAPHORE)
        SHARED_ADD(shared()->untimed_holds, 1);
}

bool ledger_raise_hold(struct shared_thread *thread, u64 address)
{
    u32 count = thread->held_count;
    for (u32 at = count <= HELD_LIMIT ? count : 0; at-- > 0;) {
        if (thread->held[at].address == address) {
            move_to_end(thread, at, count);
            return true;
        }
    }
    return false;
}

void ledger_hand_over(u64 address)
{
    u32 row = ledger_find_lock(address);
    if (row)
        set_flag(&shared()->locks[row], SHARED_HANDED_OVER);
}
