/* The unwinder on arrays: a made-up file with made-up CFI, and a made-up stack. */
#include <dwarf.h>

#include "base/random.h"
#include "unit.h"
#include "unwind/machine.h"

#define BYTES(...) ((struct bytes){(const u8[]){__VA_ARGS__}, sizeof((const u8[]){__VA_ARGS__})})
#define WORDS(...) ((struct bytes){(const u8 *)(const u32[]){__VA_ARGS__}, sizeof((const u32[]){__VA_ARGS__})})
#define NOTHING ((struct bytes){0})
#define STACK(...) memcpy(world->stack, (const u64[]){__VA_ARGS__}, sizeof((const u64[]){__VA_ARGS__}))
#define EXPECT(end, ...) expect(world, end, (const u64[]){__VA_ARGS__}, COUNT_OF(((const u64[]){__VA_ARGS__})))

enum {
    TEXT = 0x10000,
    SLOT = 0x100, /* Each function has this much room. */
    FUNCTIONS = 64,
    JIT = 0x900000,
    BASE = 0x7000000,
    RBX = 3,
    RDI = 5,
    RBP = 6,
    RSP = 7,
    RIP = 16,
};

/* Function N, and a return address in it. Function 0 is the root. */
#define AT(n) ((u64)TEXT + (n) * (u64)SLOT)
#define RETURN(n) (AT(n) + 0x80)
#define IN_CALL(n) (RETURN(n) - 1)
#define WORD(n) ((u64)BASE + 8 * (u64)(n))

struct world {
    enum arch arch;
    bool debug_frame;
    u8_vec frames;
    u8 text[FUNCTIONS * SLOT];
    u64 stack[4096], entry, hidden_return;
    size_t stack_size;
    struct registers registers;
    struct code_region file, jit;
    struct unwinder *unwinder;
    unwound_frames found;
};

static void add_record(struct world *world, u32 id, struct bytes head, struct bytes instructions)
{
    const u32 start[] = {(u32)(sizeof id + head.size + instructions.size), id};
    vec_append(&world->frames, start, sizeof start);
    vec_append(&world->frames, head.data, head.size);
    vec_append(&world->frames, instructions.data, instructions.size);
}

static void describe(struct world *world, unsigned function, struct bytes instructions)
{
    const u64 range[] = {AT(function), SLOT};
    add_record(world, world->debug_frame ? 0 : (u32)world->frames.count + 4,
               (struct bytes){(const u8 *)range, sizeof range}, instructions);
}

static void put_code(struct world *world, u64 address, struct bytes code)
{
    memcpy(world->text + (address - TEXT), code.data, code.size);
}

static void world_free(struct world *world)
{
    cfi_free(world->file.cfi);
    unwinder_free(world->unwinder);
    vec_free(&world->frames);
    vec_free(&world->found);
    free(world);
}
DEFINE_CLEANUP(struct world, world_free)

static struct world *world_new(enum arch arch, bool debug_frame)
{
    struct world *world = NEW(struct world);
    bool x86 = arch == ARCH_X86_64;
    world->arch = arch;
    world->debug_frame = debug_frame;
    world->stack_size = sizeof world->stack;
    world->registers.known = x86 ? 0xffff : UINT32_MAX;
    world->registers.value[arch_facts(arch)->sp] = BASE;
    world->unwinder = unwinder_new();
    world->jit = (struct code_region){JIT, JIT + 0x1000, 0, NULL};
    memset(world->text, x86 ? 0xcc : 0, sizeof world->text);
    for (unsigned function = 0; function < FUNCTIONS; function++)
        put_code(world, RETURN(function) - 4, x86 ? BYTES(0x90, 0x90, 0xff, 0xd0) : WORDS(0xd63f0000));
    add_record(world, debug_frame ? UINT32_MAX : 0, BYTES(1, 0, 1, 0x78, x86 ? RIP : 30),
               x86 ? BYTES(DW_CFA_def_cfa, RSP, 8, DW_CFA_offset | RIP, 1) : BYTES(DW_CFA_def_cfa, 31, 0));
    describe(world, 0, BYTES(DW_CFA_undefined, x86 ? RIP : 30));
    return world;
}

