/* Plans for hand-assembled modules. Those for this CPU are also run, before and after they are patched. */
#include <sys/mman.h>

#include "agent/calls/protocol.h"
#include "base/random.h"
#include "record/probes/plan.h"
#include "unit.h"

enum {
    BASE = 0x10000, /* The ELF address of the module's one page. */
    PAGE = 0x10000,
    DATA = 0x800,
    FIRST_NUMBER = 70,
};

struct sample_module {
    u8 bytes[4096];
    struct probe_module module;
    struct probe_plan plan;
};

#define BYTES(...) ((struct bytes){(const u8[]){__VA_ARGS__}, sizeof((const u8[]){__VA_ARGS__})})
#define WORDS(...) ((struct bytes){(const u8 *)(const u32[]){__VA_ARGS__}, sizeof((const u32[]){__VA_ARGS__})})

static void module_start(struct sample_module *sample, enum arch arch)
{
    *sample = (struct sample_module){.module.arch = arch};
    memset(sample->bytes, arch == ARCH_X86_64 ? 0xcc : 0, DATA);
    vec_push(&sample->module.segments, {BASE, {sample->bytes, DATA}, true});
    vec_push(&sample->module.segments, {BASE + DATA, {sample->bytes + DATA, sizeof sample->bytes - DATA}, false});
}

static void module_add(struct sample_module *sample, u64 offset, struct bytes code)
{
    memcpy(sample->bytes + offset, code.data, code.size);
    vec_push(&sample->module.functions, {.start = BASE + offset, .size = code.size, .name = "f", .wanted = true});
}

static void module_free(struct sample_module *sample)
{
    vec_free(&sample->module.segments);
    vec_free(&sample->module.functions);
    probe_plan_free(&sample->plan);
}

/* Plans the module, and frees it. */
static enum skip_reason first_verdict(struct sample_module *sample)
{
    probe_plan_make(&sample->plan, &sample->module, FIRST_NUMBER);
    enum skip_reason reason = sample->module.functions.items[0].skipped;
    assert_int_equal(sample->plan.patches.count && sample->plan.patches.items[0].number == FIRST_NUMBER, !reason);
    module_free(sample);
    return reason;
}

static enum skip_reason verdict(enum arch arch, struct bytes code, u64 next_offset, struct bytes next)
{
    struct sample_module sample;
    module_start(&sample, arch);
    module_add(&sample, 0, code);
    module_add(&sample, next_offset, next);
    return first_verdict(&sample);
}

#define X86(...) verdict(ARCH_X86_64, BYTES(__VA_ARGS__), 64, BYTES(0xc3))
#define ARM(...) verdict(ARCH_ARM64, WORDS(__VA_ARGS__), 64, WORDS(RET))
#define RET 0xd65f03c0
#define NOP 0xd503201f

static void x86_short_functions_need_padding(UNUSED void **state)
{
    assert_int_equal(X86(0xc3), SKIP_NONE);
    assert_int_equal(verdict(ARCH_X86_64, BYTES(0x31, 0xc0, 0xc3), 3, BYTES(0xc3)), SKIP_TOO_SHORT);
    assert_int_equal(verdict(ARCH_X86_64, BYTES(0xf3, 0x0f, 0x1e, 0xfa, 0xc3), 8, BYTES(0xc3)), SKIP_TOO_SHORT);

    struct sample_module sample;
    module_start(&sample, ARCH_X86_64);
    module_add(&sample, 0, BYTES(0xc3));
    memcpy(sample.bytes + 1, (const u8[]){0x31, 0xc0, 0xc3}, 3); /* Code that no symbol owns. */
    assert_int_equal(first_verdict(&sample), SKIP_TOO_SHORT);
}

