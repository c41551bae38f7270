/*
 * The walk. Nearly every frame needs only the stack and frame pointers, so the first attempt follows only those,
 * through small cached rules. The rare stack that needs another register is walked again with whole rows.
 */
#include <dwarf.h>

#include "unwind/step.h"

enum {
    RULE_CACHE_BITS = 14,
    ROW_CACHE_BITS = 8,
    ALIGNED_FRAME_LIMIT = 4096,
    DISTRUST_DEPTH = 4, /* A walk that fails this soon may have had wrong CFI for its first frame. */
};

struct cache_key {
    struct cfi *cfi;
    u64 place; /* The ELF address and the kind of site. */
};

struct unwinder {
    struct cached_rule {
        struct cache_key key;
        struct rule rule;
    } rules[1 << RULE_CACHE_BITS];
    struct cached_row {
        struct cache_key key;
        struct row row;
        u8 return_column;
        bool valid, is_signal_frame;
    } rows[1 << ROW_CACHE_BITS];
};

struct walk {
    struct unwinder *unwinder;
    const struct unwind_request *request;
    unwound_frames *frames;
    struct machine machine;
    /* The current frame's region, and the different one before it: stacks go back and forth between a few files. */
    const struct code_region *region, *other_region;
    enum site site;
    bool all_registers, lacked_register;
    enum stack_end end;
};

struct unwinder *unwinder_new(void)
{
    return NEW(struct unwinder);
}

void unwinder_free(struct unwinder *unwinder)
{
    free(unwinder);
}

static inline u64 frame_address(const struct walk *walk)
{
    return walk->machine.registers.pc - (walk->site == SITE_RETURN);
}

static inline size_t cache_slot(struct cache_key key, unsigned bits)
{
    return (key.place ^ (uintptr_t)key.cfi) * 0x9e3779b97f4a7c15 >> (64 - bits);
}

/* Returns whether the slot held something else. */
static inline bool cache_claim(struct cache_key *slot, struct cache_key key)
{
    if (__builtin_expect(slot->place == key.place && slot->cfi == key.cfi, true))
        return false;
    *slot = key;
    return true;
}

static inline const struct rule *find_rule(const struct walk *walk)
{
    static const struct rule none = {.kind = RULE_NONE};
    if (!walk->region || !walk->region->cfi)
        return &none;
    u64 address = frame_address(walk) - walk->region->bias;
    struct cache_key key = {walk->region->cfi, address << 2 | walk->site};
    struct cached_rule *cached = &walk->unwinder->rules[cache_slot(key, RULE_CACHE_BITS)];
    if (cache_claim(&cached->key, key))
        cached->rule = rule_compile(key.cfi, address, walk->site);
    return &cached->rule;
}

static const struct cached_row *find_row(const struct walk *walk)
{
    struct cache_key key = {walk->region->cfi, frame_address(walk) - walk->region->bias};
    struct cached_row *cached = &walk->unwinder->rows[cache_slot(key, ROW_CACHE_BITS)];
    if (cache_claim(&cached->key, key)) {
        struct cfi_entry entry = {0};
        cached->valid = cfi_find_entry(key.cfi, key.place, &entry) && row_at(&entry, key.place, &cached->row);
        cached->return_column = (u8)entry.return_column;
        cached->is_signal_frame = entry.is_signal_frame;
    }
    return cached;
}

static inline bool holds(const struct code_region *region, u64 address)
{
    return region && address - region->start < region->end - region->start;
}

static inline const struct code_region *find_region(const struct walk *walk, u64 address)
{
    if (holds(walk->region, address))
        return walk->region;
    if (holds(walk->other_region, address))
        return walk->other_region;
    return walk->request->find_region(walk->request->context, address);
}

