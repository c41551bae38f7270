#include "record/lock_reader.h"

#include "agent/locks/shared.h"

enum {
    /* A writer that was stopped or killed in the middle of an interval is passed over after this many reads. */
    RING_PATIENCE = 4,
    /* While the process runs, a bucket is written again only when it has grown by one part in this many. */
    BUCKET_SLACK = 16,
};

/* What a shared_use is for, checked once. */
struct use {
    u64 counted[2];       /* The waits and holds of the area's past threads. */
    u32 lock, site, area; /* `lock` is 0 until it is published. */
    u32 next;             /* In the same area. */
    u32 row;              /* One more than its row for the area's present thread, or 0. */
};

struct bucket_key {
    u32 lock, site, phase, bucket;
};

typedef MAP(struct bucket_key, u64) bucket_counts;

struct lock_reader {
    struct recorder *recorder;
    struct profile *profile;
    struct agents *agents;
    struct agent_process *process;
    struct shared_locks *shared;
    u64 known;
    u32_vec stacks, rows; /* By site and by shared lock; 0 until they are first needed. */
    VEC(struct use) uses;
    u32_vec unpublished, first_use; /* The second is by area. */
    u64 ring_read;
    u32 ring_stalls;
    MAP(u64, bool) changed;                  /* By lock_at_site(), since buckets were last stored. */
    MAP(struct bucket_key, u32) bucket_rows; /* One more than the row. */
};

struct lock_reader *lock_reader_new(struct recorder *recorder, struct agents *agents, struct agent_process *process)
{
    struct lock_reader *reader = NEW(struct lock_reader);
    reader->recorder = recorder;
    reader->profile = recorder_recording(recorder)->profile;
    reader->agents = agents;
    reader->process = process;
    reader->shared = agent_process_area(process->header);
    vec_resize(&reader->uses, 1);
    return reader;
}

void lock_reader_free(struct lock_reader *reader)
{
    vec_free(&reader->stacks);
    vec_free(&reader->rows);
    vec_free(&reader->uses);
    vec_free(&reader->unpublished);
    vec_free(&reader->first_use);
    map_free(&reader->changed);
    map_free(&reader->bucket_rows);
    free(reader);
}

static u32 *grown_to(u32_vec *vec, u32 index)
{
    if (index >= vec->count)
        vec_resize(vec, index + 1);
    return &vec->items[index];
}

/* Within the life of the process, whatever the block says. */
static u64 timestamp_of(const struct lock_reader *reader, u64 ticks)
{
    u64 last = reader->process->end ? reader->process->end : reader->known;
    return max_u64(min_u64(agents_timestamp(reader->agents, ticks), last), reader->process->start);
}

/* Whether the recorder has heard of the threads and mappings of that moment. */
static bool is_known(const struct lock_reader *reader, u64 ticks)
{
    u64 time = agents_timestamp(reader->agents, ticks);
    return reader->process->end || time <= reader->known || time > clock_now() + NS_PER_S;
}

static u32 unwind_site(struct lock_reader *reader, u32 site)
{
    const struct shared_site *sites = reader->shared->sites;
    u64 time = timestamp_of(reader, SHARED_READ(sites[site].ticks));
    u32 capture = SHARED_READ(sites[site].capture);

    u64 chain[SITE_DEPTH_LIMIT], *innermost = chain + SITE_DEPTH_LIMIT;
    do {
        *--innermost = SHARED_READ(sites[site].return_address) & ((UINT64_C(1) << 48) - 1);
        site = SHARED_READ(sites[site].parent) % SITE_LIMIT;
    } while (site && innermost > chain);
    *innermost -= 1; /* Into the call. */

    struct raw_stack stack = {.user_chain = innermost, .user_depth = (u32)(chain + SITE_DEPTH_LIMIT - innermost)};
    struct shared_capture copy;
    struct registers registers = {0};
    if (capture && capture <= CAPTURE_LIMIT && (copy = reader->shared->captures[capture - 1]).size) {
        const struct arch_facts *arch = arch_facts(ARCH_NATIVE);
        registers.pc = copy.pc;
        registers.value[arch->sp] = copy.sp;
        registers.value[arch->fp] = copy.fp;
        registers.known = 1U << arch->sp | 1U << arch->fp;
        stack = (struct raw_stack){.registers = &registers};
        stack.copy = (struct stack_copy){copy.sp, {copy.bytes, min_u64(copy.size, sizeof copy.bytes)}};
    }
    return recorder_stack(reader->recorder, reader->process->process, time, &stack);
}

