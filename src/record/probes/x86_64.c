/* Trampolines for x86-64. The patch is a five-byte jump, which follows the function's endbr64 if it has one. */
#include "record/probes/x86_64_decode.h"

#define EMIT(planner, ...) planner_emit(planner, (const u8[]){__VA_ARGS__}, sizeof((const u8[]){__VA_ARGS__}))

/* The last four bytes of an instruction: the distance to an offset in the trampolines. */
static void emit_distance(struct planner *planner, u64 offset)
{
    u32 distance = (u32)offset - (planner_offset(planner) + 4);
    planner_emit(planner, &distance, sizeof distance);
}

/* Likewise, to an address in the module. */
static void emit_module_distance(struct planner *planner, u64 address)
{
    planner_fixup(planner, planner_offset(planner), FIXUP_X86_64_RELATIVE, address);
    emit_distance(planner, address);
}

static void emit_jump(struct planner *planner, u64 address)
{
    EMIT(planner, OPCODE_JUMP);
    emit_module_distance(planner, address);
}

static void emit_copy(struct planner *planner, const struct decoded *instruction)
{
    u32 start = planner_offset(planner);
    planner_emit(planner, instruction->bytes, instruction->zydis.length);
    if (!is_rip_relative(instruction))
        return;
    u32 field = start + instruction->zydis.raw.disp.offset;
    u32 distance = (u32)operand_address(instruction) - planner_offset(planner);
    memcpy(planner->plan->code.items + field, &distance, sizeof distance);
    planner_fixup(planner, field, FIXUP_X86_64_RELATIVE, operand_address(instruction));
}

static bool reads_stack_pointer(const struct decoded *instruction)
{
    const ZydisDecodedInstructionRaw *raw = &instruction->zydis.raw;
    return raw->modrm.rm == 4 && !raw->rex.B && (raw->modrm.mod == 3 || raw->sib.base == 4);
}

/*
 * The callee must see the original return address. A plain push would leave the CPU's return predictor one entry
 * short, and every return up the stack would miss; so this makes a real call, and then corrects what it pushed.
 */
static bool emit_call(struct planner *planner, const struct decoded *call)
{
    if (!is_direct_branch(call) && (call->zydis.raw.modrm.reg != 2 || reads_stack_pointer(call)))
        return false;
    EMIT(planner, OPCODE_CALL, 1, 0, 0, 0);
    planner_step(planner, STEP_DISPLACED, call->end);
    EMIT(planner, OPCODE_INT3);
    planner_step(planner, STEP_PROBE, call->address);
    EMIT(planner, 0x48, 0x89, 0x44, 0x24, 0xf8); /* mov %rax, -8(%rsp) */
    EMIT(planner, 0x48, OPCODE_LEA, 0x05);       /* lea END(%rip), %rax */
    emit_module_distance(planner, call->end);
    EMIT(planner, 0x48, 0x89, 0x04, 0x24);       /* mov %rax, (%rsp) */
    EMIT(planner, 0x48, 0x8b, 0x44, 0x24, 0xf8); /* mov -8(%rsp), %rax */
    if (is_direct_branch(call)) {
        emit_jump(planner, branch_target(call));
    } else {
        u32 modrm = planner_offset(planner) + call->zydis.raw.modrm.offset;
        emit_copy(planner, call);
        planner->plan->code.items[modrm] ^= (0x2 ^ 0x4) << 3; /* CALL is FF /2, and JMP is FF /4. */
    }
    return true;
}

/*
 * Better still, a call that starts at the patch's last byte leaves room for `call *-8(%rsp)` to end where it did. That
 * suits the commonest case, a call after `sub $8, %rsp`.
 */
static void emit_call_in_place(struct planner *planner, const struct decoded *call, struct probe_patch *patch)
{
    EMIT(planner, 0x48, 0x89, 0x44, 0x24, 0xf0); /* mov %rax, -16(%rsp) */
    EMIT(planner, 0x48, OPCODE_LEA, 0x05);       /* lea TARGET(%rip), %rax */
    emit_module_distance(planner, branch_target(call));
    EMIT(planner, 0x48, 0x89, 0x44, 0x24, 0xf8); /* mov %rax, -8(%rsp) */
    EMIT(planner, 0x48, 0x8b, 0x44, 0x24, 0xf0); /* mov -16(%rsp), %rax */
    emit_jump(planner, patch->address + JUMP_SIZE);
    memcpy(patch->after + JUMP_SIZE, (const u8[]){0xff, 0x54, 0x24, 0xf8}, PATCH_SIZE_LIMIT - JUMP_SIZE);
    patch->size = PATCH_SIZE_LIMIT;
}

