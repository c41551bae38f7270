/* Allocation that cannot fail, and locals that release themselves. Running out of memory aborts. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/types.h"

/* Zeroed room for `count` items. Never NULL, even for none. */
__attribute__((malloc, returns_nonnull)) void *allocate(size_t count, size_t size);
__attribute__((returns_nonnull)) void *reallocate(void *old, size_t count, size_t size);
__attribute__((malloc, returns_nonnull)) char *text_copy(const char *text);
__attribute__((malloc, returns_nonnull)) PRINTF_LIKE(1, 2) char *text_format(const char *format, ...);

#define NEW(type) ((type *)allocate(1, sizeof(type)))
#define NEW_ARRAY(type, count) ((type *)allocate(count, sizeof(type)))

/* `AUTO(free) char *name = ...` calls cleanup_free(&name) when the variable goes out of scope. */
#define AUTO(destructor) __attribute__((cleanup(cleanup_##destructor)))

/* Lets AUTO(destructor) release a `type` pointer that may be NULL. */
#define DEFINE_CLEANUP(type, destructor)                \
    static inline void cleanup_##destructor(type **ptr) \
    {                                                   \
        if (*ptr)                                       \
            (void)destructor(*ptr);                     \
    }

/* Moves a pointer out of an AUTO variable. */
#define TAKE(pointer)                   \
    ({                                  \
        __auto_type taken_ = (pointer); \
        (pointer) = NULL;               \
        taken_;                         \
    })

static inline void cleanup_free(void *pointer)
{
    free(*(void **)pointer);
}

static inline void cleanup_close(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

DEFINE_CLEANUP(FILE, fclose)
