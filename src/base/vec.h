/* The growable array. All zeros is an empty one. Growing moves the items. The macros may evaluate `vec` twice. */
#pragma once

#include <string.h>

#include "base/memory.h"

#define VEC(type)               \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

/* The layout of every VEC, for code that does not know the item's type. */
struct __attribute__((may_alias)) any_vec {
    void *items;
    size_t count, capacity;
};

typedef VEC(u8) u8_vec;
typedef VEC(u32) u32_vec;
typedef VEC(u64) u64_vec;
typedef VEC(const char *) text_vec;

void any_vec_grow(struct any_vec *vec, size_t capacity, size_t item_size);

/* Adds `count` items that are not yet initialised, and returns the first. */
static inline void *any_vec_extend(struct any_vec *vec, size_t count, size_t item_size)
{
    if (!vec->items || count > vec->capacity - vec->count)
        any_vec_grow(vec, vec->count + count, item_size);
    vec->count += count;
    return (u8 *)vec->items + (vec->count - count) * item_size;
}

/* Sets the count. New items are zero. */
void any_vec_resize(struct any_vec *vec, size_t count, size_t item_size);

#define VEC_ITEM(vec) __typeof__(*(vec)->items)
#define vec_extend(vec, n) ((VEC_ITEM(vec) *)any_vec_extend((struct any_vec *)(vec), n, sizeof(VEC_ITEM(vec))))
#define vec_resize(vec, n) any_vec_resize((struct any_vec *)(vec), n, sizeof(VEC_ITEM(vec)))
#define vec_last(vec) (&(vec)->items[(vec)->count - 1])
#define vec_free(vec) cleanup_vec_free(vec)

/* Appends a value or a braced initialiser, and returns its index: vec_push(&points, {.x = 1, .y = 2}). */
#define vec_push(vec, ...)                   \
    ({                                       \
        VEC_ITEM(vec) pushed_ = __VA_ARGS__; \
        *vec_extend(vec, 1) = pushed_;       \
        (vec)->count - 1;                    \
    })

#define vec_append(vec, source, n)                                                         \
    do {                                                                                   \
        size_t appended_ = (n);                                                            \
        if (appended_)                                                                     \
            memcpy(vec_extend(vec, appended_), source, appended_ * sizeof(VEC_ITEM(vec))); \
    } while (0)

#define vec_sort(vec, compare)                                                 \
    do {                                                                       \
        if ((vec)->count > 1)                                                  \
            qsort((vec)->items, (vec)->count, sizeof(VEC_ITEM(vec)), compare); \
    } while (0)

/* Visits a pointer to each item. The loop must not grow the vector. */
#define vec_each(item, vec) for (VEC_ITEM(vec) *item = (vec)->items; item && item < (vec)->items + (vec)->count; item++)

/*
 * The index of the first item for which `before`, an expression in the pointer `item`, is false. Items for which it
 * is true must all come first.
 */
#define vec_partition(vec, item, before)                        \
    ({                                                          \
        size_t low_ = 0, high_ = (vec)->count;                  \
        while (low_ < high_) {                                  \
            size_t middle_ = low_ + (high_ - low_) / 2;         \
            const VEC_ITEM(vec) *item = &(vec)->items[middle_]; \
            if (before)                                         \
                low_ = middle_ + 1;                             \
            else                                                \
                high_ = middle_;                                \
        }                                                       \
        low_;                                                   \
    })

/* For AUTO(vec_free) on a VEC held by value. */
static inline void cleanup_vec_free(void *any)
{
    struct any_vec *vec = any;
    free(vec->items);
    *vec = (struct any_vec){0};
}