static bool emit_branch(struct planner *planner, const struct decoded *branch)
{
    u8 opcode = branch->zydis.opcode;
    if (is(branch, ZYDIS_MNEMONIC_JMP))
        EMIT(planner, OPCODE_JUMP);
    else if (opcode >> 4 == (branch->zydis.opcode_map == ZYDIS_OPCODE_MAP_0F ? 8 : 7))
        EMIT(planner, OPCODE_ESCAPE, 0x80 | (opcode & 0xf));
    else
        return false; /* LOOP, JRCXZ and XBEGIN have no long form. */
    emit_module_distance(planner, branch_target(branch));
    return true;
}

static bool emit_displaced(struct planner *planner, const struct decoded *instruction, struct probe_patch *patch)
{
    planner_step(planner, STEP_DISPLACED, instruction->address);
    if (is(instruction, ZYDIS_MNEMONIC_INT3) ||
        (is_rip_relative(instruction) && instruction->zydis.address_width != 64))
        return false;
    if (is(instruction, ZYDIS_MNEMONIC_CALL) && is_direct_branch(instruction) &&
        instruction->end == patch->address + PATCH_SIZE_LIMIT) {
        emit_call_in_place(planner, instruction, patch);
        return true;
    }
    if (is(instruction, ZYDIS_MNEMONIC_CALL))
        return instruction->end >= patch->address + JUMP_SIZE && emit_call(planner, instruction);
    if (is_direct_branch(instruction))
        return emit_branch(planner, instruction);
    emit_copy(planner, instruction);
    return true;
}

/* Whether the offsets [from, to) hold only what is put between functions to align them. */
static bool is_padding(struct bytes code, u64 from, u64 to)
{
    struct decoded filler;
    for (; from < to; from = filler.end)
        if (!decode(code, 0, from, &filler) || !(is(&filler, ZYDIS_MNEMONIC_NOP) || is(&filler, ZYDIS_MNEMONIC_INT3)))
            return false;
    return true;
}

/* Emits the instructions that the patch covers, and the jump back. */
static enum skip_reason emit_body(struct planner *planner, const struct probe_function *function, struct bytes code,
                                  struct probe_patch *patch)
{
    u64 start = function->start, offset = patch->address - start, end = offset + JUMP_SIZE;
    struct decoded instruction;
    do {
        if (offset >= function->size)
            return SKIP_TOO_SHORT;
        if (!decode(code, start, offset, &instruction) || !emit_displaced(planner, &instruction, patch))
            return SKIP_CANNOT_MOVE;
        planner_watch(planner, instruction.address);
        offset = instruction.end - start;
    } while (offset < end && !never_falls_through(&instruction));

    if (!is_padding(code, offset, end))
        return offset < function->size ? SKIP_BRANCH_INTO_PATCH : SKIP_TOO_SHORT;
    for (u64 padding = offset; padding < end; padding++)
        planner_watch(planner, start + padding);
    if (!never_falls_through(&instruction) && !is(&instruction, ZYDIS_MNEMONIC_CALL)) {
        planner_step(planner, STEP_DISPLACED, instruction.end);
        emit_jump(planner, instruction.end);
    }
    return SKIP_NONE;
}

static void emit_probe_call(struct planner *planner, const struct probe_function *function, u32 number)
{
    EMIT(planner, 0xa9); /* test $NUMBER, %eax */
    planner_emit(planner, &number, sizeof number);
    EMIT(planner, 0xff, 0x15); /* call *PROBE(%rip) */
    emit_distance(planner, offsetof(struct probe_addresses, probes) + function->probe * sizeof(u64));
}

static void emit_restore(struct planner *planner)
{
    EMIT(planner, 0x48, 0x8b, 0x44, 0x24, 0xf8); /* mov -8(%rsp), %rax */
    EMIT(planner, 0x48, 0x8b, 0x4c, 0x24, 0xf0); /* mov -16(%rsp), %rcx */
}

/*
 * Counts an edge that the thread's cache has seen lately, with no taken branch: those, not instructions, are what a
 * small function's time is made of. Returns the offset just after the short jump that it takes for any other edge.
 */