static const struct code_region *find_region(void *context, u64 address)
{
    const struct world *world = context;
    return address - TEXT < sizeof world->text ? &world->file : address - JIT < 0x1000 ? &world->jit : NULL;
}

static u64 repair_return(void *context, u64 address, u64 slot)
{
    const struct world *world = context;
    return address == JIT + 1 && slot == WORD(0) ? world->hidden_return : address;
}

static enum stack_end run(struct world *world)
{
    struct cfi_input input = {world->arch, .text = {{world->text, sizeof world->text}, TEXT}, .entry = world->entry};
    (world->debug_frame ? &input.debug_frame : &input.eh_frame)->bytes =
        (struct bytes){world->frames.items, world->frames.count};
    if (!world->file.cfi)
        world->file = (struct code_region){TEXT, TEXT + sizeof world->text, 0, cfi_new(&input)};
    struct unwind_request request = {
        world->arch, &world->registers, {BASE, {(const u8 *)world->stack, world->stack_size}},
        find_region, repair_return,     world,
    };
    return unwind(world->unwinder, &request, &world->found);
}

/* The first address is where the thread is. The second run comes from the cache. */
static void expect(struct world *world, enum stack_end end, const u64 *addresses, size_t count)
{
    world->registers.pc = addresses[0];
    for (int round = 0; round < 2; round++) {
        assert_int_equal(run(world), end);
        assert_int_equal(world->found.count, count);
        for (size_t at = 0; at < count; at++)
            assert_int_equal(world->found.items[at].address, addresses[at]);
    }
}

#define PUSHES_RBP DW_CFA_advance_loc | 1, DW_CFA_def_cfa_offset, 16, DW_CFA_offset | RBP, 2
#define USES_RBP PUSHES_RBP, DW_CFA_advance_loc | 3, DW_CFA_def_cfa_register, RBP

static void every_step_of_a_prologue(UNUSED void **state)
{
    for (int debug_frame = 0; debug_frame < 2; debug_frame++) {
        AUTO(world_free) struct world *world = world_new(ARCH_X86_64, debug_frame);
        describe(world, 1, BYTES(USES_RBP));
        STACK(RETURN(0));
        EXPECT(STACK_COMPLETE, AT(1), IN_CALL(0));
        STACK(7, RETURN(0));
        EXPECT(STACK_COMPLETE, AT(1) + 1, IN_CALL(0));
        STACK(1, 2, 7, RETURN(0));
        world->registers.value[RBP] = WORD(2);
        EXPECT(STACK_COMPLETE, AT(1) + 4, IN_CALL(0));
    }
}

static void an_epilogue_has_already_popped_the_frame_pointer(UNUSED void **state)
{
    AUTO(world_free) struct world *world = world_new(ARCH_X86_64, false);
    describe(world, 1, BYTES(USES_RBP));
    describe(world, 2, BYTES(USES_RBP, DW_CFA_advance_loc | 8, DW_CFA_def_cfa, RSP, 8));
    STACK(RETURN(1), 0, 7, RETURN(0));
    world->registers.value[RBP] = WORD(2);
    EXPECT(STACK_COMPLETE, AT(2) + 12, IN_CALL(1), IN_CALL(0));
}

static void remembered_rows_come_back(UNUSED void **state)
{
    AUTO(world_free) struct world *world = world_new(ARCH_X86_64, false);
    describe(world, 1,
             BYTES(DW_CFA_def_cfa_offset, 24, DW_CFA_remember_state, DW_CFA_advance_loc | 4, DW_CFA_def_cfa_offset, 8,
                   DW_CFA_advance_loc | 1, DW_CFA_restore_state));
    STACK(1, 2, RETURN(0));
    EXPECT(STACK_COMPLETE, AT(1) + 5, IN_CALL(0));
}