static u32 site_stack(struct lock_reader *reader, u32 site)
{
    if (!site || site >= SITE_LIMIT)
        return 0;
    u32 *stack = grown_to(&reader->stacks, site);
    return *stack ? *stack : (*stack = unwind_site(reader, site));
}

static void name_lock(struct lock_reader *reader, const struct shared_lock *shared, struct lock *lock)
{
    lock->symbol =
        strings_add_bytes(&reader->profile->strings, shared->name, strnlen(shared->name, sizeof shared->name));
    if (lock->symbol || !(shared->flags & SHARED_STATIC))
        return;
    u64 elf_address, offset;
    struct binary *binary = recorder_binary(reader->recorder, reader->process->process,
                                            timestamp_of(reader, shared->ticks), shared->address, &elf_address);
    AUTO(free) char *name = binary ? binary_variable(binary, elf_address, &offset) : NULL;
    if (name) {
        lock->symbol = profile_string(reader->profile, name);
        lock->variable = elf_address - offset;
        lock->offset = offset;
    }
}

static u32 add_lock(struct lock_reader *reader, u32 index)
{
    struct shared_lock shared = reader->shared->locks[index];
    struct lock lock = {
        .process = reader->process->process,
        .stack = site_stack(reader, shared.site),
        .kind = shared.kind < LOCK_KIND_COUNT ? shared.kind : LOCK_UNKNOWN,
        .flags = shared.flags & SHARED_POOL || index == OTHER_LOCKS ? LOCK_POOL : 0,
    };
    name_lock(reader, &shared, &lock);
    return (u32)vec_push(&reader->profile->locks.locks, lock);
}

/* Rows are added in the order in which the locks were first taken, which numbers the instances. */
static u32 lock_row(struct lock_reader *reader, u32 index)
{
    u32 first_new = (u32)reader->rows.count, *row = grown_to(&reader->rows, index);
    for (u32 earlier = first_new; earlier < index; earlier++)
        if (SHARED_READ(reader->shared->locks[earlier].ticks))
            reader->rows.items[earlier] = add_lock(reader, earlier);
    return *row ? *row : (*row = add_lock(reader, index));
}

static bool adopt_use(struct lock_reader *reader, u32 index)
{
    const struct shared_use *shared = &reader->shared->uses[index];
    struct use use = {.lock = SHARED_READ(shared->lock)};
    use.site = SHARED_READ(shared->site);
    use.area = SHARED_READ(shared->area);
    if (use.lock && use.lock < SHARED_LOCK_LIMIT && use.site < SITE_LIMIT && use.area < AGENT_THREAD_LIMIT) {
        u32 *first = grown_to(&reader->first_use, use.area);
        use.next = *first;
        *first = index;
        reader->uses.items[index] = use;
    }
    return use.lock != 0;
}

static void adopt_new_uses(struct lock_reader *reader)
{
    u64 count = min_u64((u64)SHARED_READ(reader->shared->use_count) + 1, USE_LIMIT);
    while (reader->uses.count < count) {
        vec_push(&reader->unpublished, (u32)reader->uses.count);
        vec_push(&reader->uses, {0});
    }
    size_t kept = 0;
    vec_each (index, &reader->unpublished)
        if (!adopt_use(reader, *index))
            reader->unpublished.items[kept++] = *index;
    reader->unpublished.count = kept;
}

