/* Trampolines for x86-64. The patch is a five-byte jump, which follows the function's endbr64 if it has one. */
#include <Zydis/Zydis.h>

#include "record/probes/planner.h"

enum {
    JUMP_SIZE = 5,
    OPCODE_CALL = 0xe8,
    OPCODE_JUMP = 0xe9,
    OPCODE_SHORT_JUMP = 0xeb,
    OPCODE_LEA = 0x8d,
    OPCODE_ESCAPE = 0x0f,
    OPCODE_INT3 = 0xcc,
};

struct decoded {
    u64 address, end;
    const u8 *bytes;
    ZydisDecodedInstruction zydis;
};

/* Decodes the instruction at an offset in `code`, which starts at the address `start`. */
static bool decode(struct bytes code, u64 start, u64 offset, struct decoded *instruction)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (offset >= code.size || !ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code.data + offset,
                                                                           code.size - offset, &instruction->zydis)))
        return false;
    instruction->bytes = code.data + offset;
    instruction->address = start + offset;
    instruction->end = instruction->address + instruction->zydis.length;
    return true;
}

static bool is_direct_branch(const struct decoded *instruction)
{
    return instruction->zydis.raw.imm[0].is_relative;
}

static u64 branch_target(const struct decoded *instruction)
{
    return instruction->end + (u64)instruction->zydis.raw.imm[0].value.s;
}

static bool is_rip_relative(const struct decoded *instruction)
{
    const ZydisDecodedInstruction *decoded = &instruction->zydis;
    return decoded->attributes & ZYDIS_ATTRIB_HAS_MODRM && decoded->raw.modrm.mod == 0 && decoded->raw.modrm.rm == 5;
}

static u64 operand_address(const struct decoded *instruction)
{
    return instruction->end + (u64)instruction->zydis.raw.disp.value;
}

static bool is(const struct decoded *instruction, ZydisMnemonic mnemonic)
{
    return instruction->zydis.mnemonic == mnemonic;
}

static bool never_falls_through(const struct decoded *instruction)
{
    return is(instruction, ZYDIS_MNEMONIC_RET) || is(instruction, ZYDIS_MNEMONIC_JMP) ||
           is(instruction, ZYDIS_MNEMONIC_UD2);
}

/* Emitting */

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

