#include "query/lock_figures.h"

#include "query/kinds.h"
#include "query/stacks.h"

struct site_key {
    u32 lock, function, name; /* `name` is set only for futex waits. */
};

struct summing {
    const struct selection *selection;
    struct lock_sums *sums;
    MAP(struct site_key, u32) locks, sites; /* One more than the index. */
    MAP(u32, u32) locations;                /* One more than each stack's site. */
};

/* The two rows that a figure goes to. They last until the next call. */
struct pair {
    struct lock_figures *rows[2];
};

#define each_row(row, pair) \
    for (struct lock_figures *const *at_ = (pair).rows, *row; at_ < (pair).rows + 2 && ((row) = *at_); at_++)

static u32 location_of(struct summing *summing, u32 stack)
{
    u32 *location = map_at(&summing->locations, stack);
    if (!*location)
        *location = lock_site_location(summing->selection->analysis, stack, summing->selection->filter.no_inline) + 1;
    return *location - 1;
}

static struct pair rows_for(struct summing *summing, u32 lock, u32 name, u32 stack)
{
    struct lock_sums *sums = summing->sums;
    u32 location = location_of(summing, stack),
        function = summing->selection->profile->locations.items[location].function;
    const char *text = lock ? sums->names->locks.items[lock].name : strings_text(&sums->names->strings, name);
    u32 *whole = map_at(&summing->locks, {lock, 0, name}), *site = map_at(&summing->sites, {lock, function, name});
    if (!*whole)
        *whole = (u32)vec_push(&sums->locks, {text, .lock = lock}) + 1;
    if (!*site)
        *site = (u32)vec_push(&sums->sites, {text, lock, function, .location = location}) + 1;
    return (struct pair){{&sums->locks.items[*whole - 1], &sums->sites.items[*site - 1]}};
}

static void add_phase(struct phase_figures *phase, u64 count, u64 total, u64 longest)
{
    phase->count += count;
    phase->total += total;
    phase->longest = max_u64(phase->longest, longest);
}

static bool selects_every_thread(const struct filter *filter)
{
    return !filter->pid && !filter->tid && !filter->process && !filter->thread && !filter->thread_count;
}

static void add_uses(struct summing *summing)
{
    const struct selection *selection = summing->selection;
    bool every_thread = selects_every_thread(&selection->filter);
    vec_each (use, &selection->profile->locks.uses) {
        u32 lock = summing->sums->names->by_row[use->lock];
        if (!summing->sums->matches[lock] || !(every_thread || selection->threads[use->thread]) ||
            !selection_has_stack(selection, use->stack))
            continue;
        struct pair pair = rows_for(summing, lock, 0, use->stack);
        each_row(row, pair)
        {
            row->acquired += use->acquired;
            row->failed += use->failed;
            row->blamed += use->blamed_ns;
            row->handover += use->handover_ns;
            add_phase(&row->phases[LOCK_WAITING], use->contended, use->wait_ns, use->wait_max_ns);
            add_phase(&row->phases[LOCK_HOLDING], use->holds, use->hold_ns, use->hold_max_ns);
        }
        if (use->wait_ns + use->hold_ns > pair.rows[1]->location_weight) {
            pair.rows[1]->location_weight = use->wait_ns + use->hold_ns;
            pair.rows[1]->location = location_of(summing, use->stack);
        }
    }
}

/*
 * A waiter that was put to sleep goes on waiting after the release, until it runs again. That is the doing of the holds
 * that it waited through, not of whichever site happened to release the lock last.
 */
static void share_handovers(struct summing *summing)
{
    struct lock_sums *sums = summing->sums;
    vec_each (site, &sums->sites) {
        const struct lock_figures *lock = &sums->locks.items[*map_at(&summing->locks, {site->lock, 0, 0}) - 1];
        site->blamed += lock->blamed ? scale_u64(lock->handover, site->blamed, lock->blamed) : 0;
    }
}

