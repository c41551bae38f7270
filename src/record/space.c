#include "record/space.h"

/* Instruments ask about the recent past only, so a program that maps code all day does not grow without end. */
enum {
    MAX_RETIRED = 1024
};

typedef VEC(struct mapping) mapping_vec;

struct space {
    mapping_vec current; /* In order of address. */
    mapping_vec retired; /* In order of `until`. */
    u32 owners;
};

struct space *space_share(struct space *space)
{
    if (space)
        space->owners++;
    return space;
}

void space_release(struct space *space)
{
    if (!space || --space->owners)
        return;
    vec_free(&space->current);
    vec_free(&space->retired);
    free(space);
}

static struct space *own(struct space **shared)
{
    if (*shared && (*shared)->owners == 1)
        return *shared;
    struct space *copy = NEW(struct space);
    copy->owners = 1;
    if (*shared) {
        vec_append(&copy->current, (*shared)->current.items, (*shared)->current.count);
        vec_append(&copy->retired, (*shared)->retired.items, (*shared)->retired.count);
    }
    space_release(*shared);
    return *shared = copy;
}

static size_t first_ending_after(const struct space *space, u64 address)
{
    return vec_partition(&space->current, mapping, mapping->region.end <= address);
}

static struct mapping *find_current(struct space *space, u64 address)
{
    size_t at = space ? first_ending_after(space, address) : 0;
    return space && at < space->current.count && space->current.items[at].region.start <= address
               ? &space->current.items[at]
               : NULL;
}

static void splice(mapping_vec *mappings, size_t first, size_t removed, const struct mapping *added, size_t count)
{
    size_t following = mappings->count - first - removed;
    if (count > removed)
        vec_extend(mappings, count - removed);
    memmove(mappings->items + first + count, mappings->items + first + removed, following * sizeof *added);
    if (count)
        memcpy(mappings->items + first, added, count * sizeof *added);
    mappings->count = first + count + following;
}

static void retire(struct space *space, struct mapping mapping, u64 time)
{
    if (space->retired.count == MAX_RETIRED)
        splice(&space->retired, 0, MAX_RETIRED / 2, NULL, 0);
    mapping.until = time;
    vec_push(&space->retired, mapping);
}

bool space_map(struct space **shared, struct mapping mapping)
{
    const struct code_region *region = &mapping.region;
    const struct mapping *same = find_current(*shared, region->start);
    if (same && same->binary == mapping.binary && same->region.bias == region->bias && same->region.end >= region->end)
        return false;

    struct space *space = own(shared);
    size_t first = first_ending_after(space, region->start), end = first;
    for (; end < space->current.count && space->current.items[end].region.start < region->end; end++)
        retire(space, space->current.items[end], mapping.since);
    struct mapping pieces[3];
    size_t count = 0;
    if (first < end && space->current.items[first].region.start < region->start) {
        pieces[count] = space->current.items[first];
        pieces[count++].region.end = region->start;
    }
    pieces[count++] = mapping;
    if (first < end && space->current.items[end - 1].region.end > region->end) {
        pieces[count] = space->current.items[end - 1];
        pieces[count++].region.start = region->end;
    }
    splice(&space->current, first, end - first, pieces, count);
    return true;
}

static bool was_current(const struct mapping *mapping, u64 time)
{
    return mapping->since <= time && time < mapping->until;
}

struct mapping *space_find(struct space *space, u64 time, u64 address)
{
    struct mapping *found = find_current(space, address);
    if (found && found->since > time)
        vec_each (old, &space->retired)
            if (was_current(old, time) && old->region.start <= address && address < old->region.end)
                return old;
    return found;
}

static bool file_covers(const struct mapping *mapping, u64 address)
{
    const struct code_region *code = &mapping->region;
    return mapping->binary &&
           ((code->start <= address && address < code->end) || binary_covers(mapping->binary, address - code->bias));
}

struct mapping *space_find_data(struct space *space, u64 time, u64 address)
{
    if (!space)
        return NULL;
    vec_each (old, &space->retired)
        if (was_current(old, time) && file_covers(old, address))
            return old;
    /* A file is mapped in one piece, so only the code on either side can be its. */
    size_t after = first_ending_after(space, address);
    for (size_t at = after ? after - 1 : 0; at <= after && at < space->current.count; at++)
        if (file_covers(&space->current.items[at], address))
            return &space->current.items[at];
    return NULL;
}