static void add_interval(struct lock_reader *reader, const struct shared_interval *interval, u32 thread)
{
    if (!interval->lock || interval->lock >= SHARED_LOCK_LIMIT || interval->phase > LOCK_HOLDING)
        return;
    u64 start = timestamp_of(reader, interval->start), end = timestamp_of(reader, interval->start + interval->duration);
    struct lock_interval row = {
        .start = recorder_time(reader->recorder, start),
        .duration = max_u64(excess(end, start), 1),
        .lock = lock_row(reader, interval->lock),
        .thread = thread ? thread : agents_thread(reader->agents, reader->process, interval->tid, start),
        .stack = site_stack(reader, interval->site),
        .holder_stack = site_stack(reader, interval->holder),
        .phase = interval->phase,
    };
    row.weight = row.duration + agents_duration(reader->agents, excess(interval->weight, interval->duration));
    vec_push(&reader->profile->locks.intervals, row);
}

size_t lock_reader_read(struct lock_reader *reader, u64 known, u64 sample_ns)
{
    struct shared_locks *shared = reader->shared;
    reader->known = known;
    adopt_new_uses(reader);
    u64 first = reader->ring_read, count = min_u64(excess(SHARED_READ(shared->ring_written), first), RING_SIZE);
    for (; reader->ring_read < first + count; reader->ring_read++) {
        const struct shared_interval *slot = &shared->ring[reader->ring_read % RING_SIZE];
        if (SHARED_READ(slot->turn) == reader->ring_read + 1) {
            struct shared_interval interval = *slot;
            if (!is_known(reader, interval.start + interval.duration))
                break;
            add_interval(reader, &interval, 0);
        } else if (!reader->process->end && ++reader->ring_stalls < RING_PATIENCE) {
            break;
        }
        reader->ring_stalls = 0;
    }
    SHARED_WRITE(shared->ring_read, reader->ring_read);
    SHARED_WRITE(shared->sample_ticks, max_u64(agents_ticks_in(reader->agents, sample_ns), 1));
    return reader->ring_read - first;
}

static u64 lock_at_site(const struct use *use)
{
    return (u64)use->lock << 32 | use->site;
}

static void store_use(struct lock_reader *reader, u32 index, u32 thread)
{
    struct use *use = &reader->uses.items[index];
    struct shared_totals totals = reader->shared->uses[index].totals;
    if (!(totals.acquired | totals.contended | totals.failed | totals.holds) && totals.blamed <= 0)
        return;
    const struct agents *agents = reader->agents;
    struct lock_use row = {
        .acquired = totals.acquired,
        .contended = totals.contended,
        .failed = totals.failed,
        .holds = totals.holds,
        .wait_ns = agents_duration(agents, totals.total[LOCK_WAITING]),
        .wait_max_ns = agents_duration(agents, totals.longest[LOCK_WAITING]),
        .hold_ns = agents_duration(agents, totals.total[LOCK_HOLDING]),
        .hold_max_ns = agents_duration(agents, totals.longest[LOCK_HOLDING]),
        .blamed_ns = totals.blamed > 0 ? agents_duration(agents, (u64)totals.blamed) : 0,
        .handover_ns = totals.handover > 0 ? agents_duration(agents, (u64)totals.handover) : 0,
        .lock = lock_row(reader, use->lock),
        .thread = thread,
        .stack = site_stack(reader, use->site),
    };
    __auto_type rows = &reader->profile->locks.uses;
    if (!use->row) {
        use->row = (u32)vec_push(rows, row) + 1;
        *map_at(&reader->changed, lock_at_site(use)) = true;
        return;
    }
    struct lock_use *old = &rows->items[use->row - 1];
    if (old->acquired != row.acquired || old->contended != row.contended || old->failed != row.failed ||
        old->holds != row.holds || old->thread != row.thread || excess(row.blamed_ns, old->blamed_ns) > NS_PER_US) {
        *old = row;
        *map_at(&reader->changed, lock_at_site(use)) = true;
        writer_touch(recorder_recording(reader->recorder)->writer, rows, use->row - 1);
    }
}

