/* --kernel-locks: copies the BPF programs' tables into the profile's. */
#include "record/instrument.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "agent/shared.h"
#include "base/registry.h"
#include "record/kernel_locks/probes.h"
#include "record/lock_rate.h"
#include "symbols/kernel_lookup.h"

#define FIRST_PID_NAMESPACE_INODE 0xeffffffc

struct kernel_locks {
    struct recorder *recorder;
    struct recording *recording;
    struct lock_probes probes;
    struct kernel_lookup *lookup; /* Or NULL. */
    struct lock_rate rate;
    bool own_pids; /* The kernel's process ids are not the ones that spent sees. */
    u64 ring_read;
    u32 stacks[1 << KERNEL_SITE_BITS];
    u32 use_rows[1 << KERNEL_USE_BITS]; /* One more than each. */
    MAP(u32, u32) lock_rows;            /* By identity. */
};

static void close_kernel_locks(void *context)
{
    struct kernel_locks *self = context;
    lock_probes_close(&self->probes);
    if (self->lookup)
        kernel_lookup_close(self->lookup);
    map_free(&self->lock_rows);
    free(self);
}

static struct error *open_kernel_locks(struct recorder *recorder, environment *variables, void **result)
{
    struct recording *recording = recorder_recording(recorder);
    if (!recording->options->kernel_locks)
        return NULL;
    struct kernel_locks *self = NEW(struct kernel_locks);
    self->recorder = recorder;
    self->recording = recording;
    struct error *error = lock_probes_open(&self->probes);
    if (error) {
        close_kernel_locks(self);
        return error;
    }
    struct stat pids;
    self->own_pids = stat("/proc/self/ns/pid", &pids) == 0 && pids.st_ino != FIRST_PID_NAMESPACE_INODE;
    self->lookup = kernel_lookup_open();
    self->rate = lock_rate_start();
    if (self->probes.gap)
        profile_note(recording->profile, recorder_run(recorder), NOTE_WARNING, "%s", self->probes.gap);
    if (self->own_pids)
        profile_note(recording->profile, recorder_run(recorder), NOTE_WARNING,
                     "--kernel-locks counted every task on the machine, because spent ran in a PID namespace.");

    struct kernel_lock_control *control = self->probes.control;
    control->every_task = self->own_pids || recording->options->request.whole_system;
    control->launcher = variables ? (u32)getpid() : UINT32_MAX;
    control->sample_ns = self->rate.sample_ns;
    SHARED_WRITE(control->recording, true);
    *result = self;
    return NULL;
}

/* The programs follow forks themselves, so this matters for tasks that were already there. */
static void observe(void *context, const struct raw_event *event)
{
    struct kernel_locks *self = context;
    if ((event->kind == RAW_TASK || event->kind == RAW_EXEC) && event->pid < KERNEL_PID_LIMIT)
        __atomic_fetch_or(&self->probes.control->followed[event->pid / 64], UINT64_C(1) << event->pid % 64,
                          __ATOMIC_RELAXED);
}

static u32 site_stack(struct kernel_locks *self, u32 site)
{
    if (!site || site >= COUNT_OF(self->stacks))
        return 0;
    if (self->stacks[site])
        return self->stacks[site];
    u32 stack = 0;
    for (u32 depth = KERNEL_CHAIN_DEPTH; depth-- > 0;) {
        u64 address = self->probes.sites[site].chain[depth];
        if (address)
            stack = profile_stack(self->recording->profile, stack,
                                  naming_kernel_frame(self->recording->naming, address - 1));
    }
    return self->stacks[site] = stack;
}

/* The kernel tells only a name, so the variable's start is found by asking about lower addresses. */
static void name_variable(struct kernel_locks *self, u64 address, struct lock *lock)
{
    const char *found = self->lookup ? kernel_lookup_name(self->lookup, address) : NULL;
    if (!found)
        return;
    struct profile *profile = self->recording->profile;
    lock->symbol = profile_string(profile, found);
    for (u64 step = 1 << 20; step >= 4; step /= 2) {
        found = kernel_lookup_name(self->lookup, address - lock->offset - step);
        if (found && strcmp(found, profile_text(profile, lock->symbol)) == 0)
            lock->offset += step;
    }
    lock->variable = (address - lock->offset) % 4096; /* The rest would give away where the kernel was loaded. */
}

/* `user` is a site that has used it. */
static u32 lock_row(struct kernel_locks *self, u32 identity, u32 user)
{
    static const enum lock_kind kinds[] = {
        [KERNEL_SPINLOCK] = LOCK_SPINLOCK,
        [KERNEL_MUTEX] = LOCK_MUTEX,
        [KERNEL_RWSEM] = LOCK_RWSEM,
        [KERNEL_RWLOCK] = LOCK_RWLOCK,
    };
    u32 *row = map_at(&self->lock_rows, identity), index = identity & IDENTITY_ROW_MASK;
    if (*row)
        return *row;
    struct lock lock = {.kind = kinds[(identity >> IDENTITY_KIND_SHIFT) % COUNT_OF(kinds)], .flags = LOCK_KERNEL};
    lock.stack = site_stack(self, identity & IDENTITY_VARIABLE ? user : index);
    if (identity & IDENTITY_VARIABLE)
        name_variable(self, self->probes.locks[index % (1 << KERNEL_LOCK_BITS)].address, &lock);
    else
        lock.flags |= LOCK_POOL;
    return *row = (u32)vec_push(&self->recording->profile->locks.locks, lock);
}