static void add_interval(void *context, const struct lock_interval *interval, struct span part, double scale)
{
    struct summing *summing = context;
    u32 lock = summing->sums->names->by_row[interval->lock];
    u64 times[STATE_PAUSED + 1] = {0}, length = part.end - part.start;
    u64 weight = scale_u64(interval->weight, length, interval->duration);
    add_state_times(summing->selection->analysis, part, times);
    struct pair pair = rows_for(summing, lock, 0, interval->stack);
    each_row(row, pair)
    {
        struct phase_figures *phase = &row->phases[interval->phase];
        phase->sampled += (double)weight;
        phase->running += (double)times[STATE_RUNNING] * scale;
        phase->runnable += (double)times[STATE_RUNNABLE] * scale;
        phase->blocked += (double)times[STATE_BLOCKED] * scale;
        if (summing->sums->estimated)
            add_phase(phase, 0, weight, length);
    }
    if (summing->sums->estimated && interval->holder_stack) {
        pair = rows_for(summing, lock, 0, interval->holder_stack);
        each_row(row, pair) row->blamed += weight;
    }
}

struct tail {
    struct phase_figures *phase;
    u64 low, high, count;
};

static int compare_tails(const void *left, const void *right)
{
    const struct tail *a = left, *b = right;
    return a->phase != b->phase ? COMPARE(a->phase, b->phase) : COMPARE(b->low, a->low);
}

/* Walks down from the longest bucket until a hundredth of the count is passed, and interpolates within that one. */
static void add_percentiles(struct summing *summing)
{
    const struct lock_tables *tables = &summing->selection->profile->locks;
    const struct lock_sums *sums = summing->sums;
    AUTO(vec_free) VEC(struct tail) tails = {0};
    vec_each (bucket, &tables->buckets) {
        u32 lock = sums->names->by_row[bucket->lock];
        u32 function = summing->selection->profile->locations.items[location_of(summing, bucket->stack)].function;
        const u32 *site = map_find(&summing->sites, {lock, function, 0});
        if (!site || bucket->phase > LOCK_HOLDING || !selection_has_stack(summing->selection, bucket->stack))
            continue;
        struct pair pair = rows_for(summing, lock, 0, bucket->stack);
        each_row(row, pair)
            vec_push(&tails, {&row->phases[bucket->phase], bucket->low_ns, bucket->high_ns, bucket->count});
    }
    vec_sort(&tails, compare_tails);
    vec_each (tail, &tails)
        tail->phase->in_histogram += tail->count;
    double above = 0;
    vec_each (tail, &tails) {
        above = tail > tails.items && tail[-1].phase == tail->phase ? above + (double)tail[-1].count : 0;
        double wanted = (double)tail->phase->in_histogram / 100 - above;
        if (wanted >= 0 && wanted < (double)tail->count && tail->phase->in_histogram >= tail->phase->count / 2) {
            u64 step = (u64)((double)excess(tail->high, tail->low) * (wanted / (double)tail->count));
            tail->phase->p99 = min_u64(excess(tail->high, step), tail->phase->longest);
        }
    }
}

/* Whether the agent would have seen this wait, or the stack is too short to tell. */
static bool may_be_traced(const struct analysis *analysis, u32 stack)
{
    const struct profile *profile = analysis->profile;
    bool reaches_user = false;
    for (; stack && !reaches_user; stack = profile->stacks.items[stack].parent) {
        u32 function = stack_function(profile, stack, true);
        if (strcmp(function_module_name(profile, function), "libspent-locks.so") == 0)
            return true;
        reaches_user = !(analysis->function_kinds[function] & KIND_SYSTEM);
    }
    return !reaches_user;
}

