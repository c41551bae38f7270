#include "base/map.h"

void any_map_grow(struct any_map *map, size_t key_size, size_t slot_size)
{
    struct any_map old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 8;
    map->slots = reallocate(NULL, map->capacity, slot_size);
    map->tags = allocate(map->capacity, 1);
    for (size_t from = 0; from < old.capacity; from++) {
        if (!old.tags[from])
            continue;
        const u8 *slot = old.slots + from * slot_size;
        size_t to = map_hash(slot, key_size) & (map->capacity - 1);
        while (map->tags[to])
            to = (to + 1) & (map->capacity - 1);
        map->tags[to] = old.tags[from];
        memcpy(map->slots + to * slot_size, slot, slot_size);
    }
    map_free(&old);
}

bool any_map_remove(struct any_map *map, const void *key, size_t key_size, size_t slot_size)
{
    const u8 *slot = any_map_slot(map, key, key_size, slot_size, false);
    if (!slot)
        return false;
    /* Later members of the probe run move back into the hole, so that no tombstone is needed. */
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(slot - map->slots) / slot_size;
    for (size_t at = (hole + 1) & mask; map->tags[at]; at = (at + 1) & mask) {
        size_t home = map_hash(map->slots + at * slot_size, key_size) & mask;
        if (((at - home) & mask) < ((at - hole) & mask))
            continue;
        memcpy(map->slots + hole * slot_size, map->slots + at * slot_size, slot_size);
        map->tags[hole] = map->tags[at];
        hole = at;
    }
    map->tags[hole] = 0;
    map->count--;
    return true;
}