static u32 emit_count(struct planner *planner, u32 number)
{
    u64 tag = function_tag(number);
    EMIT(planner, 0x48, 0x89, 0x44, 0x24, 0xf8); /* mov %rax, -8(%rsp) */
    EMIT(planner, 0x48, 0x89, 0x4c, 0x24, 0xf0); /* mov %rcx, -16(%rsp) */
    EMIT(planner, 0x48, 0xb9);                   /* movabs $TAG, %rcx */
    planner_emit(planner, &tag, sizeof tag);
    EMIT(planner, 0x48, 0x03, 0x0c, 0x24);                           /* add (%rsp), %rcx */
    EMIT(planner, 0x89, 0xc8);                                       /* mov %ecx, %eax */
    EMIT(planner, 0x25, RECENT_MASK & 0xff, RECENT_MASK >> 8, 0, 0); /* and $RECENT_MASK, %eax */
    EMIT(planner, 0x64, 0x48, 0x03, 0x04, 0x25, 0, 0, 0, 0);         /* add %fs:CACHE, %rax */
    vec_push(&planner->plan->fixups, {planner_offset(planner) - 4, FIXUP_X86_64_CACHE});
    EMIT(planner, 0x8b, 0x40, CACHE_RECENT); /* mov CACHE_RECENT(%rax), %eax */
    EMIT(planner, 0x48, 0x03, 0x05);         /* add BLOCK(%rip), %rax */
    emit_distance(planner, offsetof(struct probe_addresses, block));
    EMIT(planner, 0x48, 0x39, 0x48, EDGE_TAG); /* cmp %rcx, EDGE_TAG(%rax) */
    EMIT(planner, 0x75, 0);                    /* jne */
    u32 after_jump = planner_offset(planner);
    EMIT(planner, 0x48, 0x8b, 0x0d); /* mov BLOCK(%rip), %rcx */
    emit_distance(planner, offsetof(struct probe_addresses, block));
    EMIT(planner, 0x8b, 0x09);       /* mov (%rcx), %ecx */
    EMIT(planner, 0x48, 0x01, 0x08); /* add %rcx, (%rax) */
    emit_restore(planner);
    return after_jump;
}

/* The body is at most 60 bytes, so short jumps reach. */
static enum skip_reason emit_counting_trampoline(struct planner *planner, const struct probe_function *function,
                                                 struct bytes code, struct probe_patch *patch)
{
    planner_step(planner, STEP_COUNT, function->start);
    u32 after_jump = emit_count(planner, patch->number), body = planner_offset(planner);
    enum skip_reason reason = emit_body(planner, function, code, patch);
    planner->plan->code.items[after_jump - 1] = (u8)(planner_offset(planner) - after_jump);
    planner_step(planner, STEP_PROBE, function->start);
    emit_restore(planner);
    emit_probe_call(planner, function, patch->number);
    u8 back = (u8)(body - (planner_offset(planner) + 2));
    EMIT(planner, OPCODE_SHORT_JUMP, back);
    return reason;
}

static enum skip_reason build(struct planner *planner, const struct probe_function *function, struct bytes code,
                              struct probe_patch *patch)
{
    static const u8 endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    u64 offset = code.size >= sizeof endbr64 && !memcmp(code.data, endbr64, sizeof endbr64) ? sizeof endbr64 : 0;
    if (code.size < offset + JUMP_SIZE)
        return SKIP_TOO_SHORT;

    planner_align(planner, 0, OPCODE_INT3);
    patch->address = function->start + offset;
    patch->size = JUMP_SIZE;
    patch->fixup_offset = 1;
    patch->fixup_kind = FIXUP_X86_64_RELATIVE;
    patch->after[0] = OPCODE_JUMP;
    u32 distance = planner_offset(planner) - (u32)(patch->address + JUMP_SIZE);
    memcpy(patch->after + patch->fixup_offset, &distance, sizeof distance);

    if (function->probe == PROBE_COUNT)
        return emit_counting_trampoline(planner, function, code, patch);
    planner_step(planner, STEP_PROBE, function->start);
    emit_probe_call(planner, function, patch->number);
    return emit_body(planner, function, code, patch);
}

const struct probe_machine probe_machine_x86_64 = {.reach = INT32_MAX - 4096,
                                                   .reads_return_address = x86_64_reads_return_address,
                                                   .build = build,
                                                   .find_branches = x86_64_find_branches};
