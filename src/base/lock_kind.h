/* The terms that the locks agent and the profile share. Recordings store these numbers. */
#pragma once

enum lock_kind {
    LOCK_UNKNOWN,
    LOCK_MUTEX,
    LOCK_SPINLOCK,
    LOCK_RWLOCK,
    LOCK_CONDITION,
    LOCK_SEMAPHORE,
    LOCK_BARRIER,
    LOCK_CUSTOM, /* The program's own, declared through ITT. */
    LOCK_RWSEM,
    LOCK_KIND_COUNT,
};

enum lock_phase {
    LOCK_WAITING,
    LOCK_HOLDING,
};
