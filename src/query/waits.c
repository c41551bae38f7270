#include "query/waits.h"

#include "query/cells.h"
#include "query/kinds.h"
#include "query/locks.h"

const char *const waits_by_names[] = {"function", "thread", "waker", "reason", NULL};

struct grouper {
    const struct selection *selection;
    u32 fields;
    MAP(struct wait_key, u32) by_key; /* One more than the group's index. */
    wait_group_vec groups;
    /* By stack, and one more than the answer, or 0 until it is asked for. */
    u32 *functions;
    u8 *futex_reasons;
    const struct lock_waits *locks; /* NULL unless they were traced. */
    MAP(u64, const struct named_lock *) locks_by_address;
    struct strings *lock_names; /* NULL unless groups are to be told apart by them. */
};

static void add_to_group(struct grouper *grouper, struct wait_group part)
{
    u32 *id = map_at(&grouper->by_key, part.key);
    if (!*id)
        *id = (u32)vec_push(&grouper->groups, {.key = part.key}) + 1;
    grouper->groups.items[*id - 1].blocked += part.blocked;
    grouper->groups.items[*id - 1].count += part.count;
}

static u32 function_of(struct grouper *grouper, u32 stack)
{
    if (!grouper->functions[stack])
        grouper->functions[stack] =
            stack_user_function(grouper->selection->analysis, stack, grouper->selection->filter.no_inline) + 1;
    return grouper->functions[stack] - 1;
}

static u32 reason_of(struct grouper *grouper, const struct wait *wait)
{
    if (wait->reason != WAIT_FUTEX)
        return wait->reason;
    if (!grouper->futex_reasons[wait->stack])
        grouper->futex_reasons[wait->stack] = (u8)(wait_refined_reason(grouper->selection->analysis, wait) + 1);
    return grouper->futex_reasons[wait->stack] - 1U;
}

static u64 address_key(const struct profile *profile, const struct wait *wait)
{
    return (u64)profile->threads.items[wait->thread].process << 32 | wait->object;
}

static bool is_on_futex(const struct wait *wait)
{
    return wait->reason == WAIT_FUTEX || wait->reason == WAIT_LOCK || wait->reason == WAIT_CONDITION;
}

/* Halfway through, a wait is surely within the call that the lock's own record covers. */
static const struct named_lock *lock_at_the_time(const struct grouper *grouper, const struct wait *wait)
{
    return is_on_futex(wait) ? lock_waits_find(grouper->locks, wait->thread, wait->start + wait->duration / 2) : NULL;
}

/* The lock's own records of brief waits are only a sample, so one of them names the futex for the rest. */
static void find_lock_addresses(struct grouper *grouper)
{
    const struct profile *profile = grouper->selection->profile;
    vec_each (wait, &profile->waits) {
        if (!wait->object || map_find(&grouper->locks_by_address, address_key(profile, wait)))
            continue;
        const struct named_lock *lock = lock_at_the_time(grouper, wait);
        if (lock)
            *map_at(&grouper->locks_by_address, address_key(profile, wait)) = lock;
    }
}

static const struct named_lock *lock_of(struct grouper *grouper, const struct wait *wait)
{
    const struct named_lock *lock = grouper->locks ? lock_at_the_time(grouper, wait) : NULL;
    if (lock || !grouper->locks || !is_on_futex(wait))
        return lock;
    const struct named_lock **known =
        map_find(&grouper->locks_by_address, address_key(grouper->selection->profile, wait));
    return known ? *known : NULL;
}

static void add_slice(void *context, const struct slice *slice)
{
    struct grouper *grouper = context;
    const struct wait *wait =
        slice->wait ? &grouper->selection->profile->waits.items[slice->wait - 1] : &(struct wait){0};
    const struct named_lock *lock = lock_of(grouper, wait);
    struct wait_key key = {
        .reason = reason_of(grouper, wait),
        .syscall = grouper->fields & WAIT_FIELD_SYSCALL ? wait->syscall : 0,
        .thread = grouper->fields & WAIT_FIELD_THREAD ? slice->thread : 0,
        .described = slice->wait != 0,
    };
    if (lock && key.reason == WAIT_FUTEX)
        key.reason = lock->idle ? WAIT_CONDITION : WAIT_LOCK;
    if (grouper->fields & WAIT_FIELD_FUNCTION) {
        key.function = function_of(grouper, slice->stack);
        key.object = lock ? 0 : wait->object;
    }
    if (grouper->lock_names && lock)
        key.lock = strings_add(grouper->lock_names, lock->name);
    if (grouper->fields & WAIT_FIELD_WAKER) {
        key.waker = wait->waker;
        key.waker_function = function_of(grouper, wait->waker_stack);
    }
    add_to_group(grouper, (struct wait_group){key, slice->weight, slice->samples});
}

static int compare_groups(const void *left, const void *right)
{
    const struct wait_group *a = left, *b = right;
    return a->blocked != b->blocked ? COMPARE(b->blocked, a->blocked) : memcmp(&a->key, &b->key, sizeof a->key);
}

static wait_group_vec group_slices(struct grouper grouper)
{
    struct selection blocked = *grouper.selection;
    blocked.filter.weight = WEIGHT_BLOCKED;
    grouper.functions = NEW_ARRAY(u32, blocked.profile->stacks.count);
    grouper.futex_reasons = NEW_ARRAY(u8, blocked.profile->stacks.count);
    bool traced = blocked.analysis->run_flags & (RUN_LOCKS | RUN_KERNEL_LOCKS);
    AUTO(lock_waits_free) struct lock_waits *locks = traced ? lock_waits_new(blocked.analysis) : NULL;
    grouper.locks = locks;
    if (locks)
        find_lock_addresses(&grouper);
    selection_visit(&blocked, 0, add_slice, &grouper);
    map_free(&grouper.by_key);
    map_free(&grouper.locks_by_address);
    free(grouper.functions);
    free(grouper.futex_reasons);
    vec_sort(&grouper.groups, compare_groups);
    return grouper.groups;
}