/* Locks that the agent did not see, such as Rust's, Go's and libc's own, show as waits on a futex. */
static void add_futex_wait(void *context, const struct slice *slice)
{
    struct summing *summing = context;
    const struct analysis *analysis = summing->selection->analysis;
    const struct profile *profile = analysis->profile;
    const struct wait *wait = slice->wait ? &profile->waits.items[slice->wait - 1] : NULL;
    if (!wait || (wait->reason != WAIT_FUTEX && wait->reason != WAIT_LOCK))
        return;
    enum wait_reason reason = wait_refined_reason(analysis, wait);
    if ((reason != WAIT_FUTEX && reason != WAIT_LOCK) ||
        (profile->locks.uses.count && may_be_traced(analysis, slice->stack)))
        return;
    const char *object = profile_text(profile, wait->object), *wanted = summing->selection->filter.lock;
    u32 function = profile->locations.items[location_of(summing, slice->stack)].function;
    AUTO(free)
    char *name =
        *object && strncmp(object, "0x", 2) != 0 ? text_copy(object) : lock_name_from_function(profile, function);
    if (wanted && strcmp(wanted, name) != 0)
        return;
    struct pair pair = rows_for(summing, 0, strings_add(&summing->sums->names->strings, name), slice->stack);
    each_row(row, pair) add_phase(&row->phases[LOCK_WAITING], slice->samples, slice->weight, slice->weight);
}

static int compare_figures(const void *left, const void *right, void *context)
{
    const struct lock_figures *a = left, *b = right;
    const struct named_lock *locks = ((const struct lock_names *)context)->locks.items;
    u64 a_cost = max_u64(a->phases[LOCK_WAITING].total, a->blamed);
    u64 b_cost = max_u64(b->phases[LOCK_WAITING].total, b->blamed);
    int order = COMPARE(locks[a->lock].idle, locks[b->lock].idle);
    order = order ? order : COMPARE(b_cost, a_cost);
    order = order ? order : COMPARE(b->phases[LOCK_HOLDING].total, a->phases[LOCK_HOLDING].total);
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : COMPARE(a->function, b->function);
}

struct error *lock_sums_new(const struct selection *selection, const char *name, struct lock_sums **result)
{
    AUTO(lock_sums_free) struct lock_sums *sums = NEW(struct lock_sums);
    sums->names = lock_names_new(selection->analysis);
    sums->estimated = selection->from || selection->to < selection->analysis->duration || selection->narrowed ||
                      (selection->analysis->run_flags & RUN_KERNEL_LOCKS && !selects_every_thread(&selection->filter));
    AUTO(error_free) struct error *unmatched = lock_names_match(sums->names, name, &sums->matches);
    if (unmatched)
        sums->matches = NEW_ARRAY(bool, sums->names->locks.count);

    struct summing summing = {selection, .sums = sums};
    if (!sums->estimated)
        add_uses(&summing);
    share_handovers(&summing);
    visit_lock_intervals(selection, sums->names, sums->matches, add_interval, &summing);
    if (!sums->estimated && selects_every_thread(&selection->filter))
        add_percentiles(&summing);
    struct selection blocked = *selection;
    blocked.filter.weight = WEIGHT_BLOCKED;
    blocked.divisor = 1;
    selection_visit(&blocked, 0, add_futex_wait, &summing);
    map_free(&summing.locks);
    map_free(&summing.sites);
    map_free(&summing.locations);

    if (!sums->locks.count && unmatched)
        return TAKE(unmatched);
    if (sums->locks.count) {
        qsort_r(sums->locks.items, sums->locks.count, sizeof *sums->locks.items, compare_figures, sums->names);
        qsort_r(sums->sites.items, sums->sites.count, sizeof *sums->sites.items, compare_figures, sums->names);
    }
    *result = TAKE(sums);
    return NULL;
}

void lock_sums_free(struct lock_sums *sums)
{
    lock_names_free(sums->names);
    free(sums->matches);
    vec_free(&sums->locks);
    vec_free(&sums->sites);
    free(sums);
}

const struct lock_figures **lock_sums_culprits(const struct lock_sums *sums)
{
    const struct lock_figures **culprits = NEW_ARRAY(const struct lock_figures *, sums->names->locks.count);
    vec_each (site, &sums->sites)
        if (site->blamed > (culprits[site->lock] ? culprits[site->lock]->blamed : 0))
            culprits[site->lock] = site;
    return culprits;
}

bool some_locks_are_untraced(const struct profile *profile)
{
    vec_each (tally, &profile->tallies)
        if (strcmp(profile_text(profile, tally->name), "locks.untraced") == 0)
            return true;
    return false;
}