static void x86_branches_into_the_patch(UNUSED void **state)
{
    /* xor %eax, %eax; 1: inc %eax; dec %edi; jnz 1b; ret */
    assert_int_equal(X86(0x31, 0xc0, 0xff, 0xc0, 0xff, 0xcf, 0x75, 0xfa, 0xc3), SKIP_BRANCH_INTO_PATCH);
    /* 1: inc %eax; dec %edi; nop; jnz 1b; ret */
    assert_int_equal(X86(0xff, 0xc0, 0xff, 0xcf, 0x90, 0x75, 0xf9, 0xc3), SKIP_LOOPS_TO_ENTRY);
    /* The same loop after endbr64. */
    assert_int_equal(X86(0xf3, 0x0f, 0x1e, 0xfa, 0xff, 0xc0, 0xff, 0xcf, 0x90, 0x75, 0xf9, 0xc3),
                     SKIP_BRANCH_INTO_PATCH);
    /* Another function jumps to its second instruction, and then to its first. */
    struct bytes victim = BYTES(0x31, 0xc0, 0x83, 0xc0, 0x01, 0xc3);
    assert_int_equal(verdict(ARCH_X86_64, victim, 0x200, BYTES(0xe9, 0xfd, 0xfd, 0xff, 0xff)), SKIP_BRANCH_INTO_PATCH);
    assert_int_equal(verdict(ARCH_X86_64, victim, 0x200, BYTES(0xe9, 0xfb, 0xfd, 0xff, 0xff)), SKIP_NONE);
    /* mov $0xfa75, %eax only looks as if it held a jump. */
    assert_int_equal(X86(0x31, 0xc0, 0x83, 0xc0, 0x01, 0xb8, 0x75, 0xfa, 0x00, 0x00, 0xc3), SKIP_NONE);
}

static void x86_jump_tables_into_the_patch(UNUSED void **state)
{
    /* xor %eax, %eax; 1: lea TABLE(%rip), %rdx; jmp *%rdx */
    struct bytes code = BYTES(0x31, 0xc0, 0x48, 0x8d, 0x15, 0xf7, 0x07, 0x00, 0x00, 0xff, 0xe2);
    const i64 entries[] = {2 - DATA, BASE + 2, 9 - DATA};
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        struct sample_module sample;
        module_start(&sample, ARCH_X86_64);
        module_add(&sample, 0, code);
        memcpy(sample.bytes + DATA, &entries[i], sizeof entries[i]);
        assert_int_equal(first_verdict(&sample), i < 2 ? SKIP_BRANCH_INTO_PATCH : SKIP_NONE);
    }
}

static void x86_immovable_instructions(UNUSED void **state)
{
    assert_int_equal(X86(0xe3, 0x04, 0x90, 0x90, 0x90, 0x90, 0xc3), SKIP_CANNOT_MOVE); /* jrcxz */
    assert_int_equal(X86(0x50, 0xff, 0xd7, 0x59, 0x90, 0xc3), SKIP_CANNOT_MOVE);       /* It returns into the patch. */
    assert_int_equal(X86(0x50, 0xff, 0x54, 0x24, 0x10, 0xc3), SKIP_CANNOT_MOVE);       /* call *16(%rsp) */
    assert_int_equal(X86(0x06, 0x06, 0x06, 0x06, 0x06), SKIP_CANNOT_MOVE);
}

static void nameless_cold_parts_are_not_functions(UNUSED void **state)
{
    struct sample_module sample;
    module_start(&sample, ARCH_X86_64);
    module_add(&sample, 0, BYTES(0xb8, 1, 0, 0, 0, 0xc3));
    module_add(&sample, 16, BYTES(0x85, 0xff, 0x0f, 0x84, 0xe8, 0xff, 0xff, 0xff, 0xc3));
    sample.module.functions.items[0].name = NULL;
    probe_plan_make(&sample.plan, &sample.module, FIRST_NUMBER);
    assert_false(sample.module.functions.items[0].wanted);
    assert_int_equal(sample.plan.patches.count, 1);
    module_free(&sample);
}

static bool is_timed(enum arch arch, struct bytes code)
{
    struct sample_module sample;
    module_start(&sample, arch);
    module_add(&sample, 0, code);
    sample.module.functions.items[0].probe = PROBE_TIME;
    probe_plan_make(&sample.plan, &sample.module, FIRST_NUMBER);
    bool timed = sample.module.functions.items[0].probe == PROBE_TIME;
    module_free(&sample);
    return timed;
}