static void add_interval(struct kernel_locks *self, const struct kernel_interval *interval)
{
    struct lock_interval row = {
        .start = recorder_time(self->recorder, interval->start),
        .duration = interval->duration,
        .weight = interval->weight,
        .lock = lock_row(self, interval->identity, interval->site),
        .thread = self->own_pids ? 0 : recorder_thread(self->recorder, interval->tid, interval->start),
        .stack = site_stack(self, interval->site),
        .holder_stack = site_stack(self, interval->holder),
        .phase = interval->phase,
    };
    if (row.thread)
        vec_push(&self->recording->profile->locks.intervals, row);
}

/* Writers never wait for this reader, so a slot counts only if its turn is the same before and after it is copied. */
static void drain(void *context, u64 known)
{
    struct kernel_locks *self = context;
    u64 written = SHARED_READ(self->probes.control->ring_written), first = self->ring_read;
    for (self->ring_read = max_u64(first, excess(written, KERNEL_RING_SIZE)); self->ring_read < written;
         self->ring_read++) {
        const struct kernel_interval *slot = &self->probes.ring[self->ring_read % KERNEL_RING_SIZE];
        u64 turn = SHARED_READ(slot->turn);
        struct kernel_interval interval = *slot;
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        if (turn != self->ring_read + 1 || SHARED_READ(slot->turn) != turn)
            continue;
        if (interval.start > known)
            break;
        add_interval(self, &interval);
    }
    self->rate.window_intervals += self->ring_read - first;
    lock_rate_adjust(&self->rate);
    SHARED_WRITE(self->probes.control->sample_ns, self->rate.sample_ns);
}

static struct lock_use row_of(struct kernel_locks *self, const struct kernel_use *use)
{
    u32 site = (u16)(use->key >> 16);
    return (struct lock_use){
        .acquired = use->acquired,
        .contended = use->contended,
        .failed = use->failed,
        .holds = use->holds,
        .wait_ns = use->total[LOCK_WAITING],
        .wait_max_ns = use->longest[LOCK_WAITING],
        .hold_ns = use->total[LOCK_HOLDING],
        .hold_max_ns = use->longest[LOCK_HOLDING],
        .blamed_ns = use->blamed,
        .lock = lock_row(self, (u32)(use->key >> 32), site),
        .stack = site_stack(self, site),
    };
}

static void flush(void *context)
{
    struct kernel_locks *self = context;
    __auto_type rows = &self->recording->profile->locks.uses;
    for (u32 index = 0; index < COUNT_OF(self->use_rows); index++) {
        if (!SHARED_READ(self->probes.uses[index].key))
            continue;
        struct lock_use row = row_of(self, &self->probes.uses[index]);
        u32 *id = &self->use_rows[index];
        if (!*id) {
            *id = (u32)vec_push(rows, row) + 1;
        } else if (memcmp(&rows->items[*id - 1], &row, offsetof(struct lock_use, lock)) != 0) {
            rows->items[*id - 1] = row;
            writer_touch(self->recording->writer, rows, *id - 1);
        }
    }
}

static void store_buckets(struct kernel_locks *self, const struct kernel_use *use)
{
    struct lock_use row = row_of(self, use);
    for (u32 phase = 0; phase <= LOCK_HOLDING; phase++)
        for (u32 bucket = 0; bucket < KERNEL_BUCKET_COUNT; bucket++)
            if (use->buckets[phase][bucket])
                vec_push(&self->recording->profile->locks.buckets,
                         {kernel_bucket_start(bucket), kernel_bucket_start(bucket + 1), use->buckets[phase][bucket],
                          row.lock, row.stack, phase});
}

static void store_instances(struct kernel_locks *self)
{
    __auto_type locks = &self->recording->profile->locks.locks;
    u32 tracked = 0;
    for (u32 index = 0; index < 1 << KERNEL_LOCK_BITS; index++) {
        const struct kernel_lock *lock = &self->probes.locks[index];
        const u32 *row = lock->counted ? map_find(&self->lock_rows, lock->identity) : NULL;
        tracked += lock->address != 0;
        if (row)
            locks->items[*row].instances++;
    }
    map_each (slot, &self->lock_rows) {
        if (tracked > 1 << (KERNEL_LOCK_BITS - 1) && locks->items[slot->value].flags & LOCK_POOL)
            locks->items[slot->value].flags |= LOCK_UNCOUNTED;
        writer_touch(self->recording->writer, locks, slot->value);
    }
}

static void pause_kernel_locks(void *context, bool paused)
{
    SHARED_WRITE(((struct kernel_locks *)context)->probes.control->recording, !paused);
}

static void finish(void *context)
{
    struct kernel_locks *self = context;
    pause_kernel_locks(self, true);
    drain(self, UINT64_MAX);
    flush(self);
    for (u32 index = 0; index < COUNT_OF(self->use_rows); index++)
        if (self->use_rows[index])
            store_buckets(self, &self->probes.uses[index]);
    store_instances(self);
    recorder_tally(self->recorder, "kernel_locks.missed", lock_probes_missed(&self->probes));
    if (self->probes.control->dropped)
        profile_note(self->recording->profile, recorder_run(self->recorder), NOTE_WARNING,
                     "--kernel-locks had no room for %" PRIu64 " events: there were too many locks and call sites.",
                     self->probes.control->dropped);
}

static const struct instrument kernel_locks = {
    .open = open_kernel_locks,
    .observe = observe,
    .drain = drain,
    .flush = flush,
    .pause = pause_kernel_locks,
    .finish = finish,
    .close = close_kernel_locks,
};
REGISTER(instrument, kernel_locks);