static void a_plt_entry_is_an_expression(UNUSED void **state)
{
    AUTO(world_free) struct world *world = world_new(ARCH_X86_64, false);
    describe(world, 1,
             BYTES(DW_CFA_def_cfa_expression, 11, DW_OP_breg7, 8, DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and, DW_OP_lit11,
                   DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus));
    STACK(RETURN(0));
    EXPECT(STACK_COMPLETE, AT(1) + 6, IN_CALL(0));
    STACK(3, RETURN(0));
    EXPECT(STACK_COMPLETE, AT(1) + 11, IN_CALL(0));
}

static void vfork_keeps_its_return_address_in_a_register(UNUSED void **state)
{
    AUTO(world_free) struct world *world = world_new(ARCH_X86_64, false);
    describe(world, 1, BYTES(DW_CFA_def_cfa_offset, 0, DW_CFA_register, RIP, RDI));
    world->registers.value[RDI] = RETURN(0);
    EXPECT(STACK_COMPLETE, AT(1), IN_CALL(0));
}

static void an_outer_frame_may_hang_on_any_saved_register(UNUSED void **state)
{
    AUTO(world_free) struct world *world = world_new(ARCH_X86_64, false);
    describe(world, 1, BYTES(DW_CFA_def_cfa, RBX, 16));
    describe(world, 2, BYTES(DW_CFA_def_cfa_offset, 16, DW_CFA_offset | RBX, 2));
    describe(world, 3, NOTHING);
    STACK(RETURN(2), WORD(5), RETURN(1), 0, 0, 0, RETURN(0));
    EXPECT(STACK_COMPLETE, AT(3), IN_CALL(2), IN_CALL(1), IN_CALL(0));
}

static void a_signal_trampoline_needs_no_cfi(UNUSED void **state)
{
    for (enum arch arch = ARCH_X86_64; arch <= ARCH_ARM64; arch++) {
        AUTO(world_free) struct world *world = world_new(arch, false);
        describe(world, 1, NOTHING);
        describe(world, 2, NOTHING);
        put_code(world, AT(3), arch_facts(arch)->trampoline); /* Right after function 2's last byte. */
        u64 *stack = world->stack;
        if (arch == ARCH_X86_64) {
            stack[0] = AT(3), stack[1 + 5 + 15] = WORD(100), stack[1 + 5 + 16] = AT(2), stack[100] = RETURN(0);
        } else {
            world->registers.value[30] = AT(3);
            stack[39 + 30] = RETURN(0), stack[39 + 31] = WORD(100), stack[39 + 32] = AT(2);
        }
        EXPECT(STACK_COMPLETE, AT(1), AT(3), AT(2), IN_CALL(0));
    }
}

static void code_without_cfi_is_followed_to_its_return(UNUSED void **state)
{
    AUTO(world_free) struct world *world = world_new(ARCH_X86_64, false);
    /* _init: sub $8, %rsp; test %rax, %rax; je +2; call *%rax; add $8, %rsp; ret */
    put_code(world, AT(1),
             BYTES(0x48, 0x83, 0xec, 8, 0x48, 0x85, 0xc0, 0x74, 2, 0xff, 0xd0, 0x48, 0x83, 0xc4, 8, 0xc3));
    describe(world, 2, NOTHING);
    STACK(RETURN(0), RETURN(2));
    EXPECT(STACK_COMPLETE, AT(1), IN_CALL(0));
    STACK(RETURN(2), RETURN(0));
    EXPECT(STACK_COMPLETE, AT(1) + 4, IN_CALL(0));
    STACK(AT(1) + 11, 0, RETURN(0));
    EXPECT(STACK_COMPLETE, AT(2), AT(1) + 10, IN_CALL(0));
}

