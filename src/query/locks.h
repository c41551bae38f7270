/* Who waited for which lock, and who held it meanwhile. */
#pragma once

#include "query/selection.h"
#include "query/table.h"

/* A lock as people see it: one variable, the heap locks that one function took first, or one contended instance. */
struct named_lock {
    const char *name; /* No two are the same. */
    u64 instances;
    u32 kind, flags; /* `flags` are those that any of its rows has. */
    u32 group;       /* For an instance such as "Log::append#2", the lock that it was split from; else itself. */
    bool idle;       /* A wait for it is a wait for work or for news, not contention. */
    bool waits_only; /* Its acquisitions, holds and blame could not be seen. */
};

struct lock_names {
    VEC(struct named_lock) locks; /* Item 0 means none. */
    u32 *by_row;                  /* The item for each row of `profile->locks.locks`. */
    struct strings strings;
};

struct lock_names *lock_names_new(const struct analysis *analysis);
void lock_names_free(struct lock_names *names);
DEFINE_CLEANUP(struct lock_names, lock_names_free)

/*
 * An array by item, for the caller to free, of whether `name` means that lock. A group's name means its instances too,
 * and NULL means every lock.
 */
MUST_USE struct error *lock_names_match(const struct lock_names *names, const char *name, bool **matches);

/* As the column `kind` has it. */
const char *lock_kind_name(const struct named_lock *lock);

enum locks_by {
    LOCKS_BY_LOCK,
    LOCKS_BY_SITE,   /* Sets `table.functions`. */
    LOCKS_BY_HOLDER, /* What holders did meanwhile: lock, holder, state, function, syscall, held_s. */
};

/*
 * Keeps the locks that `filter.lock` names. A recording made without --locks gives what its futex waits can tell, or
 * no rows and a note.
 */
MUST_USE struct error *query_locks(const struct selection *selection, enum locks_by by, struct table **table);

/* A wait or a hold, for the timeline. */
struct lock_span {
    u64 start, duration;
    u32 lock; /* An item of `struct lock_names`. */
    u32 thread, function;
    u32 phase;                          /* enum lock_phase */
    u32 holder_thread, holder_function; /* For a wait: who held the lock when it began. Either may be 0. */
};

typedef VEC(struct lock_span) lock_span_vec;

/* Appends every recorded wait and hold, in order of start. Brief ones are only a sample. */
void query_lock_spans(const struct analysis *analysis, const struct lock_names *names, lock_span_vec *spans);

/* Finds the lock that a thread was waiting for. */
struct lock_waits;

struct lock_waits *lock_waits_new(const struct analysis *analysis);
void lock_waits_free(struct lock_waits *waits);
DEFINE_CLEANUP(struct lock_waits, lock_waits_free)

/* It lasts as long as `waits`. NULL if no recorded wait of the thread covers that time. */
const struct named_lock *lock_waits_find(const struct lock_waits *waits, u32 thread, u64 time);

/* The location that a call site goes by: the user's, or for a kernel lock the kernel's. */
u32 lock_site_location(const struct analysis *analysis, u32 stack, bool no_inline);

static inline u32 lock_site_function(const struct analysis *analysis, u32 stack, bool no_inline)
{
    return analysis->profile->locations.items[lock_site_location(analysis, stack, no_inline)].function;
}

/* The name of the locks that this function took first, for the caller to free. */
char *lock_name_from_function(const struct profile *profile, u32 function);