static void store_instances(struct lock_reader *reader)
{
    for (u32 index = 0; index < reader->rows.count; index++) {
        u32 row = reader->rows.items[index];
        if (!row)
            continue;
        struct lock *lock = &reader->profile->locks.locks.items[row];
        u64 instances = SHARED_READ(reader->shared->locks[index].instances);
        u32 flags = SHARED_READ(reader->shared->locks[index].flags) & SHARED_UNCOUNTED ? LOCK_UNCOUNTED : 0;
        if (instances != lock->instances || flags & ~lock->flags) {
            lock->instances = instances;
            lock->flags |= flags;
            writer_touch(recorder_recording(reader->recorder)->writer, &reader->profile->locks.locks, row);
        }
    }
}

static u64 timed_so_far(const struct lock_reader *reader, u32 index, enum lock_phase phase)
{
    const struct shared_totals *totals = &reader->shared->uses[index].totals;
    return reader->uses.items[index].counted[phase] +
           (phase == LOCK_WAITING ? SHARED_READ(totals->contended) : SHARED_READ(totals->holds));
}

static void add_histogram(const struct lock_reader *reader, u32 index, enum lock_phase phase, bucket_counts *counts)
{
    u32 histogram = SHARED_READ(reader->shared->uses[index].histograms[phase]) % HISTOGRAM_LIMIT;
    u64 before = timed_so_far(reader, index, phase), sum = 0;
    if (!histogram || !before)
        return;
    u32 buckets[BUCKET_COUNT];
    for (u32 bucket = 0; bucket < BUCKET_COUNT; bucket++)
        sum += buckets[bucket] = SHARED_READ(reader->shared->histograms[histogram][bucket]);
    /* One that does not add up has been overwritten, and might fill millions of rows. Its thread may be mid-call. */
    if (sum + 2 < before || sum > timed_so_far(reader, index, phase) + 2)
        return;
    const struct use *use = &reader->uses.items[index];
    for (u32 bucket = 0; bucket < BUCKET_COUNT; bucket++)
        if (buckets[bucket])
            *map_at(counts, {use->lock, use->site, phase, bucket}) += buckets[bucket];
}

static void store_bucket(struct lock_reader *reader, struct bucket_key key, u64 count, bool final)
{
    __auto_type rows = &reader->profile->locks.buckets;
    u32 *row = map_at(&reader->bucket_rows, key);
    if (!*row) {
        struct lock_bucket bucket = {
            .low_ns = agents_duration(reader->agents, bucket_start(key.bucket)),
            .high_ns = agents_duration(reader->agents, bucket_start(key.bucket + 1)),
            .count = count,
            .lock = lock_row(reader, key.lock),
            .stack = site_stack(reader, key.site),
            .phase = key.phase,
        };
        *row = (u32)vec_push(rows, bucket) + 1;
        return;
    }
    u64 *stored = &rows->items[*row - 1].count;
    if (excess(count, *stored) > (final ? 0 : *stored / BUCKET_SLACK)) {
        *stored = count;
        writer_touch(recorder_recording(reader->recorder)->writer, rows, *row - 1);
    }
}

static void store_buckets(struct lock_reader *reader, bool final)
{
    AUTO(map_free) bucket_counts counts = {0};
    for (u32 index = 1; index < reader->uses.count; index++) {
        const struct use *use = &reader->uses.items[index];
        if (use->lock && (final || map_find(&reader->changed, lock_at_site(use)))) {
            add_histogram(reader, index, LOCK_WAITING, &counts);
            add_histogram(reader, index, LOCK_HOLDING, &counts);
        }
    }
    map_each (slot, &counts)
        store_bucket(reader, slot->key, slot->value, final);
    map_free(&reader->changed);
}

void lock_reader_discard(struct lock_reader *reader)
{
    adopt_new_uses(reader);
    for (u32 index = 1; index < reader->uses.count; index++) {
        struct shared_use *use = &reader->shared->uses[index];
        use->totals = (struct shared_totals){0};
        use->histograms[LOCK_WAITING] = use->histograms[LOCK_HOLDING] = 0;
    }
    reader->ring_read = SHARED_READ(reader->shared->ring_written);
}