static void wrong_cfi_in_the_first_frame_is_overruled(UNUSED void **state)
{
    AUTO(world_free) struct world *world = world_new(ARCH_X86_64, false);
    describe(world, 1, NOTHING);
    put_code(world, AT(1), BYTES(0x53, 0x5b, 0xc3)); /* push %rbx; pop %rbx; ret */
    STACK(42, RETURN(0));
    EXPECT(STACK_COMPLETE, AT(1) + 1, IN_CALL(0));
}

static void a_frame_pointer_must_lead_to_a_call(UNUSED void **state)
{
    AUTO(world_free) struct world *world = world_new(ARCH_X86_64, false);
    world->registers.value[RBP] = WORD(1);
    STACK(0, WORD(4), JIT + 0x200, 0, 0, RETURN(0));
    EXPECT(STACK_COMPLETE, JIT + 0x100, JIT + 0x1ff, IN_CALL(0));
    world->stack[5] = RETURN(0) + 8;
    EXPECT(STACK_NO_RULE, JIT + 0x100, JIT + 0x1ff);
}

static void python_s_trampolines_have_no_frame_pointer(UNUSED void **state)
{
    AUTO(world_free) struct world *world = world_new(ARCH_X86_64, false);
    describe(world, 1, NOTHING);
    STACK(JIT + 6, 0, RETURN(0));
    EXPECT(STACK_COMPLETE, AT(1), JIT + 5, IN_CALL(0));
}

static void only_a_proven_root_completes_a_stack(UNUSED void **state)
{
    AUTO(world_free) struct world *world = world_new(ARCH_X86_64, false);
    describe(world, 1, NOTHING);
    world->entry = RETURN(5) - 4;
    STACK(0);
    EXPECT(STACK_BAD_FRAME, AT(1));
    STACK(RETURN(4));
    EXPECT(STACK_NO_RULE, AT(1), IN_CALL(4));
    STACK(RETURN(5));
    EXPECT(STACK_COMPLETE, AT(1), IN_CALL(5));
    world->stack_size = 7;
    EXPECT(STACK_COPY_ENDED, AT(1));
}

static void a_replaced_return_address_is_repaired(UNUSED void **state)
{
    AUTO(world_free) struct world *world = world_new(ARCH_X86_64, false);
    describe(world, 1, NOTHING);
    world->hidden_return = RETURN(0);
    STACK(JIT + 1);
    EXPECT(STACK_COMPLETE, AT(1), IN_CALL(0));
}

#define ARM64_FRAME(size) \
    DW_CFA_def_cfa_offset, size, DW_CFA_offset | 29, (size) / 8, DW_CFA_offset | 30, (size) / 8 - 1

static void arm64_leaves_use_the_link_register_and_signatures_are_stripped(UNUSED void **state)
{
    AUTO(world_free) struct world *world = world_new(ARCH_ARM64, false);
    describe(world, 1, BYTES(DW_CFA_AARCH64_negate_ra_state, ARM64_FRAME(32)));
    describe(world, 2, NOTHING);
    world->registers.value[30] = RETURN(1) | UINT64_C(0x5a) << 48;
    STACK(0, RETURN(0) | UINT64_C(0x5a5b) << 39);
    EXPECT(STACK_COMPLETE, AT(2), IN_CALL(1), IN_CALL(0));
    /* The link register is stale in every frame but the first. */
    world->registers.value[30] = RETURN(2);
    EXPECT(STACK_BAD_FRAME, AT(2), IN_CALL(2));
}

static void arm64_finds_the_stack_pointer_again_after_a_frame_record(UNUSED void **state)
{
    AUTO(world_free) struct world *world = world_new(ARCH_ARM64, false);
    describe(world, 1, BYTES(ARM64_FRAME(32)));
    describe(world, 2, BYTES(DW_CFA_def_cfa_offset, 16, DW_CFA_offset | 30, 2));
    world->registers.value[29] = WORD(0);
    STACK(WORD(6), RETURN(1), 1, 2, 3, 4, 0, RETURN(2), 5, 6, RETURN(0));
    EXPECT(STACK_COMPLETE, JIT + 8, IN_CALL(1), IN_CALL(2), IN_CALL(0));
}