wait_group_vec group_waits(const struct selection *selection, u32 fields)
{
    return group_slices((struct grouper){selection, fields, .locks = NULL});
}

static void add_columns(struct table *table, enum waits_by by)
{
    static const struct column thread[] = {
        {"pid", COLUMN_ID, NULL, false}, {"tid", COLUMN_ID, "TID", false}, {"thread", COLUMN_TEXT, "Thread", false}};
    static const struct column waker[] = {{"waker_tid", COLUMN_ID, NULL, false},
                                          {"waker", COLUMN_TEXT, "Woken by", false},
                                          {"waker_function", COLUMN_FUNCTION, "In", false}};
    const struct column wait[] = {
        {"function", COLUMN_FUNCTION, "Function", false},
        {"reason", COLUMN_TEXT, "Reason", false},
        {"syscall", COLUMN_TEXT, by == WAITS_BY_FUNCTION ? "Call" : NULL, false},
        {"object", COLUMN_TEXT, by == WAITS_BY_WAKER ? NULL : "Object", false},
    };
    if (by == WAITS_BY_THREAD)
        vec_append(&table->columns, thread, COUNT_OF(thread));
    if (by == WAITS_BY_WAKER)
        vec_append(&table->columns, waker, COUNT_OF(waker));
    if (by == WAITS_BY_REASON)
        table_add_column(table, wait[1]);
    else
        vec_append(&table->columns, wait, COUNT_OF(wait));
    table_add_column(table, (struct column){"blocked_s", COLUMN_SECONDS, "Blocked", true});
    table_add_column(table, (struct column){"count", COLUMN_COUNT, "Times", false});
}

static void add_waker(struct table *table, const struct profile *profile, const struct wait_key *key)
{
    const struct thread *waker = &profile->threads.items[key->waker];
    table_add_integer_if(table, key->waker, waker->tid);
    if (key->waker)
        table_add_text(table, profile_text(profile, waker->name));
    else
        table_add_text(table, key->waker_function ? "[outside]" : ROW_UNKNOWN);
    table_add_text(table, function_name(profile, key->waker_function));
}

static void add_row(struct table *table, const struct selection *selection, enum waits_by by,
                    const struct wait_group *group)
{
    const struct profile *profile = selection->profile;
    const char *reason = group->key.described ? wait_reason_name(group->key.reason) : ROW_UNKNOWN;
    if (by == WAITS_BY_THREAD)
        table_add_thread(table, profile, group->key.thread);
    if (by == WAITS_BY_WAKER)
        add_waker(table, profile, &group->key);
    if (by == WAITS_BY_REASON) {
        table_add_text(table, reason);
    } else {
        vec_push(&table->functions, group->key.function);
        table_add_text(table, function_name(profile, group->key.function));
        table_add_text(table, reason);
        table_add_text(table, profile_text(profile, group->key.syscall));
        table_add_text(table, group->key.lock ? strings_text(&table->strings, group->key.lock)
                                              : profile_text(profile, group->key.object));
    }
    table_add_integer(table, (i64)group->blocked);
    u64 count = (group->count + selection->divisor - 1) / selection->divisor;
    table_add_integer_if(table, count, (i64)count);
    table->whole = (i64)((u64)table->whole + group->blocked);
}

/* A group's name means its instances too. */
static bool is_lock_named(const char *lock, const char *name)
{
    size_t length = strlen(name);
    return strncmp(lock, name, length) == 0 && (!lock[length] || lock[length] == '#');
}

struct table *query_waits(const struct selection *selection, enum waits_by by)
{
    static const u32 fields[] = {
        [WAITS_BY_FUNCTION] = WAIT_FIELD_FUNCTION | WAIT_FIELD_SYSCALL,
        [WAITS_BY_THREAD] = WAIT_FIELD_FUNCTION | WAIT_FIELD_SYSCALL | WAIT_FIELD_THREAD,
        [WAITS_BY_WAKER] = WAIT_FIELD_FUNCTION | WAIT_FIELD_SYSCALL | WAIT_FIELD_WAKER,
        [WAITS_BY_REASON] = 0,
    };
    struct table *table = table_new();
    struct strings *lock_names = by != WAITS_BY_REASON || selection->filter.lock ? &table->strings : NULL;
    AUTO(vec_free)
    wait_group_vec groups = group_slices((struct grouper){selection, fields[by], .lock_names = lock_names});
    add_columns(table, by);
    u64 undescribed = 0;
    vec_each (group, &groups) {
        if (selection->filter.lock &&
            !is_lock_named(strings_text(&table->strings, group->key.lock), selection->filter.lock))
            continue;
        add_row(table, selection, by, group);
        undescribed += group->key.described ? 0 : group->blocked;
    }
    if (!(selection->analysis->run_flags & RUN_WAITS) && (by == WAITS_BY_WAKER || undescribed > (u64)table->whole / 10))
        vec_push(&table->notes, "Record with --waits to see every wait, with its object and its waker.");
    else if (undescribed > (u64)table->whole / 10)
        vec_push(&table->notes, "The length of " ROW_UNSAMPLED " waits is exact, but their stacks were not recorded.");
    note_selection(table, selection);
    return table;
}