static void functions_that_read_their_return_address_are_not_timed(UNUSED void **state)
{
    assert_false(is_timed(ARCH_X86_64, BYTES(0x48, 0x8b, 0x04, 0x24, 0xc3))); /* mov (%rsp), %rax */
    /* push %rbx; sub $16, %rsp; mov N(%rsp), %r8 */
    assert_false(is_timed(ARCH_X86_64, BYTES(0x53, 0x48, 0x83, 0xec, 0x10, 0x4c, 0x8b, 0x44, 0x24, 24, 0xc3)));
    assert_true(is_timed(ARCH_X86_64, BYTES(0x53, 0x48, 0x83, 0xec, 0x10, 0x4c, 0x8b, 0x44, 0x24, 32, 0xc3)));
    /* push %rbp; mov %rsp, %rbp; mov N(%rbp), %rdx */
    assert_false(is_timed(ARCH_X86_64, BYTES(0x55, 0x48, 0x89, 0xe5, 0x48, 0x8b, 0x55, 8, 0xc3)));
    assert_true(is_timed(ARCH_X86_64, BYTES(0x55, 0x48, 0x89, 0xe5, 0x48, 0x8b, 0x55, 16, 0xc3)));
    assert_false(is_timed(ARCH_ARM64, WORDS(0xaa1e03e3, RET))); /* mov x3, x30 */
    assert_true(is_timed(ARCH_ARM64, WORDS(NOP, RET)));
}

static void arm64_verdicts(UNUSED void **state)
{
    assert_int_equal(ARM(RET), SKIP_NONE);
    assert_int_equal(ARM(0xd503245f), SKIP_TOO_SHORT);                               /* bti c */
    assert_int_equal(ARM(NOP, 0xb5ffffe0, RET), SKIP_LOOPS_TO_ENTRY);                /* cbnz x0, .-4 */
    assert_int_equal(ARM(0xd503245f, NOP, 0x3707ffe0, RET), SKIP_BRANCH_INTO_PATCH); /* tbnz w0, 0, .-4 */
    assert_int_equal(ARM(NOP, 0x97ffffff, RET), SKIP_NONE);                          /* It calls itself. */
    assert_int_equal(ARM(0x94000010, RET), SKIP_CANNOT_MOVE);                        /* bl */
}

static __thread u8 *cache;

/* Places the trampolines `shift` bytes above ELF address 0, as the agent would. */
static void place(struct sample_module *sample, u8 *text, u8 *code, i64 shift)
{
    memcpy(code, sample->plan.code.items, sample->plan.code.count);
    vec_each (fixup, &sample->plan.fixups)
        fixup_apply(code + fixup->offset, fixup->kind,
                    fixup->kind == FIXUP_X86_64_CACHE ? (u8 *)&cache - (u8 *)__builtin_thread_pointer() : -shift);
    vec_each (patch, &sample->plan.patches) {
        u8 *entry = text + (patch->address - BASE);
        assert_memory_equal(entry, patch->before, patch->size);
        memcpy(entry, patch->after, patch->size);
        fixup_apply(entry + patch->fixup_offset, patch->fixup_kind, shift);
    }
}

static void expect_arm64_move(u32 instruction, struct bytes expected)
{
    struct sample_module sample;
    module_start(&sample, ARCH_ARM64);
    module_add(&sample, 0, WORDS(instruction, NOP, RET));
    probe_plan_make(&sample.plan, &sample.module, FIRST_NUMBER);
    u8 code[256];
    place(&sample, sample.bytes, code, 0x20000);
    assert_memory_equal(sample.bytes, WORDS(0x14004014).data, 4); /* b 0x20050 */
    struct bytes call = WORDS(FIRST_NUMBER, 0xaa1e03f1, 0x97fffff5, 0xaa1103fe);
    assert_memory_equal(code + 0x4c, call.data, call.size);
    assert_int_equal(sample.plan.code.count, 0x5c + expected.size);
    assert_memory_equal(code + 0x5c, expected.data, expected.size);
    assert_int_equal(probe_plan_step(&sample.plan, 0x58)->kind, STEP_PROBE_LINK_IN_17);
    assert_int_equal(probe_plan_step(&sample.plan, 0x5c)->original, BASE);
    module_free(&sample);
}