static void arm64_code_without_cfi_is_followed_too(UNUSED void **state)
{
    AUTO(world_free) struct world *world = world_new(ARCH_ARM64, false);
    /* stp x29, x30, [sp, #-16]!; mov x29, sp; blr x0; ldp x29, x30, [sp], #16; ret */
    put_code(world, AT(1), WORDS(0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0));
    world->registers.value[30] = RETURN(0);
    EXPECT(STACK_COMPLETE, AT(1), IN_CALL(0));
    EXPECT(STACK_COMPLETE, AT(1) + 16, IN_CALL(0));
    world->registers.value[30] = RETURN(7);
    STACK(0, RETURN(0));
    EXPECT(STACK_COMPLETE, AT(1) + 8, IN_CALL(0));
}

/* Odd functions keep a frame pointer and grow their frames at will; even ones have 2N words. */
static u64_vec build_random_stack(struct world *world, u64 *random)
{
    u64_vec truth = {0};
    size_t top = COUNT_OF(world->stack), depth = random_below(random, 30);
    for (size_t at = 0; at < top; at++) /* Stale return addresses are the likeliest litter. */
        world->stack[at] = RETURN(random_below(random, FUNCTIONS));
    vec_resize(&truth, depth + 1);
    u64 fp = 0, caller = 0;
    for (truth.items[depth] = IN_CALL(0); depth--;) {
        u64 function = 1 + random_below(random, 7);
        world->stack[--top] = RETURN(caller);
        if (function % 2) {
            world->stack[--top] = fp;
            fp = WORD(top);
        }
        top -= function % 2 ? random_below(random, 100) : 2 * function - 1;
        truth.items[depth] = IN_CALL(caller = function);
    }
    world->registers.value[RSP] = WORD(top);
    world->registers.value[RBP] = fp;
    world->registers.pc = truth.items[0];
    return truth;
}

static struct world *random_world_new(void)
{
    struct world *world = world_new(ARCH_X86_64, false);
    for (u8 function = 1; function < 8; function++)
        describe(world, function, function % 2 ? BYTES(USES_RBP) : BYTES(DW_CFA_def_cfa_offset, 16 * function));
    return world;
}

static void random_stacks_come_back_whole_or_as_a_marked_prefix(UNUSED void **state)
{
    AUTO(world_free) struct world *world = random_world_new();
    u64 random = 1;
    for (int round = 0; round < 2000; round++) {
        AUTO(vec_free) u64_vec truth = build_random_stack(world, &random);
        bool cut = round % 2 && truth.count > 1;
        world->stack_size = sizeof world->stack - (cut ? 1 + random_below(&random, 4000) : 0);
        assert_int_equal(run(world), cut ? STACK_COPY_ENDED : STACK_COMPLETE);
        assert_true(cut ? world->found.count < truth.count : world->found.count == truth.count);
        for (size_t at = 0; at < world->found.count; at++)
            assert_int_equal(world->found.items[at].address, truth.items[at]);
    }
}

static void a_signal_frame_that_points_at_itself_ends(UNUSED void **state)
{
    AUTO(world_free) struct world *world = world_new(ARCH_X86_64, false);
    put_code(world, AT(1), arch_facts(ARCH_X86_64)->trampoline);
    world->registers.pc = world->stack[5 + 16] = AT(1);
    world->stack[5 + 15] = BASE;
    assert_int_equal(run(world), STACK_BAD_FRAME);
}

