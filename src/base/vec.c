#include "base/vec.h"

void any_vec_grow(struct any_vec *vec, size_t capacity, size_t item_size)
{
    vec->capacity = max_u64(capacity, max_u64(vec->capacity * 2, 4));
    vec->items = reallocate(vec->items, vec->capacity, item_size);
}

void any_vec_resize(struct any_vec *vec, size_t count, size_t item_size)
{
    size_t added = excess(count, vec->count);
    if (added)
        memset(any_vec_extend(vec, added, item_size), 0, added * item_size);
    vec->count = count;
}