static bool emit_displaced(struct planner *planner, const struct decoded *instruction, u64 patch_end)
{
    planner_step(planner, STEP_DISPLACED, instruction->address);
    if (is(instruction, ZYDIS_MNEMONIC_INT3) ||
        (is_rip_relative(instruction) && instruction->zydis.address_width != 64))
        return false;
    if (is(instruction, ZYDIS_MNEMONIC_CALL))
        return instruction->end >= patch_end && emit_call(planner, instruction);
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

static enum skip_reason build(struct planner *planner, const struct probe_function *function, struct bytes code,
                              struct probe_patch *patch)
{
    static const u8 endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    u64 start = function->start;
    u64 offset = code.size >= sizeof endbr64 && !memcmp(code.data, endbr64, sizeof endbr64) ? sizeof endbr64 : 0;
    u64 end = offset + JUMP_SIZE;
    if (code.size < end)
        return SKIP_TOO_SHORT;

    planner_start_trampoline(planner, function, OPCODE_INT3);
    patch->address = start + offset;
    patch->size = JUMP_SIZE;
    patch->fixup_kind = FIXUP_X86_64_RELATIVE;
    patch->after[0] = OPCODE_JUMP;
    u32 distance = planner_offset(planner) - (u32)(start + end);
    memcpy(patch->after + 1, &distance, sizeof distance);

    planner_step(planner, STEP_PROBE, start);
    EMIT(planner, 0xff, 0x15); /* call *PROBE(%rip) */
    emit_distance(planner, function->probe * sizeof(u64));

    struct decoded instruction;
    do {
        if (offset >= function->size)
            return SKIP_TOO_SHORT;
        if (!decode(code, start, offset, &instruction) || !emit_displaced(planner, &instruction, start + end))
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

/*
 * Finding branches. Decoding a large program takes seconds, so every byte is first read as if an instruction started
 * there. That misses nothing, and only the functions in which it finds something are then decoded.
 */

struct search {
    struct planner *planner;
    const struct probe_function *decoded; /* The last one. */
    bool jumps_indirectly;                /* Of `decoded`. */
};

static i64 read_i32(const u8 *bytes)
{
    i32 value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static enum branch_kind kind_of(const struct decoded *branch)
{
    if (is(branch, ZYDIS_MNEMONIC_CALL))
        return BRANCH_CALL;
    return is(branch, ZYDIS_MNEMONIC_JMP) ? BRANCH_JUMP : BRANCH_CONDITIONAL;
}

/* Reports the function's direct branches. Returns false if some of it is not instructions. */
static bool decode_function(struct search *search, const struct probe_function *function)
{
    if (search->decoded == function)
        return true;
    search->jumps_indirectly = false;
    struct bytes code = planner_bytes(search->planner, function->start);
    struct decoded instruction;
    for (u64 offset = 0; offset < function->size; offset += instruction.zydis.length) {
        if (!decode(code, function->start, offset, &instruction))
            return search->decoded = NULL, false;
        if (is_direct_branch(&instruction))
            planner_see_branch(search->planner, instruction.address, branch_target(&instruction),
                               kind_of(&instruction));
        else if (is(&instruction, ZYDIS_MNEMONIC_JMP) && !is_rip_relative(&instruction))
            search->jumps_indirectly = true;
    }
    search->decoded = function;
    return true;
}

static inline void suspect_branch(struct search *search, u64 from, u64 to, enum branch_kind kind)
{
    if (!planner_is_watched(search->planner, to) || !planner_minds_branch(search->planner, from, to, kind))
        return;
    const struct probe_function *function = planner_function(search->planner, from);
    if (!function || !decode_function(search, function))
        planner_see_branch(search->planner, from, to, kind);
}

/* Something holds this address. If it lies within a patch, the function may jump there through a register. */
static void suspect_label(struct search *search, u64 label)
{
    if (!planner_is_watched(search->planner, label))
        return;
    const struct probe_function *function = planner_function(search->planner, label);
    if (function && label != function->start && !function->skipped &&
        (!decode_function(search, function) || search->jumps_indirectly))
        planner_see_branch(search->planner, label, label, BRANCH_JUMP);
}

/* The instruction at `from` takes an address, which may be that of a label or of a table of distances to labels. */
static void suspect_address(struct search *search, u64 from, u64 address)
{
    suspect_label(search, address);
    struct bytes table = planner_bytes(search->planner, address);
    if (table.size < 4 ||
        address + (u64)read_i32(table.data) - search->planner->text_start >= search->planner->text_size)
        return;
    const struct probe_function *function = planner_function(search->planner, from);
    for (size_t at = 0; function && at + 4 <= table.size; at += 4) {
        u64 label = address + (u64)read_i32(table.data + at);
        if (label - search->planner->text_start >= search->planner->text_size || at > function->size * 64)
            break;
        if (label - function->start < function->size)
            suspect_label(search, label);
    }
}

static void search_code(struct search *search, const struct probe_segment *segment)
{
    enum {
        OTHER,
        SHORT,
        NEAR,
        ESCAPE,
        LEA
    };
    static const u8 shapes[256] = {
        [0x70 ... 0x7f] = SHORT, [0xe0 ... 0xe3] = SHORT,  [OPCODE_SHORT_JUMP] = SHORT, [OPCODE_CALL] = NEAR,
        [OPCODE_JUMP] = NEAR,    [OPCODE_ESCAPE] = ESCAPE, [OPCODE_LEA] = LEA};
    for (size_t at = 0; at < segment->bytes.size; at++) {
        const u8 *bytes = segment->bytes.data + at;
        u8 shape = shapes[*bytes];
        if (shape == OTHER)
            continue;
        u64 from = segment->address + at, left = segment->bytes.size - at;
        if (shape == SHORT && left >= 2)
            suspect_branch(search, from, from + 2 + (u64)(int8_t)bytes[1],
                           *bytes == OPCODE_SHORT_JUMP ? BRANCH_JUMP : BRANCH_CONDITIONAL);
        else if (shape == NEAR && left >= 5)
            suspect_branch(search, from, from + 5 + (u64)read_i32(bytes + 1),
                           *bytes == OPCODE_CALL ? BRANCH_CALL : BRANCH_JUMP);
        else if (shape == ESCAPE && left >= 6 && bytes[1] >> 4 == 8)
            suspect_branch(search, from, from + 6 + (u64)read_i32(bytes + 2), BRANCH_CONDITIONAL);
        else if (shape == LEA && left >= 6 && (bytes[1] & 0xc7) == 0x05)
            suspect_address(search, from, from + 6 + (u64)read_i32(bytes + 2));
    }
}

static void find_branches(struct planner *planner, const struct probe_segment *segment)
{
    struct search search = {.planner = planner};
    if (segment->executable)
        search_code(&search, segment);
    /* Tables of whole addresses, and the relocations that fill them in. */
    for (size_t at = -segment->address % sizeof(u64); at + sizeof(u64) <= segment->bytes.size; at += sizeof(u64)) {
        u64 word;
        memcpy(&word, segment->bytes.data + at, sizeof word);
        suspect_label(&search, word);
    }
}

const struct probe_machine probe_machine_x86_64 = {
    .reach = INT32_MAX - 4096, .build = build, .find_branches = find_branches};