/* A signature fills the bits above the address space, whose size the kernel's configuration chose. */
static const struct code_region *find_signed_return(const struct walk *walk, u64 *pc)
{
    static const u8 address_bits[] = {48, 47, 42, 39};
    for (size_t at = 0; walk->machine.facts->signs_returns && at < COUNT_OF(address_bits); at++) {
        u64 stripped = *pc & ((UINT64_C(1) << address_bits[at]) - 1);
        const struct code_region *region = stripped != *pc ? find_region(walk, stripped - 1) : NULL;
        if (region) {
            *pc = stripped;
            return region;
        }
    }
    return NULL;
}

static const struct code_region *find_disguised_return(const struct walk *walk, u64 *pc, u64 slot)
{
    const struct code_region *region = find_region(walk, *pc - 1) ?: find_signed_return(walk, pc);
    if ((region && region->cfi) || !walk->request->repair_return)
        return region;
    *pc = walk->request->repair_return(walk->request->context, *pc, slot);
    return find_region(walk, *pc - 1) ?: find_signed_return(walk, pc);
}

/* The region that a return address leads to. It may correct the address. */
static inline const struct code_region *find_return(const struct walk *walk, u64 *pc, u64 slot)
{
    const struct code_region *region = find_region(walk, *pc - 1);
    return region && region->cfi ? region : find_disguised_return(walk, pc, slot);
}

/* The steps below return whether the walk goes on. */
static bool stop(struct walk *walk, enum stack_end end)
{
    walk->end = end;
    return false;
}

static bool stop_at_fault(struct walk *walk, enum fault fault)
{
    walk->lacked_register |= fault == FAULT_REGISTER;
    return stop(walk, fault == FAULT_MEMORY ? STACK_COPY_ENDED : STACK_BAD_FRAME);
}

/* Adds the frame that the machine's registers describe. */
static inline bool enter(struct walk *walk, const struct code_region *region, enum site site)
{
    if (region != walk->region) {
        walk->other_region = walk->region;
        walk->region = region;
    }
    walk->site = site;
    vec_push(walk->frames, {frame_address(walk), region});
    return true;
}

/* Only a frame that was interrupted can have taken no room on the stack. */
static inline bool climbs(const struct walk *walk, u64 caller_sp)
{
    u64 sp = walk->machine.registers.value[walk->machine.facts->sp];
    return caller_sp > sp || (caller_sp == sp && walk->site != SITE_RETURN);
}

static inline bool enter_caller(struct walk *walk, const struct caller *caller, const struct code_region *region)
{
    const struct arch_facts *facts = walk->machine.facts;
    struct registers *registers = &walk->machine.registers;
    registers->pc = caller->pc;
    /* Where the stack pointer is not known, it is at least above the frame record. */
    registers->value[facts->sp] = caller->knows_sp ? caller->sp : caller->slot + 1;
    registers->value[facts->fp] = caller->fp;
    registers->known = (u32)caller->knows_sp << facts->sp | (u32)caller->knows_fp << facts->fp;
    return enter(walk, region, SITE_RETURN);
}

/* What a guess came to. */
struct guess {
    struct caller caller;
    const struct code_region *region; /* NULL if it does not hold up. */
    enum call_kind call;              /* CALL_NONE if the caller's code cannot be read. */
};

/* A guessed return address must follow a call, or be one of those that the kernel or a runtime plants. */
static void check_guess(const struct walk *walk, enum fault fault, struct guess *guess)
{
    guess->region = NULL;
    guess->call = CALL_NONE;
    if (fault || !climbs(walk, guess->caller.sp))
        return;
    const struct code_region *region = find_return(walk, &guess->caller.pc, guess->caller.slot);
    u64 address = region ? guess->caller.pc - region->bias : 0;
    if (region && region->cfi && cfi_input(region->cfi)->text.bytes.size) {
        guess->call = cfi_call_before(region->cfi, address);
        if (guess->call == CALL_NONE && !rule_is_planted_return(region->cfi, address))
            return;
    }
    guess->region = region;
}