/* The function is at 0x10000, and what it displaces goes to 0x2005c. */
static void arm64_moves(UNUSED void **state)
{
    expect_arm64_move(0xd503233f, WORDS(0xd503233f, 0x17ffbfe9));                         /* paciasp */
    expect_arm64_move(0x14000010, WORDS(0x17ffbff9));                                     /* b 0x10040 */
    expect_arm64_move(0xb4000040, WORDS(0xb4000040, 0x17ffbfe9, 0x17ffbfe9));             /* cbz x0, 0x10008 */
    expect_arm64_move(0x36180203, WORDS(0x36180043, 0x17ffbfe9, 0x17ffbff7));             /* tbz w3, 3, 0x10040 */
    expect_arm64_move(0xf0000001, WORDS(0xf0ffff81, 0x17ffbfe9));                         /* adrp x1, 0x13000 */
    expect_arm64_move(0x30004002, WORDS(0x90ffff82, 0x91200442, 0x17ffbfe8));             /* adr x2, 0x10801 */
    expect_arm64_move(0x5c004003, WORDS(0x90ffff90, 0x91200210, 0xfd400203, 0x17ffbfe7)); /* ldr d3, 0x10800 */
}

#if defined(__x86_64__)
/* Appends a random instruction that works on %eax. The helper at 0x400 adds its own return address to it. */
static size_t random_instruction(u8 *text, size_t at, u64 *seed)
{
    struct {
        struct bytes bytes;
        int field; /* Of a displacement to `target`, or 0. */
        size_t target;
    } menu[] = {
        {BYTES(0x90), 0, 0},
        {BYTES(0xff, 0xc0), 0, 0},                                            /* inc %eax */
        {BYTES(0x8d, 0x04, 0x40), 0, 0},                                      /* lea (%rax,%rax,2), %eax */
        {BYTES(0x03, 0x05, 0, 0, 0, 0), 2, DATA},                             /* add DATA(%rip), %eax */
        {BYTES(0x69, 0x05, 0, 0, 0, 0, 0x11, 0x22, 0x33, 0x44), 2, DATA + 4}, /* imul $N, DATA(%rip), %eax */
        {BYTES(0xa8, 0x01, 0x74, 0x02, 0xf7, 0xd0), 0, 0},                    /* test $1, %al; jz 1f; not %eax; 1: */
        {BYTES(0xa8, 0x02, 0x0f, 0x85, 0, 0, 0, 0), 4, 0x410},                /* test $2, %al; jnz OUT */
        {BYTES(0xe8, 0, 0, 0, 0), 1, 0x400},                                  /* call HELPER */
        {BYTES(0xff, 0x15, 0, 0, 0, 0), 2, DATA + 8},                         /* call *POINTER(%rip) */
        {BYTES(0xe9, 0, 0, 0, 0), 1, 0x410},
        {BYTES(0xc3), 0, 0},
    };
    __auto_type choice = &menu[random_below(seed, COUNT_OF(menu))];
    memcpy(text + at, choice->bytes.data, choice->bytes.size);
    i32 distance = (i32)(choice->target - at - choice->bytes.size);
    if (choice->field)
        memcpy(text + at + choice->field, &distance, sizeof distance);
    return at + choice->bytes.size;
}

static u64 return_address;

/* Not even a register that a call may change is touched. */
static __attribute__((noinline)) u32 run(const u8 *function, u32 value)
{
    u64 kept = 0x1122334455667788;
    __asm__ volatile("lea 1f(%%rip), %1; sub $128, %%rsp; call *%3; 1: add $128, %%rsp"
                     : "+a"(value), "=&r"(return_address), "+c"(kept)
                     : "r"(function)
                     : "memory", "cc");
    assert_int_equal(kept, 0x1122334455667788);
    return value;
}

