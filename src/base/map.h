/*
 * The hash map: open addressing, linear probing. All zeros is an empty one. Keys are compared as bytes, so a struct
 * key must have no padding. A pointer to a value lasts until the next insertion or removal.
 */
#pragma once

#include <string.h>

#include "base/memory.h"

#define MAP(key_type, value_type) \
    struct {                      \
        struct {                  \
            key_type key;         \
            value_type value;     \
        } * slots;                \
        u8 *tags;                 \
        size_t count, capacity;   \
    }

/* The layout of every MAP. A tag is 0 for a free slot, and otherwise holds seven bits of the key's hash. */
struct __attribute__((may_alias)) any_map {
    u8 *slots;
    u8 *tags;
    size_t count, capacity;
};

void any_map_grow(struct any_map *map, size_t key_size, size_t slot_size);
bool any_map_remove(struct any_map *map, const void *key, size_t key_size, size_t slot_size);

static inline u64 map_hash(const void *key, size_t size)
{
    u64 hash = 0x243f6a8885a308d3;
    for (size_t at = 0; at < size; at += sizeof(u64)) {
        u64 word = 0;
        memcpy(&word, (const u8 *)key + at, min_u64(size - at, sizeof word));
        u128 product = (u128)(hash ^ word) * 0x9e3779b97f4a7c15;
        hash = (u64)product ^ (u64)(product >> 64);
    }
    return hash;
}

/* Inlined so that each use is compiled for its own key size. */
static inline __attribute__((always_inline)) void *any_map_slot(struct any_map *map, const void *key, size_t key_size,
                                                                size_t slot_size, bool insert)
{
    if (insert && map->count >= map->capacity / 4 * 3)
        any_map_grow(map, key_size, slot_size);
    if (!map->capacity)
        return NULL;
    u64 hash = map_hash(key, key_size);
    u8 tag = (u8)(hash >> 57 | 0x80);
    size_t at = hash & (map->capacity - 1);
    for (; map->tags[at]; at = (at + 1) & (map->capacity - 1))
        if (map->tags[at] == tag && memcmp(map->slots + at * slot_size, key, key_size) == 0)
            return map->slots + at * slot_size;
    if (!insert)
        return NULL;
    map->tags[at] = tag;
    map->count++;
    return memcpy(memset(map->slots + at * slot_size, 0, slot_size), key, key_size);
}

#define MAP_KEY(map) __typeof__((map)->slots->key)
#define MAP_SLOT(map, insert, ...)                                                                                \
    ({                                                                                                            \
        MAP_KEY(map) key_ = __VA_ARGS__;                                                                          \
        (__typeof__((map)->slots))any_map_slot((struct any_map *)(map), &key_, sizeof key_, sizeof *(map)->slots, \
                                               insert);                                                           \
    })

/* A pointer to the key's value, or NULL. The key is a value or a braced initialiser. */
#define map_find(map, ...)                                     \
    ({                                                         \
        __auto_type slot_ = MAP_SLOT(map, false, __VA_ARGS__); \
        slot_ ? &slot_->value : NULL;                          \
    })

/* A pointer to the key's value, which is zero if the key is new. */
#define map_at(map, ...) (&MAP_SLOT(map, true, __VA_ARGS__)->value)

/* Returns whether the key was there. */
#define map_remove(map, ...)                                                               \
    ({                                                                                     \
        MAP_KEY(map) key_ = __VA_ARGS__;                                                   \
        any_map_remove((struct any_map *)(map), &key_, sizeof key_, sizeof *(map)->slots); \
    })

/* Visits a pointer to each slot, with its `key` and `value`, in no order. The loop must not insert or remove. */
#define map_each(slot, map)                                                                      \
    for (__auto_type slot = (map)->slots; slot && slot < (map)->slots + (map)->capacity; slot++) \
        if (!(map)->tags[slot - (map)->slots]) {                                                 \
        } else

#define map_free(map) cleanup_map_free(map)

/* For AUTO(map_free) on a MAP held by value. */
static inline void cleanup_map_free(void *any)
{
    struct any_map *map = any;
    free(map->slots);
    free(map->tags);
    *map = (struct any_map){0};
}