void lock_reader_flush(struct lock_reader *reader)
{
    for (u32 index = 1; index < reader->uses.count; index++) {
        const struct use *use = &reader->uses.items[index];
        if (use->lock && is_known(reader, SHARED_READ(reader->shared->sites[use->site].ticks)) &&
            is_known(reader, SHARED_READ(reader->shared->locks[use->lock].ticks)))
            store_use(reader, index, agents_area_thread(reader->agents, reader->process, use->area));
    }
    store_instances(reader);
    store_buckets(reader, false);
}

/* Counts a wait or a hold from `start` to the end of its thread. Returns that end in ticks, or 0 if it is not valid. */
static u64 close_interval(struct lock_reader *reader, u32 index, enum lock_phase phase, u64 start, u32 thread, u64 time)
{
    if (index >= reader->uses.count || !reader->uses.items[index].lock)
        return 0;
    const struct use *use = &reader->uses.items[index];
    struct shared_use *shared = &reader->shared->uses[index];
    u64 duration = agents_ticks_in(reader->agents, excess(time, timestamp_of(reader, start)));
    *(phase == LOCK_WAITING ? &shared->totals.contended : &shared->totals.holds) += 1;
    shared->totals.total[phase] += duration;
    shared->totals.longest[phase] = max_u64(shared->totals.longest[phase], duration);
    reader->shared->histograms[SHARED_READ(shared->histograms[phase]) % HISTOGRAM_LIMIT][bucket_of(duration)]++;
    u32 holder = phase == LOCK_WAITING ? SHARED_READ(reader->shared->locks[use->lock].holder) : 0;
    struct shared_interval interval = {0,           start, duration, duration, 0, (u16)use->lock, (u16)use->site,
                                       (u16)holder, phase};
    add_interval(reader, &interval, thread);
    return start + duration;
}

static void close_hold(struct lock_reader *reader, struct shared_hold hold, u32 thread, u64 time)
{
    struct shared_lock *lock = &reader->shared->locks[hold.lock % SHARED_LOCK_LIMIT];
    if (lock->flags & SHARED_HANDED_OVER || lock->kind == LOCK_SEMAPHORE)
        return;
    u64 end = close_interval(reader, hold.use, LOCK_HOLDING, hold.start, thread, time);
    u64 waited = waited_until(SHARED_READ(lock->waiting), end);
    if (end && !(lock->flags & SHARED_POOL))
        reader->shared->uses[hold.use].totals.blamed +=
            waited_between(__atomic_exchange_n(&lock->settled, waited, __ATOMIC_ACQ_REL), waited);
}

void lock_reader_end_thread(struct lock_reader *reader, u32 area, u32 thread, u64 time)
{
    struct shared_thread *state = agent_thread_area(reader->process->header, &locks_layout, area);
    u32 wait_use = SHARED_READ(state->wait_use), held = (u32)min_u64(SHARED_READ(state->held_count), HELD_LIMIT);
    if (wait_use)
        close_interval(reader, wait_use - 1, LOCK_WAITING, state->wait_start, thread, time);
    for (u32 i = 0; i < held; i++)
        close_hold(reader, state->held[i], thread, time);
    state->wait_use = state->held_count = 0;

    for (u32 index = *grown_to(&reader->first_use, area); index; index = reader->uses.items[index].next) {
        store_use(reader, index, thread);
        struct use *use = &reader->uses.items[index];
        struct shared_totals *totals = &reader->shared->uses[index].totals;
        use->row = 0;
        use->counted[LOCK_WAITING] += totals->contended;
        use->counted[LOCK_HOLDING] += totals->holds;
        *totals = (struct shared_totals){0};
    }
}

void lock_reader_finish(struct lock_reader *reader)
{
    store_buckets(reader, true);
    store_instances(reader);
    if (reader->rows.count > OTHER_LOCKS && reader->rows.items[OTHER_LOCKS])
        profile_note(reader->profile, recorder_run(reader->recorder), NOTE_WARNING,
                     "--locks had no room for so many threads, locks and call sites: the rest are under [other].");
    if (SHARED_READ(reader->shared->untimed_holds))
        profile_note(reader->profile, recorder_run(reader->recorder), NOTE_WARNING,
                     "A thread held more than %d locks at once: the oldest holds are counted but not timed.",
                     HELD_LIMIT);
}
