/*
 * Times the kernel's locks. These programs run inside its lock functions, in any context, so they must never take a
 * lock themselves: they use only arrays and atomic operations, and no hash map or ring buffer.
 */
#include "collect/bpf/kernel.h"

#include "record/kernel_locks/shared.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define INLINE static __always_inline
#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL
#define PROBES 8

enum phase {
    WAITING,
    HOLDING,
};

/* A wait or a hold in progress. Few are at any moment, so a new one simply takes its slot from whatever was there. */
struct pending {
    u64 key, start;
    u32 identity;
    u16 site, holder;
    bool probed; /* A probe on the lock function will end this wait; otherwise, the tracepoint. */
};

#define TABLE(name, row, count)            \
    struct {                               \
        __uint(type, BPF_MAP_TYPE_ARRAY);  \
        __uint(map_flags, BPF_F_MMAPABLE); \
        __uint(max_entries, count);        \
        __uint(key_size, sizeof(u32));     \
        __uint(value_size, sizeof(row));   \
    } name SEC(".maps")

TABLE(sites, struct kernel_site, 1 << KERNEL_SITE_BITS);
TABLE(locks, struct kernel_lock, 1 << KERNEL_LOCK_BITS);
TABLE(uses, struct kernel_use, 1 << KERNEL_USE_BITS);
TABLE(pendings, struct pending, 1 << KERNEL_PENDING_BITS);
TABLE(ring, struct kernel_interval, KERNEL_RING_SIZE);

struct kernel_lock_control control;

/* The key's row, which is added if it is new; or NULL if there is no room. */
INLINE void *find_row(void *table, u32 bits, u64 key, u32 *row)
{
    u32 first = key * GOLDEN_RATIO >> (64 - bits);
    for (u32 probe = 0; probe < PROBES; probe++) {
        *row = (first + probe) & ((1 << bits) - 1);
        u64 *found = *row ? bpf_map_lookup_elem(table, row) : NULL;
        if (!found)
            continue;
        u64 owner = *found ?: __sync_val_compare_and_swap(found, 0, key);
        if (!owner || owner == key)
            return found;
    }
    *row = 0;
    return NULL;
}

INLINE bool is_followed(u32 pid)
{
    return control.followed[pid / 64 % (KERNEL_PID_LIMIT / 64)] >> pid % 64 & 1;
}

