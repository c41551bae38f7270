#include "query/flame.h"

/* How much finer each look for a small root is than the last. */
#define REFINEMENT 1024

struct keyed_tree {
    const struct selection *selection;
    struct amount *by_stack;
    struct tree_options options;
    struct call_tree *tree;
    u64 *keys; /* By node. */
};

static struct keyed_tree keyed_tree_of(const struct selection *selection, struct tree_options options)
{
    return (struct keyed_tree){
        .selection = selection, .by_stack = selection_by_stack(selection, 0), .options = options};
}

static void cleanup_keyed_tree_release(struct keyed_tree *keyed)
{
    cleanup_call_tree_free(&keyed->tree);
    free(keyed->by_stack);
    free(keyed->keys);
}

/* The module's name is left out: a rebuilt program often has another. */
static u64 path_key(const struct profile *profile, u64 parent, u32 function)
{
    struct bytes name = strings_bytes(&profile->strings, profile->functions.items[function].name);
    u64 parts[] = {parent, map_hash(name.data, name.size)};
    return map_hash(parts, sizeof parts) | 1;
}

static void keyed_tree_build(struct keyed_tree *keyed, double least_share)
{
    cleanup_call_tree_free(&keyed->tree);
    free(keyed->keys);
    keyed->options.least_share = least_share;
    keyed->tree = call_tree_of_stacks(keyed->selection, keyed->by_stack, keyed->options);
    keyed->keys = NEW_ARRAY(u64, keyed->tree->nodes.count);

    /* Siblings can share a name, as static functions do. The lighter ones get the next free key. */
    AUTO(map_free) MAP(u64, bool) taken = {0};
    const struct call_node *nodes = keyed->tree->nodes.items;
    for (u32 node = call_tree_next(keyed->tree, 0); node; node = call_tree_next(keyed->tree, node)) {
        u64 key = path_key(keyed->selection->profile, keyed->keys[nodes[node].parent], nodes[node].function);
        while (map_find(&taken, key))
            key += 2;
        *map_at(&taken, key) = true;
        keyed->keys[node] = key;
    }
}

static u32 find_key(const struct keyed_tree *keyed, u64 key)
{
    for (u32 node = 1; node < keyed->tree->nodes.count; node++)
        if (keyed->keys[node] == key)
            return node;
    return 0;
}

/* Builds a tree that is fine enough under the root, and returns the root. */
static u32 open_root(struct keyed_tree *keyed, struct flame_options options)
{
    double finest = 1.0 / options.resolution;
    keyed_tree_build(keyed, finest);
    if (!options.root)
        return 0;

    double whole = (double)keyed->tree->nodes.items[0].total;
    for (int looks = 0; looks < 2 && !find_key(keyed, options.root); looks++)
        keyed_tree_build(keyed, keyed->options.least_share / REFINEMENT);
    u32 root = find_key(keyed, options.root);
    double needed = root ? finest * (double)keyed->tree->nodes.items[root].total / whole : finest;
    if (needed < keyed->options.least_share)
        keyed_tree_build(keyed, needed);
    return find_key(keyed, options.root);
}

static struct flame_node flame_node_of(const struct keyed_tree *keyed, u32 index)
{
    const struct call_node *node = &keyed->tree->nodes.items[index];
    return (struct flame_node){.key = keyed->keys[index],
                               .self = node->self,
                               .total = node->total,
                               .function = node->function,
                               .depth = index ? node->depth + 1 : 0};
}

/* A path that is far smaller on the other side than anything drawn here reads as absent. */
static void add_other_side(struct flame *flame, const struct selection *other, struct tree_options options,
                           double least_share)
{
    AUTO(keyed_tree_release) struct keyed_tree keyed = keyed_tree_of(other, options);
    keyed_tree_build(&keyed, least_share / REFINEMENT);
    AUTO(map_free) MAP(u64, u32) by_key = {0};
    for (u32 node = 0; node < keyed.tree->nodes.count; node++)
        *map_at(&by_key, keyed.keys[node]) = node;
    vec_each (node, &flame->nodes) {
        const u32 *twin = map_find(&by_key, node->key);
        node->other_total = twin ? keyed.tree->nodes.items[*twin].total : 0;
    }
}

struct flame *query_flame(const struct selection *selection, const struct selection *other,
                          struct flame_options options)
{
    AUTO(keyed_tree_release) struct keyed_tree keyed = keyed_tree_of(selection, options.tree);
    u32 root = open_root(&keyed, options);
    const struct call_node *nodes = keyed.tree->nodes.items;

    struct flame *flame = NEW(struct flame);
    flame->root = flame_node_of(&keyed, root).depth;
    vec_resize(&flame->nodes, flame->root + 1);
    for (u32 node = root, depth = flame->root + 1; depth--; node = nodes[node].parent)
        flame->nodes.items[depth] = flame_node_of(&keyed, node);

    u64 least = nodes[root].total / options.resolution;
    for (u32 node = call_tree_next(keyed.tree, root); node && nodes[node].depth >= flame->root;
         node = call_tree_next(keyed.tree, node))
        if (nodes[node].total >= least)
            vec_push(&flame->nodes, flame_node_of(&keyed, node));

    if (other)
        add_other_side(flame, other, options.tree, keyed.options.least_share);
    return flame;
}

void flame_free(struct flame *flame)
{
    vec_free(&flame->nodes);
    free(flame);
}