static bool step_without_rule(struct walk *walk)
{
    struct guess framed, leaf;
    enum fault fault = step_by_frame_pointer(&walk->machine, &framed.caller);
    check_guess(walk, fault, &framed);
    /* Generated code is never called directly from a file, so such a record is an outer function's. */
    bool generated = !walk->region || !walk->region->cfi;
    if (walk->site != SITE_RETURN && (!framed.region || (generated && framed.call == CALL_DIRECT))) {
        check_guess(walk, step_as_leaf(&walk->machine, &leaf.caller), &leaf);
        if (leaf.call == CALL_INDIRECT || (leaf.call == CALL_DIRECT && !generated))
            return enter_caller(walk, &leaf.caller, leaf.region);
    }
    if (!framed.region && generated && walk->region) {
        check_guess(walk, step_as_thunk(&walk->machine, &framed.caller), &framed);
        if (framed.call == CALL_NONE)
            framed.region = NULL;
    }
    return framed.region ? enter_caller(walk, &framed.caller, framed.region) : stop(walk, STACK_NO_RULE);
}

static bool step_traced(struct walk *walk, const struct rule *rule)
{
    struct guess traced;
    check_guess(walk, step_by_rule(&walk->machine, rule, &traced.caller), &traced);
    return traced.region ? enter_caller(walk, &traced.caller, traced.region) : step_without_rule(walk);
}

static bool enter_interrupted(struct walk *walk, struct registers *registers)
{
    /* A trampoline's frame was stepped back into a call that does not exist. */
    vec_last(walk->frames)->address = walk->machine.registers.pc;
    const struct code_region *region = find_region(walk, registers->pc);
    if (!(region && region->cfi) && walk->request->repair_return) {
        registers->pc = walk->request->repair_return(walk->request->context, registers->pc, 0);
        region = find_region(walk, registers->pc);
    }
    /* Only here may the stack pointer go down, so only here can a walk go round in circles. */
    if (!region || walk->frames->count > walk->machine.stack.bytes.size / sizeof(u64))
        return stop(walk, STACK_BAD_FRAME);
    walk->machine.registers = *registers;
    return enter(walk, region, SITE_INTERRUPTED);
}

static bool step_signal(struct walk *walk)
{
    struct registers interrupted;
    enum fault fault = step_over_signal(&walk->machine, &interrupted);
    return fault ? stop_at_fault(walk, fault) : enter_interrupted(walk, &interrupted);
}

/*
 * OpenSSL's SHA-2 keeps the stack pointer that it was called with in the red zone, which perf does not copy. The
 * frame holds it a second time: as the one word that points just past the frame, at a return into the same file.
 */
static enum fault step_without_red_zone(const struct walk *walk, const struct cached_row *cached,
                                        struct registers *caller, u64 *slot)
{
    static const u8 wanted[] = {DW_OP_breg7, 0x78 /* -8 */, DW_OP_deref, DW_OP_plus_uconst, 8};
    const struct machine *machine = &walk->machine;
    const struct row_column *cfa = &cached->row.cfa;
    if (cfa->kind != COLUMN_IS_EXPRESSION || cfa->expression_size != sizeof wanted ||
        memcmp(cfa->expression, wanted, sizeof wanted) != 0)
        return FAULT_MEMORY;
    u64 sp = machine->registers.value[machine->facts->sp], word, pc;
    for (u64 at = sp; at < sp + ALIGNED_FRAME_LIMIT && machine_load(machine, at, &word); at += sizeof word) {
        if (word - at >= ALIGNED_FRAME_LIMIT || !machine_load(machine, word, &pc) || !holds(walk->region, pc) ||
            cfi_call_before(walk->region->cfi, pc - walk->region->bias) != CALL_DIRECT)
            continue;
        struct row row = cached->row;
        row.cfa = (struct row_column){COLUMN_IS_REGISTER, machine->facts->sp, .offset = (i64)(word + 8 - sp)};
        return step_by_row(machine, &row, cached->return_column, caller, slot);
    }
    return FAULT_MEMORY;
}

