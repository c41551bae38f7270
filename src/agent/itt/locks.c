/*
 * The same calls also announce barriers, and their "fast" forms any spin-wait at all. Neither is ever held, so only
 * what is or may be a lock is passed on.
 */
#include "agent/itt/locks.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "agent/shared.h"

enum {
    ATTRIBUTE_BARRIER = 1,
    GROUP_FAST = 1 << 5,
    OBJECT_LIMIT = 1 << 16,
    SEARCH_LIMIT = 64,
};

enum object_kind {
    OBJECT_UNDECLARED,
    OBJECT_LOCK,
    OBJECT_ORDINARY_LOCK, /* The ordinary calls are in use, so any fast ones only repeat them. */
    OBJECT_BARRIER,
};

static struct object {
    void *address;
    enum object_kind kind;
} objects[OBJECT_LIMIT];

/* See agent/locks/custom.h. */
static struct {
    void (*named)(void *lock, const char *name);
    void (*destroyed)(void *), (*waiting)(void *), (*cancelled)(void *), (*acquired)(void *), (*released)(void *);
} hooks;

/* NULL if it is not there, or there is no room for it. */
static struct object *find_object(void *address, bool add)
{
    u64 first = (u64)address * 0x9e3779b97f4a7c15 >> 40;
    for (u64 step = 0; step < SEARCH_LIMIT; step++) {
        struct object *object = &objects[(first + step) % OBJECT_LIMIT];
        if (!SHARED_READ(object->address) && (!add || SHARED_REPLACE(object->address, NULL, address)))
            return add ? object : NULL;
        if (SHARED_READ(object->address) == address)
            return object;
    }
    return NULL;
}

static enum object_kind kind_of(void *address)
{
    const struct object *object = find_object(address, false);
    return object ? SHARED_READ(object->kind) : OBJECT_UNDECLARED;
}

static void sync_create(void *address, const char *type, const char *name, int attribute)
{
    struct object *object = find_object(address, true);
    if (object)
        SHARED_WRITE(object->kind, attribute == ATTRIBUTE_BARRIER ? OBJECT_BARRIER : OBJECT_LOCK);
    if (attribute == ATTRIBUTE_BARRIER)
        return;
    /* OpenMP runtimes give a source position, ";FILE;FUNCTION;LINE;COLUMN;;", for a name. */
    char text[256];
    bool named = name && *name;
    if (named && *name == ';' && type && snprintf(text, sizeof text, "%s %s", type, name) > 0)
        hooks.named(address, text);
    else if (named || type)
        hooks.named(address, named ? name : type);
}

static void sync_rename(void *address, const char *name)
{
    if (name && kind_of(address) != OBJECT_BARRIER)
        hooks.named(address, name);
}

static void sync_destroy(void *address)
{
    struct object *object = find_object(address, false);
    if (object)
        SHARED_WRITE(object->kind, OBJECT_UNDECLARED);
    hooks.destroyed(address);
}

static bool takes_ordinary_calls(void *address)
{
    struct object *object = find_object(address, false);
    if (object && SHARED_READ(object->kind) == OBJECT_LOCK)
        SHARED_WRITE(object->kind, OBJECT_ORDINARY_LOCK);
    return !object || SHARED_READ(object->kind) != OBJECT_BARRIER;
}

/* Each ends in a tail call, so that the hook sees the program as its caller. */
#define FORWARD(name, hook)                  \
    static void sync_##name(void *address)   \
    {                                        \
        if (takes_ordinary_calls(address))   \
            hooks.hook(address);             \
    }                                        \
    static void fsync_##name(void *address)  \
    {                                        \
        if (kind_of(address) == OBJECT_LOCK) \
            hooks.hook(address);             \
    }
FORWARD(prepare, waiting)
FORWARD(cancel, cancelled)
FORWARD(acquired, acquired)
FORWARD(releasing, released)

static bool find_hooks(void)
{
    if (hooks.released)
        return true;
#define FIND(hook) (hooks.hook = dlsym(RTLD_DEFAULT, "spent_lock_" #hook))
    if (FIND(named) && FIND(destroyed) && FIND(waiting) && FIND(cancelled) && FIND(acquired) && FIND(released))
        return true;
    dlerror(); /* The program's next call of it must not hear of this. */
    return false;
}

void *itt_lock_function(const char *name, int group)
{
    /* A fast form has the same name as the ordinary one, in a group of its own. */
    static const struct {
        const char *name;
        void *ordinary, *fast;
    } functions[] = {
        {"sync_create", sync_create, NULL},
        {"sync_set_name", sync_create, NULL},
        {"sync_rename", sync_rename, NULL},
        {"sync_destroy", sync_destroy, NULL},
        {"sync_prepare", sync_prepare, fsync_prepare},
        {"sync_cancel", sync_cancel, fsync_cancel},
        {"sync_acquired", sync_acquired, fsync_acquired},
        {"sync_releasing", sync_releasing, fsync_releasing},
    };
    /* The older forms mean the same. */
    name += strncmp(name, "notify_", strlen("notify_")) == 0 ? strlen("notify_") : 0;
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (strcmp(name, functions[i].name) == 0 && find_hooks())
            return group == GROUP_FAST ? functions[i].fast : functions[i].ordinary;
    return NULL;
}
