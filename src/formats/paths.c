#include "formats/paths.h"

#include "formats/export.h"
#include "query/stacks.h"

struct paths *paths_new(const struct selection *selection, enum path_labels labels)
{
    struct paths *paths = NEW(struct paths);
    *paths = (struct paths){.selection = selection, .labels = labels};
    vec_resize(&paths->nodes, 1);
    return paths;
}

void paths_free(struct paths *paths)
{
    vec_free(&paths->nodes);
    map_free(&paths->by_label);
    map_free(&paths->by_stack);
    vec_free(&paths->unplaced);
    vec_free(&paths->locations);
    free(paths);
}

static void link_to_parent(struct paths *paths, u32 node)
{
    struct path_node *parent = &paths->nodes.items[paths->nodes.items[node].parent];
    paths->nodes.items[node].next_sibling = parent->first_child;
    parent->first_child = node;
}

static u32 child_of(struct paths *paths, u32 parent, u32 label)
{
    u32 *child = map_at(&paths->by_label, {parent, label});
    if (!*child) {
        u32 depth = paths->nodes.items[parent].depth + 1;
        *child = (u32)vec_push(&paths->nodes, {.label = label, .parent = parent, .depth = depth});
        link_to_parent(paths, *child);
    }
    return *child;
}

static u32 add_frame(struct paths *paths, u32 node, u32 frame)
{
    const struct profile *profile = paths->selection->profile;
    frame_each_location (location, profile, frame, paths->selection->filter.no_inline)
        vec_push(&paths->locations, location);
    while (paths->locations.count) {
        u32 location = paths->locations.items[--paths->locations.count];
        u32 name = profile->functions.items[profile->locations.items[location].function].name;
        node = child_of(paths, node, paths->labels == LABEL_NAME ? name : location);
    }
    return node;
}

u32 paths_add(struct paths *paths, u32 top, u32 stack)
{
    const struct stack *stacks = paths->selection->profile->stacks.items;
    const u32 *known = NULL;
    for (; stack && !(known = map_find(&paths->by_stack, {top, stack})); stack = stacks[stack].parent)
        vec_push(&paths->unplaced, stack);
    u32 node = known ? *known : top;
    while (paths->unplaced.count) {
        stack = paths->unplaced.items[--paths->unplaced.count];
        node = add_frame(paths, node, stacks[stack].frame);
        *map_at(&paths->by_stack, {top, stack}) = node;
    }
    return node;
}

void paths_add_up(struct paths *paths)
{
    vec_each (node, &paths->nodes)
        node->total = node->self;
    for (struct path_node *node = vec_last(&paths->nodes); node > paths->nodes.items; node--)
        paths->nodes.items[node->parent].total += node->total;
}

u32 paths_next(const struct paths *paths, u32 node)
{
    const struct path_node *nodes = paths->nodes.items;
    if (nodes[node].first_child)
        return nodes[node].first_child;
    while (node && !nodes[node].next_sibling)
        node = nodes[node].parent;
    return nodes[node].next_sibling;
}

static void add_thread(void *context, u32 thread, const u32_vec *stacks, const struct amount *amounts)
{
    struct paths *paths = context;
    u32 top = child_of(paths, 0, thread_process(paths->selection->profile, thread)->name);
    vec_each (stack, stacks) {
        u32 leaf = paths_add(paths, top, *stack);
        paths->nodes.items[leaf].self += amounts[*stack].weight;
    }
}

static int by_name_from_last(const void *a, const void *b, void *context)
{
    const struct paths *paths = context;
    const struct profile *profile = paths->selection->profile;
    return strcmp(profile_text(profile, paths->nodes.items[*(const u32 *)b].label),
                  profile_text(profile, paths->nodes.items[*(const u32 *)a].label));
}

static void sort_children(struct paths *paths)
{
    AUTO(vec_free) u32_vec children = {0};
    vec_each (node, &paths->nodes) {
        children.count = 0;
        for (u32 child = node->first_child; child; child = paths->nodes.items[child].next_sibling)
            vec_push(&children, child);
        if (children.count < 2)
            continue;
        qsort_r(children.items, children.count, sizeof(u32), by_name_from_last, paths);
        node->first_child = 0;
        vec_each (child, &children)
            link_to_parent(paths, *child);
    }
}

struct paths *paths_of_flames(const struct selection *selection, u32 event)
{
    struct paths *paths = paths_new(selection, LABEL_NAME);
    export_each_thread_sum(selection, event, add_thread, paths);
    paths_add_up(paths);
    sort_children(paths);
    return paths;
}
