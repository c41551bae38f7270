#include "base/strings.h"

#include <xxhash.h>

enum {
    BLOCK_SIZE = 64 << 10
};

static const u8 *store(struct strings *pool, const void *data, size_t size)
{
    if (size >= pool->room_size) {
        pool->room_size = max_u64(size + 1, BLOCK_SIZE);
        pool->room = reallocate(NULL, pool->room_size, 1);
        vec_push(&pool->blocks, pool->room);
    }
    u8 *copy = memcpy(pool->room, data, size);
    copy[size] = '\0';
    pool->room += size + 1;
    pool->room_size -= size + 1;
    return copy;
}

u32 strings_add_bytes(struct strings *pool, const void *data, size_t size)
{
    if (!size)
        return 0;
    /* Should two strings share a hash, the second takes the next key. */
    for (u64 key = XXH3_64bits(data, size);; key++) {
        u32 *id = map_at(&pool->by_hash, key);
        if (!*id)
            return *id = (u32)vec_push(&pool->entries, {store(pool, data, size), size}) + 1;
        struct bytes held = strings_bytes(pool, *id);
        if (held.size == size && memcmp(held.data, data, size) == 0)
            return *id;
    }
}

void strings_free(struct strings *pool)
{
    vec_each (block, &pool->blocks)
        free(*block);
    vec_free(&pool->blocks);
    vec_free(&pool->entries);
    map_free(&pool->by_hash);
    *pool = (struct strings){0};
}