static void expressions(UNUSED void **state)
{
    const u64 memory[] = {0x1122334455667788};
    const struct machine machine = {
        arch_facts(ARCH_X86_64), {.value[RSP] = BASE, .known = 1 << RSP}, {BASE, {(const u8 *)memory, sizeof memory}}};
    const struct {
        struct bytes code;
        enum fault fault;
        i64 value;
    } cases[] = {
        {BYTES(DW_OP_breg7, 0, DW_OP_deref_size, 2, DW_OP_plus_uconst, 1), FAULT_NONE, 0x7789},
        {BYTES(DW_OP_const1s, 0xf9, DW_OP_lit2, DW_OP_div), FAULT_NONE, -3},
        {BYTES(DW_OP_lit1, DW_OP_lit2, DW_OP_lit4, DW_OP_rot, DW_OP_minus, DW_OP_mul), FAULT_NONE, -4},
        {BYTES(DW_OP_lit1, DW_OP_lit9, DW_OP_swap, DW_OP_minus, DW_OP_neg, DW_OP_lit1, DW_OP_shra), FAULT_NONE, -4},
        {BYTES(DW_OP_lit5, DW_OP_lit1, DW_OP_minus, DW_OP_dup, DW_OP_bra, 0xfa, 0xff), FAULT_NONE, 0},
        {BYTES(DW_OP_breg7, 1, DW_OP_deref), FAULT_MEMORY, 0},
        {BYTES(DW_OP_breg3, 0), FAULT_REGISTER, 0},
        {BYTES(DW_OP_lit1, DW_OP_skip, 0xfd, 0xff), FAULT_INVALID, 0},
        {BYTES(DW_OP_lit1, DW_OP_lit0, DW_OP_mod), FAULT_INVALID, 0},
        {BYTES(DW_OP_lit1, DW_OP_plus), FAULT_INVALID, 0},
    };
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        u64 value;
        assert_int_equal(expression_evaluate(&machine, cases[at].code, NULL, &value), cases[at].fault);
        assert_true(cases[at].fault || (i64)value == cases[at].value);
    }
}

static void system_calls_have_each_cpu_s_numbers(UNUSED void **state)
{
    assert_string_equal(arch_syscall_name(ARCH_X86_64, 202), "futex");
    assert_string_equal(arch_syscall_name(ARCH_ARM64, 98), "futex");
    assert_string_equal(arch_syscall_name(ARCH_ARM64, 441), "epoll_pwait2");
    assert_null(arch_syscall_name(ARCH_X86_64, -1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_step_of_a_prologue),
        cmocka_unit_test(an_epilogue_has_already_popped_the_frame_pointer),
        cmocka_unit_test(remembered_rows_come_back),
        cmocka_unit_test(a_plt_entry_is_an_expression),
        cmocka_unit_test(vfork_keeps_its_return_address_in_a_register),
        cmocka_unit_test(an_outer_frame_may_hang_on_any_saved_register),
        cmocka_unit_test(a_signal_trampoline_needs_no_cfi),
        cmocka_unit_test(code_without_cfi_is_followed_to_its_return),
        cmocka_unit_test(wrong_cfi_in_the_first_frame_is_overruled),
        cmocka_unit_test(a_frame_pointer_must_lead_to_a_call),
        cmocka_unit_test(python_s_trampolines_have_no_frame_pointer),
        cmocka_unit_test(only_a_proven_root_completes_a_stack),
        cmocka_unit_test(a_replaced_return_address_is_repaired),
        cmocka_unit_test(arm64_leaves_use_the_link_register_and_signatures_are_stripped),
        cmocka_unit_test(arm64_finds_the_stack_pointer_again_after_a_frame_record),
        cmocka_unit_test(arm64_code_without_cfi_is_followed_too),
        cmocka_unit_test(random_stacks_come_back_whole_or_as_a_marked_prefix),
        cmocka_unit_test(a_signal_frame_that_points_at_itself_ends),
        cmocka_unit_test(expressions),
        cmocka_unit_test(system_calls_have_each_cpu_s_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
