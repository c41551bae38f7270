/* Gathers the recorded locks into groups, splits out the contended instances, and names each. */
#include <inttypes.h>

#include "base/text.h"
#include "query/kinds.h"
#include "query/locks.h"
#include "query/stacks.h"

/* An instance has a row of its own if it has at least one part in this many of its group's waiting. */
#define SPLIT_RATIO 20

struct group_key {
    u64 variable;
    u32 symbol, function, line;
    u16 kind, kernel;
};

struct group {
    struct group_key key;
    u64 wait, acquired, holds;
    u32 stack, flags;
    u32 members; /* Distinct instance keys. */
    u32 item;
};

/* The same instance of several processes or repeats has one key: its offset in a variable, or its turn in a group. */
struct member_key {
    u64 group, place;
};

#define POOLED UINT64_MAX

struct member {
    u64 wait;
    u32 item;
};

struct naming {
    const struct analysis *analysis;
    struct lock_names *names;
    VEC(struct group) groups;
    MAP(struct member_key, struct member) members;
    struct member_key *keys; /* By row. */
    MAP(u32, u32) kind_by_name;
};

static const char *const kind_names[LOCK_KIND_COUNT] = {
    [LOCK_UNKNOWN] = "lock",    [LOCK_MUTEX] = "mutex",         [LOCK_SPINLOCK] = "spinlock",
    [LOCK_RWLOCK] = "rwlock",   [LOCK_CONDITION] = "condition", [LOCK_SEMAPHORE] = "semaphore",
    [LOCK_BARRIER] = "barrier", [LOCK_CUSTOM] = "custom",       [LOCK_RWSEM] = "rwsem",
};

const char *lock_kind_name(const struct named_lock *lock)
{
    return kind_names[lock->kind];
}