static bool step_general(struct walk *walk)
{
    const struct cached_row *cached = find_row(walk);
    struct registers caller;
    u64 slot;
    enum fault fault = FAULT_INVALID;
    if (cached->valid)
        fault = step_by_row(&walk->machine, &cached->row, cached->return_column, &caller, &slot);
    if (fault == FAULT_MEMORY && walk->frames->count == 1)
        fault = step_without_red_zone(walk, cached, &caller, &slot);
    /* No sample has SVE's vector length, but frames that are measured in it keep a frame pointer. */
    if (fault == FAULT_REGISTER && walk->all_registers)
        return step_without_rule(walk);
    if (fault)
        return stop_at_fault(walk, fault);
    if (cached->is_signal_frame)
        return enter_interrupted(walk, &caller);
    const struct code_region *region = find_return(walk, &caller.pc, slot);
    if (!region || !climbs(walk, caller.value[walk->machine.facts->sp]) ||
        walk->frames->count > walk->machine.stack.bytes.size / sizeof(u64) + 1)
        return stop(walk, STACK_BAD_FRAME);
    walk->machine.registers = caller;
    return enter(walk, region, SITE_RETURN);
}

static inline bool step_plain(struct walk *walk, const struct rule *rule)
{
    struct caller caller;
    enum fault fault = step_by_rule(&walk->machine, rule, &caller);
    if (fault)
        return stop_at_fault(walk, fault);
    const struct code_region *region = find_return(walk, &caller.pc, caller.slot);
    return region && climbs(walk, caller.sp) ? enter_caller(walk, &caller, region) : stop(walk, STACK_BAD_FRAME);
}

static __attribute__((noinline)) bool step_unusual(struct walk *walk, const struct rule *rule)
{
    switch (rule->kind) {
    case RULE_PLAIN:
        return machine_knows(&walk->machine, walk->machine.facts->sp) ? step_general(walk) : step_plain(walk, rule);
    case RULE_GENERAL:
        return step_general(walk);
    case RULE_TRACED:
        return step_traced(walk, rule);
    case RULE_SIGNAL:
        return step_signal(walk);
    case RULE_NONE:
        return step_without_rule(walk);
    default:
        return stop(walk, rule->kind == RULE_ROOT ? STACK_COMPLETE : STACK_NO_RULE);
    }
}

static __attribute__((flatten)) enum stack_end walk_from_top(struct walk *walk, enum site site)
{
    walk->machine.registers = *walk->request->registers;
    walk->frames->count = 0;
    for (bool more = enter(walk, find_region(walk, walk->machine.registers.pc), site); more;) {
        const struct rule *rule = find_rule(walk);
        more = rule->kind == RULE_PLAIN && !walk->all_registers ? step_plain(walk, rule) : step_unusual(walk, rule);
    }
    const struct code_region *last = walk->region;
    if (walk->end != STACK_COMPLETE && last && last->cfi && cfi_is_root(last->cfi, frame_address(walk) - last->bias))
        return STACK_COMPLETE;
    return walk->end;
}

enum stack_end unwind(struct unwinder *unwinder, const struct unwind_request *request, unwound_frames *frames)
{
    struct walk walk = {
        .unwinder = unwinder,
        .request = request,
        .frames = frames,
        .machine = {.facts = arch_facts(request->arch), .stack = request->stack},
    };
    enum stack_end end = walk_from_top(&walk, SITE_INTERRUPTED);
    if (end != STACK_COMPLETE && walk.lacked_register) {
        walk.all_registers = true;
        end = walk_from_top(&walk, SITE_INTERRUPTED);
    }
    /* Inline assembly, and some compilers' prologues and epilogues, move the stack pointer without saying so. */
    if (end != STACK_COMPLETE && end != STACK_COPY_ENDED && frames->count <= DISTRUST_DEPTH)
        return walk_from_top(&walk, SITE_DISTRUSTED) == STACK_COMPLETE ? STACK_COMPLETE
                                                                       : walk_from_top(&walk, SITE_INTERRUPTED);
    return end;
}
