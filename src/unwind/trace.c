/*
 * Makes a rule for code without CFI (start-up files, PLTs, assembly) by running it symbolically until it returns.
 * Whatever the code does to the stack on the way says where the return address is now.
 */
#include "unwind/rule.h"

enum {
    STEP_LIMIT = 2000, /* Over all paths. */
    FORK_LIMIT = 32,
    TARGET_LIMIT = 128,
    STORE_LIMIT = 8,
};

/* What `base` held at the start, plus `offset`; or, if `loaded`, what memory held there at the start. */
struct value {
    i32 offset;
    u8 base;
    bool loaded;
};

static const struct value unknown = {.base = ROLE_OTHER};

struct path {
    u64 address;
    struct value roles[ROLE_OTHER + 1];
    struct store {
        struct value place, value;
    } stores[STORE_LIMIT];
    unsigned store_count;
    bool after_call;
};

struct search {
    struct cfi *cfi;
    const struct arch_facts *facts;
    struct path forks[FORK_LIMIT];
    u64 targets[TARGET_LIMIT]; /* Of the jumps that have been taken. */
    unsigned fork_count, target_count, steps;
    struct rule tail_call; /* The answer if no path returns. */
};

static struct value plus(struct value value, i64 offset)
{
    bool valid = value.base != ROLE_OTHER && (!value.loaded || !offset);
    return valid && !__builtin_add_overflow(value.offset, offset, &value.offset) ? value : unknown;
}

static struct value load(const struct path *path, struct value place)
{
    if (place.loaded || place.base == ROLE_OTHER)
        return unknown;
    for (unsigned at = path->store_count; at--;)
        if (path->stores[at].place.base == place.base && path->stores[at].place.offset == place.offset)
            return path->stores[at].value;
    place.loaded = true;
    return place;
}

static void apply(struct path *path, const struct effect *effect)
{
    struct value operand = plus(path->roles[effect->base], effect->offset);
    if (effect->kind == EFFECT_SET)
        path->roles[effect->value] = operand;
    else if (effect->kind == EFFECT_LOAD)
        path->roles[effect->value] = load(path, operand);
    else if (!operand.loaded && path->store_count < STORE_LIMIT)
        path->stores[path->store_count++] = (struct store){operand, path->roles[effect->value]};
}

static enum saved locate(const struct path *path, enum role role, i32 *offset)
{
    struct value value = path->roles[role], cfa = path->roles[ROLE_SP];
    if (!value.loaded)
        return value.base == role && !value.offset ? SAVED_IN_PLACE : SAVED_NOWHERE;
    bool reachable = value.base == cfa.base && !__builtin_sub_overflow(value.offset, cfa.offset, offset);
    return reachable ? SAVED_ON_STACK : SAVED_NOWHERE;
}

static struct rule rule_at_return(const struct path *path)
{
    struct value cfa = path->roles[ROLE_SP];
    struct rule rule = {.cfa_offset = cfa.offset, .from_fp = cfa.base == ROLE_FP};
    rule.link = locate(path, ROLE_LINK, &rule.link_offset);
    rule.fp = locate(path, ROLE_FP, &rule.fp_offset);
    bool valid = !cfa.loaded && (cfa.base == ROLE_FP || (cfa.base == ROLE_SP && cfa.offset >= 0));
    rule.kind = valid && rule.link != SAVED_NOWHERE ? RULE_TRACED : RULE_NONE;
    return rule;
}

/* A function that is jumped to will return in this one's place. */
static void note_tail_call(struct search *search, struct path *path)
{
    if (!search->facts->has_link_register) {
        apply(path, &(struct effect){EFFECT_LOAD, ROLE_LINK, ROLE_SP, 0});
        apply(path, &(struct effect){EFFECT_SET, ROLE_SP, ROLE_SP, sizeof(u64)});
    }
    if (search->tail_call.kind == RULE_NONE)
        search->tail_call = rule_at_return(path);
}

static void fork_to(struct search *search, const struct path *path, u64 target)
{
    for (unsigned at = 0; at < search->target_count; at++)
        if (search->targets[at] == target)
            return;
    if (search->target_count == TARGET_LIMIT || search->fork_count == FORK_LIMIT)
        return;
    search->targets[search->target_count++] = target;
    search->forks[search->fork_count] = *path;
    search->forks[search->fork_count++].address = target;
}

static bool starts_function(struct cfi *cfi, u64 address)
{
    struct cfi_entry entry;
    return cfi_find_entry(cfi, address, &entry) && entry.start == address;
}

/* Runs one path to its end, leaving its branches for later. */
static struct rule follow(struct search *search, struct path path)
{
    struct instruction instruction;
    while (search->steps++ < STEP_LIMIT && search->facts->decode(cfi_code(search->cfi, path.address), &instruction)) {
        enum flow flow = instruction.flow;
        /* What follows a call that never returns is another function. */
        if (flow == FLOW_TRAP ||
            (path.after_call && (flow == FLOW_PADDING || starts_function(search->cfi, path.address))))
            break;
        for (unsigned at = 0; at < instruction.effect_count; at++)
            apply(&path, &instruction.effects[at]);
        path.after_call = flow == FLOW_CALL;
        if (flow == FLOW_CALL)
            path.roles[ROLE_LINK] = unknown;
        if (flow == FLOW_RETURN)
            return rule_at_return(&path);
        if (flow == FLOW_JUMP || flow == FLOW_BRANCH)
            fork_to(search, &path, path.address + (u64)instruction.distance);
        if (flow == FLOW_INDIRECT)
            note_tail_call(search, &path);
        if (flow == FLOW_JUMP || flow == FLOW_INDIRECT)
            break;
        path.address += instruction.size;
    }
    return (struct rule){.kind = RULE_NONE};
}

struct rule rule_trace(struct cfi *cfi, u64 elf_address, enum site site)
{
    struct search search = {.cfi = cfi, .facts = arch_facts(cfi_input(cfi)->arch), .tail_call.kind = RULE_NONE};
    bool returned = site == SITE_RETURN;
    struct path start = {
        .roles = {{.base = ROLE_SP}, {.base = ROLE_FP}, {.base = returned ? ROLE_OTHER : ROLE_LINK}, unknown},
        .after_call = returned,
    };
    fork_to(&search, &start, elf_address + returned);
    while (search.fork_count) {
        struct rule rule = follow(&search, search.forks[--search.fork_count]);
        if (rule.kind == RULE_TRACED)
            return rule;
    }
    return search.tail_call;
}