/* An interrupt counts for the task that it lands on, as its CPU time does. */
INLINE bool is_profiled(void)
{
    return control.every_task || is_followed(bpf_get_current_pid_tgid() >> 32);
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(follow_child, struct task_struct *parent, struct task_struct *child)
{
    u32 pid = child->tgid;
    u64 *word = &control.followed[pid / 64 % (KERNEL_PID_LIMIT / 64)], bit = 1ULL << pid % 64;
    if (parent->tgid == child->tgid)
        return 0;
    if (is_followed(parent->tgid) || (u32)parent->tgid == control.launcher)
        __sync_fetch_and_or(word, bit);
    else
        __sync_fetch_and_and(word, ~bit);
    return 0;
}

INLINE u32 site_of_chain(const u64 *chain, u32 depth)
{
    u64 key = 0;
    for (u32 i = 0; i < depth; i++)
        key = (key ^ key >> 32 ^ chain[i]) * GOLDEN_RATIO;
    u32 row;
    struct kernel_site *site = find_row(&sites, KERNEL_SITE_BITS, key | 1, &row);
    if (site && !site->chain[0])
        for (u32 i = 0; i < depth; i++)
            site->chain[i] = chain[i];
    return row;
}

/*
 * Unwinding would cost more than the lock. On x86-64, the probe's one argument is followed by the result, the saved
 * frame pointer, a return address into the probed function on most kernels, and the one into its caller.
 */
INLINE u32 site_of_caller(const u64 *context)
{
    u64 words[2];
    bpf_probe_read_kernel(words, sizeof words, context + 3);
    u64 caller = words[0] - bpf_get_func_ip((void *)context) <= 16 ? words[1] : words[0];
    return site_of_chain(&caller, 1);
}

/* As a number: the verifier allows no arithmetic on the pointer itself. */
INLINE u64 lock_address(const void *context)
{
    u64 address;
    bpf_probe_read_kernel(&address, sizeof address, context);
    return address;
}

/* The kernel's image and its modules, on x86-64. */
INLINE bool is_variable(u64 address)
{
#ifdef __TARGET_ARCH_x86
    return address >= 0xffffffff80000000ULL;
#else
    return false;
#endif
}

/* Gives the lock's identity in `pending`, and the site that had it before. */
static __noinline void identify(u64 address, enum kernel_lock_kind kind, bool taken, struct pending *pending)
{
    u32 row;
    struct kernel_lock *lock = find_row(&locks, KERNEL_LOCK_BITS, address, &row);
    pending->identity =
        kind << IDENTITY_KIND_SHIFT | (row && is_variable(address) ? IDENTITY_VARIABLE | row : pending->site);
    if (!lock)
        return;
    /* A lock that only other tasks have taken is not yet named. */
    if (lock->identity >> IDENTITY_KIND_SHIFT != kind || !lock->counted) {
        lock->identity = pending->identity;
        lock->counted = is_profiled();
    }
    pending->identity = lock->identity;
    pending->holder = lock->holder;
    if (taken && lock->holder != pending->site)
        lock->holder = pending->site;
}

static __noinline struct kernel_use *use_of(u32 identity, u32 site)
{
    u32 row;
    u64 key = (u64)identity << 32 | site << 16 | 1 << 8 | bpf_get_smp_processor_id() % 4;
    struct kernel_use *use = find_row(&uses, KERNEL_USE_BITS, key, &row);
    if (!use)
        __sync_fetch_and_add(&control.dropped, 1);
    return use;
}

/* A spinlock is held by a CPU: the scheduler's is taken by one task and released by the next. */
INLINE u64 pending_key(u64 address, enum phase phase, enum kernel_lock_kind kind)
{
    u32 tid = (u32)bpf_get_current_pid_tgid();
    u64 owner =
        !tid || (phase == HOLDING && kind == KERNEL_SPINLOCK) ? KERNEL_PID_LIMIT + bpf_get_smp_processor_id() : tid;
    return (address * GOLDEN_RATIO ^ (owner << 1 | phase)) * GOLDEN_RATIO;
}

INLINE struct pending *pending_slot(u64 key)
{
    return bpf_map_lookup_elem(&pendings, &(u32){key >> (64 - KERNEL_PENDING_BITS)});
}

/* Removes it, and returns whether it was there. */
INLINE bool take_pending(u64 key, struct pending *pending)
{
    struct pending *slot = pending_slot(key);
    if (!slot || slot->key != key)
        return false;
    *pending = *slot;
    return __sync_val_compare_and_swap(&slot->key, key, 0) == key;
}

INLINE void put_pending(const struct pending *pending)
{
    struct pending *slot = pending_slot(pending->key);
    if (slot)
        *slot = *pending;
}

INLINE u32 bucket_of(u64 ns)
{
    u64 rest = ns >> 32 ? 0xffffffff : ns;
    u32 shift = 0;
    /* Without branches, each of which would double the paths that the verifier walks. */
    for (u32 step = 16; step; step /= 2) {
        u32 cut = (u32)((((u64)2 << step) - 1 - rest) >> 63) * step;
        barrier_var(cut);
        rest >>= cut;
        shift += cut;
    }
    u32 bucket = shift * 2 + (u32)rest;
    barrier_var(bucket);
    return bucket % KERNEL_BUCKET_COUNT;
}

INLINE void sample(const struct pending *pending, enum phase phase, u64 duration)
{
    u64 period = control.sample_ns;
    if (bpf_get_prandom_u32() % (period | 1) >= duration)
        return;
    u64 position = __sync_fetch_and_add(&control.ring_written, 1);
    volatile struct kernel_interval *slot = bpf_map_lookup_elem(&ring, &(u32){position % KERNEL_RING_SIZE});
    if (!slot)
        return;
    slot->turn = 0;
    slot->start = pending->start;
    slot->duration = duration;
    slot->weight = duration > period ? duration : period;
    slot->identity = pending->identity;
    slot->tid = (u32)bpf_get_current_pid_tgid();
    slot->site = pending->site;
    slot->holder = phase == WAITING ? pending->holder : 0;
    slot->phase = phase;
    slot->turn = position + 1;
}

static __noinline void account(const struct pending *pending, enum phase phase, u64 now)
{
    struct kernel_use *use = use_of(pending->identity, pending->site);
    if (!use || now < pending->start)
        return;
    u64 duration = now - pending->start;
    __sync_fetch_and_add(phase == WAITING ? &use->contended : &use->holds, 1);
    __sync_fetch_and_add(&use->total[phase], duration);
    __sync_fetch_and_add(&use->buckets[phase][bucket_of(duration)], 1);
    if (duration > use->longest[phase])
        use->longest[phase] = duration;
    sample(pending, phase, duration);
    if (phase == WAITING && pending->holder && (use = use_of(pending->identity, pending->holder)))
        __sync_fetch_and_add(&use->blamed, duration);
}

/* The site that holds the lock now is blamed for the whole wait. */
INLINE void begin_wait(u64 address, bool probed)
{
    u32 row;
    const struct kernel_lock *lock = find_row(&locks, KERNEL_LOCK_BITS, address, &row);
    put_pending(&(struct pending){pending_key(address, WAITING, 0), bpf_ktime_get_ns(),
                                  .holder = lock ? lock->holder : 0, .probed = probed});
}

/* What the lock's first word holds when a caller will have to wait. */
#define SPINLOCK_TAKEN 0xffffffffULL
#define MUTEX_TAKEN (~7ULL)
#define WRITE_TAKEN (~0ULL)
#define READ_TAKEN 7ULL

INLINE int entering(const u64 *context, u64 taken)
{
    if (!control.recording || !is_profiled())
        return 0;
    u64 address = lock_address(context), word = 0;
    bpf_probe_read_kernel(&word, taken == SPINLOCK_TAKEN ? 4 : 8, (void *)address);
    struct pending stale;
    if (word & taken)
        begin_wait(address, true);
    else
        take_pending(pending_key(address, WAITING, 0), &stale);
    return 0;
}

INLINE int leaving(const u64 *context, enum kernel_lock_kind kind, bool taken)
{
    if (!control.recording)
        return 0;
    u64 address = lock_address(context);
    struct pending hold = {pending_key(address, HOLDING, kind), .site = site_of_caller(context)}, wait;
    identify(address, kind, taken, &hold);
    if (!is_profiled())
        return 0;
    if (take_pending(pending_key(address, WAITING, 0), &wait)) {
        wait.identity = hold.identity;
        wait.site = hold.site;
        wait.holder = wait.holder ?: hold.holder;
        account(&wait, WAITING, bpf_ktime_get_ns());
    }
    struct kernel_use *use = use_of(hold.identity, hold.site);
    if (use)
        __sync_fetch_and_add(taken ? &use->acquired : &use->failed, 1);
    if (taken) {
        hold.start = bpf_ktime_get_ns();
        put_pending(&hold);
    }
    return 0;
}

INLINE int releasing(u64 address, enum kernel_lock_kind kind)
{
    struct pending hold;
    if (take_pending(pending_key(address, HOLDING, kind), &hold))
        account(&hold, HOLDING, bpf_ktime_get_ns());
    return 0;
}

/* The recorder loads each probe only if the kernel has the function that its section names. */
#define PROBE(when, function, action)   \
    SEC("?" #when "/" #function)        \
    int when##_##function(u64 *context) \
    {                                   \
        return action;                  \
    }

#define UNLOCK(function, kind) PROBE(fentry, function, releasing(lock_address(context), kind))
#define TRY_LOCK(function, kind) PROBE(fexit, function, leaving(context, kind, (int)context[1] != 0))
#define LOCK(function, kind, taken)                   \
    PROBE(fentry, function, entering(context, taken)) \
    PROBE(fexit, function, leaving(context, kind, true))
#define KILLABLE_LOCK(function, kind, taken)          \
    PROBE(fentry, function, entering(context, taken)) \
    PROBE(fexit, function, leaving(context, kind, (int)context[1] == 0))

// clang-format off
LOCK(_raw_spin_lock, KERNEL_SPINLOCK, SPINLOCK_TAKEN)
LOCK(_raw_spin_lock_bh, KERNEL_SPINLOCK, SPINLOCK_TAKEN)
LOCK(_raw_spin_lock_irq, KERNEL_SPINLOCK, SPINLOCK_TAKEN)
LOCK(_raw_spin_lock_irqsave, KERNEL_SPINLOCK, SPINLOCK_TAKEN)
TRY_LOCK(_raw_spin_trylock, KERNEL_SPINLOCK)
TRY_LOCK(_raw_spin_trylock_bh, KERNEL_SPINLOCK)
UNLOCK(_raw_spin_unlock, KERNEL_SPINLOCK)
UNLOCK(_raw_spin_unlock_bh, KERNEL_SPINLOCK)
UNLOCK(_raw_spin_unlock_irq, KERNEL_SPINLOCK)
UNLOCK(_raw_spin_unlock_irqrestore, KERNEL_SPINLOCK)

LOCK(mutex_lock, KERNEL_MUTEX, MUTEX_TAKEN)
LOCK(mutex_lock_io, KERNEL_MUTEX, MUTEX_TAKEN)
KILLABLE_LOCK(mutex_lock_interruptible, KERNEL_MUTEX, MUTEX_TAKEN)
KILLABLE_LOCK(mutex_lock_killable, KERNEL_MUTEX, MUTEX_TAKEN)
TRY_LOCK(mutex_trylock, KERNEL_MUTEX)
UNLOCK(mutex_unlock, KERNEL_MUTEX)

LOCK(down_read, KERNEL_RWSEM, READ_TAKEN)
KILLABLE_LOCK(down_read_interruptible, KERNEL_RWSEM, READ_TAKEN)
KILLABLE_LOCK(down_read_killable, KERNEL_RWSEM, READ_TAKEN)
TRY_LOCK(down_read_trylock, KERNEL_RWSEM)
UNLOCK(up_read, KERNEL_RWSEM)
LOCK(down_write, KERNEL_RWSEM, WRITE_TAKEN)
KILLABLE_LOCK(down_write_killable, KERNEL_RWSEM, WRITE_TAKEN)
TRY_LOCK(down_write_trylock, KERNEL_RWSEM)
UNLOCK(up_write, KERNEL_RWSEM)
// clang-format on

/* From the tracepoint's flags. */
INLINE enum kernel_lock_kind kind_of(u32 flags)
{
    const u32 spin = 1 << 0, read_or_write = 3 << 1, mutex = 1 << 3 | 1 << 5;
    if (flags & read_or_write)
        return flags & spin ? KERNEL_RWLOCK : KERNEL_RWSEM;
    return flags & mutex ? KERNEL_MUTEX : flags & spin ? KERNEL_SPINLOCK : KERNEL_OTHER;
}

/* These see the waits that the probes do not: of other kinds of lock, and of one that was taken just after a look. */
SEC("tp_btf/contention_begin")
int BPF_PROG(contention_begin, void *lock, u32 flags)
{
    if (!control.recording || !is_profiled())
        return 0;
    u64 address = lock_address(ctx), key = pending_key(address, WAITING, 0);
    struct pending *slot = pending_slot(key);
    /* A mutex begins again each time that it goes from spinning to sleeping. */
    if (!slot || (slot->key == key && (slot->probed || kind_of(flags) == KERNEL_MUTEX)))
        return 0;
    begin_wait(address, false);
    slot->identity = kind_of(flags);
    return 0;
}

SEC("tp_btf/contention_end")
int BPF_PROG(contention_end, void *lock)
{
    u64 address = lock_address(ctx), key = pending_key(address, WAITING, 0);
    u64 now = bpf_ktime_get_ns(), chain[KERNEL_CHAIN_DEPTH] = {0};
    struct pending *slot = pending_slot(key), wait;
    if (!slot || slot->probed || !take_pending(key, &wait))
        return 0;
    const u32 tracing_frames = 3;
    bpf_get_stack(ctx, chain, sizeof chain, tracing_frames);
    u16 holder = wait.holder;
    wait.site = site_of_chain(chain, KERNEL_CHAIN_DEPTH);
    identify(address, wait.identity, false, &wait);
    wait.holder = holder ?: wait.holder;
    account(&wait, WAITING, now);
    return 0;
}