static bool implements_kernel_lock(const char *name)
{
    static const char *const prefixes[] = {
        "raw_spin_lock", "raw_read_lock", "raw_write_lock", "queued_",    "native_queued_", "pv_queued_",
        "mutex_lock",    "ww_mutex_",     "rt_mutex_",      "rwsem_",     "down",           "percpu_down",
        "percpu_rwsem",  "bpf_prog_",     "bpf_trace_run",  "bpf_trampo", "bpf_trace_cont", "traceiter_",
    };
    name += strspn(name, "_");
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

u32 lock_site_location(const struct analysis *analysis, u32 stack, bool no_inline)
{
    const struct profile *profile = analysis->profile;
    const struct stack *node = &profile->stacks.items[stack];
    if (profile->modules.items[profile->frames.items[node->frame].module].kind != MODULE_KERNEL)
        return stack_user_location(analysis, stack, no_inline);
    for (; node->parent; node = &profile->stacks.items[node->parent]) {
        u32 function = profile->locations.items[frame_location(profile, node->frame, true)].function;
        if (!implements_kernel_lock(function_name(profile, function)) &&
            !(profile->functions.items[function].flags & (FUNCTION_NAMELESS | FUNCTION_BRACKETED)))
            break;
    }
    return frame_location(profile, node->frame, true);
}

static struct group_key group_key_of(const struct analysis *analysis, const struct lock *lock)
{
    struct group_key key = {.kind = lock->kind < LOCK_KIND_COUNT ? (u16)lock->kind : LOCK_UNKNOWN};
    key.kernel = lock->flags & LOCK_KERNEL;
    if (lock->symbol) {
        key.symbol = lock->symbol;
        key.variable = lock->variable;
    } else {
        struct location site = analysis->profile->locations.items[lock_site_location(analysis, lock->stack, false)];
        key.function = site.function;
        key.line = site.line;
    }
    return key;
}

static void gather(struct naming *naming)
{
    const struct lock_tables *tables = &naming->analysis->profile->locks;
    AUTO(map_free) MAP(struct group_key, u32) groups = {0};
    AUTO(map_free) MAP(struct member_key, u64) turns = {0};
    for (u32 row = 1; row < tables->locks.count; row++) {
        const struct lock *lock = &tables->locks.items[row];
        struct group_key key = group_key_of(naming->analysis, lock);
        u32 *id = map_at(&groups, key);
        if (!*id)
            *id = (u32)vec_push(&naming->groups, {.key = key, .stack = lock->stack}) + 1;
        struct member_key member = {*id - 1, lock->offset};
        /* A pool that its only lock has left, or the row of a thread that lost the race to split one out. */
        bool empty = !lock->instances && !(lock->flags & (LOCK_UNCOUNTED | LOCK_KERNEL));
        if (lock->flags & LOCK_POOL || empty)
            member.place = POOLED;
        else if (!lock->symbol)
            member.place = ++*map_at(&turns, {member.group, lock->process});
        struct group *group = &naming->groups.items[member.group];
        group->flags |= lock->flags;
        naming->keys[row] = member;
        if (empty)
            continue;
        group->members += !map_find(&naming->members, member);
        (void)map_at(&naming->members, member);
    }
    vec_each (use, &tables->uses) {
        if (!use->lock)
            continue;
        struct group *group = &naming->groups.items[naming->keys[use->lock].group];
        group->wait += use->wait_ns;
        group->acquired += use->acquired;
        group->holds += use->holds;
        map_at(&naming->members, naming->keys[use->lock])->wait += use->wait_ns;
    }
}

/* A semaphore that threads do not post back carries news from one thread to another. */
static bool is_idle(const struct group *group)
{
    return group->key.kind == LOCK_CONDITION || group->key.kind == LOCK_BARRIER ||
           (group->key.kind == LOCK_SEMAPHORE && group->holds <= group->acquired / 2);
}

enum {
    NAME_RANKS = 3
};

/* Who gets a name that several want: a lock before its condition, a kernel mutex before the spinlock inside it. */
static int name_rank(const struct group *group)
{
    return is_idle(group) ? 2 : group->key.kind == LOCK_SPINLOCK;
}

char *lock_name_from_function(const struct profile *profile, u32 function)
{
    struct bytes name = qualified_name(function ? function_name(profile, function) : "[other]");
    return text_format("%.*s", (int)name.size, name.data);
}

/* The kind of the lock that has this name, plus one; or 0. */
static u32 *taker_of(struct naming *naming, const char *name)
{
    return map_at(&naming->kind_by_name, strings_add(&naming->names->strings, name));
}

static u32 add_item(struct naming *naming, const struct group *group, const char *wanted)
{
    struct lock_names *names = naming->names;
    AUTO(free) char *name = text_copy(wanted);
    if (*taker_of(naming, name)) {
        free(name);
        name = text_format("%s~%zu", wanted, names->locks.count);
    }
    *taker_of(naming, name) = group->key.kind + 1;
    struct named_lock lock = {
        .name = strings_text(&names->strings, strings_add(&names->strings, name)),
        .kind = group->key.kind,
        .flags = group->flags,
        .waits_only = group->key.kernel && !group->acquired,
        .group = group->item ? group->item : (u32)names->locks.count,
        .idle = is_idle(group),
    };
    return (u32)vec_push(&names->locks, lock);
}

static void name_group(struct naming *naming, struct group *group)
{
    const struct profile *profile = naming->analysis->profile;
    u32 function = lock_site_function(naming->analysis, group->stack, false);
    AUTO(free) char *first_taker = lock_name_from_function(profile, function);
    const char *base = group->key.symbol ? profile_text(profile, group->key.symbol) : first_taker;
    u32 taker = *taker_of(naming, base);
    AUTO(free)
    char *name = !taker                          ? text_copy(base)
                 : taker != group->key.kind + 1U ? text_format("%s/%s", base, kind_names[group->key.kind])
                 : group->key.symbol             ? text_format("%s@%s", base, first_taker)
                 : group->key.line               ? text_format("%s:%u", base, group->key.line)
                                                 : text_copy(base);
    group->item = add_item(naming, group, name);
}

static u32 item_of(struct naming *naming, struct member_key key)
{
    const struct group *group = &naming->groups.items[key.group];
    struct member *member = map_at(&naming->members, key);
    if (key.place == POOLED || group->members == 1 || is_idle(group) || member->wait <= group->wait / SPLIT_RATIO)
        return group->item;
    if (!member->item) {
        const char *base = naming->names->locks.items[group->item].name;
        AUTO(free) char *name = text_format(group->key.symbol ? "%s+0x%" PRIx64 : "%s#%" PRIu64, base, key.place);
        member->item = add_item(naming, group, name);
        naming->names->locks.items[member->item].flags &= ~(u32)(LOCK_UNCOUNTED | LOCK_POOL);
    }
    return member->item;
}

struct lock_names *lock_names_new(const struct analysis *analysis)
{
    const struct lock_tables *tables = &analysis->profile->locks;
    struct lock_names *names = NEW(struct lock_names);
    names->by_row = NEW_ARRAY(u32, tables->locks.count);
    vec_push(&names->locks, {.name = ""});
    AUTO(free) struct member_key *keys = NEW_ARRAY(struct member_key, tables->locks.count);
    struct naming naming = {.analysis = analysis, .names = names, .keys = keys};
    gather(&naming);

    for (int rank = 0; rank < NAME_RANKS; rank++)
        vec_each (group, &naming.groups)
            if (name_rank(group) == rank)
                name_group(&naming, group);
    for (u32 row = 1; row < tables->locks.count; row++) {
        names->by_row[row] = item_of(&naming, keys[row]);
        names->locks.items[names->by_row[row]].instances += tables->locks.items[row].instances;
    }
    vec_free(&naming.groups);
    map_free(&naming.members);
    map_free(&naming.kind_by_name);
    return names;
}

void lock_names_free(struct lock_names *names)
{
    vec_free(&names->locks);
    free(names->by_row);
    strings_free(&names->strings);
    free(names);
}

struct error *lock_names_match(const struct lock_names *names, const char *name, bool **result)
{
    AUTO(free) bool *matches = NEW_ARRAY(bool, names->locks.count);
    AUTO(vec_free) text_vec all = {0};
    bool found = !name;
    for (u32 item = 1; item < names->locks.count; item++) {
        const struct named_lock *lock = &names->locks.items[item];
        matches[item] = !name || strcmp(lock->name, name) == 0 || matches[lock->group];
        found |= matches[item];
        vec_push(&all, lock->name);
    }
    if (found) {
        *result = TAKE(matches);
        return NULL;
    }
    if (!all.count)
        return error_new("this recording has no traced locks; record with --locks or --kernel-locks");
    AUTO(free) char *suggestion = text_suggest(name, all.items, all.count);
    return error_advise(error_new("this recording has no lock named '%s'", name), "%s",
                        suggestion ? suggestion : "'spent locks' lists them");
}