static void x86_patched_code_does_the_same(UNUSED void **state)
{
    u8 *code = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(code, MAP_FAILED);
    u8 *text = code + PAGE, *helper = text + 0x400, *probe = text + 0x420;
    u32 recent[CACHE_ENTRIES / sizeof(u32)];
    for (size_t i = 0; i < COUNT_OF(recent); i++)
        recent[i] = 2 * sizeof(u64);
    cache = (u8 *)recent;
    u64 seed = 1, patched = 0;
    for (int round = 0; round < 2000; round++) {
        struct sample_module sample;
        module_start(&sample, ARCH_X86_64);
        u8 body[64] = {0xf3, 0x0f, 0x1e, 0xfa};
        size_t size = random_below(&seed, 2) * 4;
        for (int i = 0; i < 4; i++)
            size = random_instruction(body, size, &seed);
        body[size++] = 0xc3;
        module_add(&sample, 0, (struct bytes){body, size});
        memcpy(sample.bytes + 0x400, BYTES(0x03, 0x04, 0x24, 0xc3).data, 4);             /* add (%rsp), %eax; ret */
        memcpy(sample.bytes + 0x410, BYTES(0xf7, 0xd8, 0xc3).data, 3);                   /* neg %eax; ret */
        memcpy(sample.bytes + 0x420, BYTES(0xfe, 0x05, 0xea, 0x03, 0, 0, 0xc3).data, 7); /* incb DATA+16(%rip); ret */
        memcpy(sample.bytes + DATA, &seed, sizeof seed);
        memcpy(sample.bytes + DATA + 8, &helper, sizeof helper);
        memcpy(text, sample.bytes, sizeof sample.bytes);
        u32 expected = run(text, (u32)round);

        probe_plan_make(&sample.plan, &sample.module, FIRST_NUMBER);
        place(&sample, text, code, BASE - PAGE);
        /* Every tag leads to one edge, which is this call's in odd rounds. Otherwise the probe is called. */
        u64 block[4] = {1, 0, 0, round % 2 ? function_tag(FIRST_NUMBER) + return_address : 0};
        memcpy(code, &(struct probe_addresses){{(u64)probe}, (u64)block}, sizeof(struct probe_addresses));
        assert_int_equal(run(text, (u32)round), expected);
        assert_int_equal(block[2], round % 2 ? sample.plan.patches.count : 0);
        assert_int_equal(text[DATA + 16], round % 2 ? 0 : sample.plan.patches.count);
        patched += sample.plan.patches.count;
        module_free(&sample);
    }
    assert_true(patched > 1500);
    munmap(code, 2 * PAGE);
}
#endif

static void buckets_are_within_seven_percent(UNUSED void **state)
{
    u64 seed = 2;
    for (int i = 0; i < 10000; i++) {
        u64 ticks = random_next(&seed) >> (19 + random_below(&seed, 45)), middle = bucket_middle(bucket_of(ticks));
        assert_true((middle > ticks ? middle - ticks : ticks - middle) * 100 <= ticks * 7);
    }
    assert_int_equal(bucket_of(UINT64_MAX), BUCKET_COUNT - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(x86_short_functions_need_padding),
        cmocka_unit_test(x86_branches_into_the_patch),
        cmocka_unit_test(x86_jump_tables_into_the_patch),
        cmocka_unit_test(x86_immovable_instructions),
        cmocka_unit_test(nameless_cold_parts_are_not_functions),
        cmocka_unit_test(functions_that_read_their_return_address_are_not_timed),
        cmocka_unit_test(arm64_verdicts),
        cmocka_unit_test(arm64_moves),
#if defined(__x86_64__)
        cmocka_unit_test(x86_patched_code_does_the_same),
#endif
        cmocka_unit_test(buckets_are_within_seven_percent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
