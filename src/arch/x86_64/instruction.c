#include <Zydis/Zydis.h>

#include "arch/x86_64/parts.h"

static enum role role_of_register(ZydisRegister name)
{
    return name == ZYDIS_REGISTER_RSP ? ROLE_SP : name == ZYDIS_REGISTER_RBP ? ROLE_FP : ROLE_OTHER;
}

static enum role role_of(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? role_of_register(operand->reg.value) : ROLE_OTHER;
}

/* The base of a plain base + displacement operand. */
static enum role base_of(const ZydisDecodedOperand *operand)
{
    bool plain = operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.index == ZYDIS_REGISTER_NONE;
    return plain ? role_of_register(operand->mem.base) : ROLE_OTHER;
}

static void add_pop(struct instruction *instruction, enum role value)
{
    instruction_add(instruction, EFFECT_LOAD, value, ROLE_SP, 0);
    instruction_add(instruction, EFFECT_SET, ROLE_SP, value == ROLE_SP ? ROLE_OTHER : ROLE_SP, 8);
}

static bool describe_move(const ZydisDecodedOperand *to, const ZydisDecodedOperand *from,
                          struct instruction *instruction)
{
    if (role_of(to) != ROLE_OTHER && base_of(from) != ROLE_OTHER)
        instruction_add(instruction, EFFECT_LOAD, role_of(to), base_of(from), from->mem.disp.value);
    else if (role_of(to) != ROLE_OTHER)
        instruction_add(instruction, EFFECT_SET, role_of(to), role_of(from), 0);
    else if (base_of(to) != ROLE_OTHER && role_of(from) != ROLE_OTHER)
        instruction_add(instruction, EFFECT_STORE, role_of(from), base_of(to), to->mem.disp.value);
    return instruction->effect_count;
}

/* Returns false for an instruction that has no special meaning for the stack. */
static bool describe_stack(ZydisMnemonic mnemonic, const ZydisDecodedOperand *operands, struct instruction *instruction)
{
    enum role first = role_of(&operands[0]);
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFQ:
        instruction_add(instruction, EFFECT_STORE, first, ROLE_SP, -8);
        instruction_add(instruction, EFFECT_SET, ROLE_SP, ROLE_SP, -8);
        return true;
    case ZYDIS_MNEMONIC_POP:
        add_pop(instruction, first);
        return true;
    case ZYDIS_MNEMONIC_POPFQ:
        add_pop(instruction, ROLE_OTHER);
        return true;
    case ZYDIS_MNEMONIC_LEAVE:
        instruction_add(instruction, EFFECT_SET, ROLE_SP, ROLE_FP, 0);
        add_pop(instruction, ROLE_FP);
        return true;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
        if (operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE || first == ROLE_OTHER)
            return false;
        instruction_add(instruction, EFFECT_SET, first, first,
                        mnemonic == ZYDIS_MNEMONIC_ADD ? operands[1].imm.value.s : -operands[1].imm.value.s);
        return true;
    case ZYDIS_MNEMONIC_LEA:
        instruction_add(instruction, EFFECT_SET, first, base_of(&operands[1]), operands[1].mem.disp.value);
        return first != ROLE_OTHER;
    case ZYDIS_MNEMONIC_MOV:
        return describe_move(&operands[0], &operands[1], instruction);
    default:
        return false;
    }
}

static enum flow flow_of(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *target)
{
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        return FLOW_CALL;
    case ZYDIS_MNEMONIC_RET:
        return FLOW_RETURN;
    case ZYDIS_MNEMONIC_JMP:
        return target->type == ZYDIS_OPERAND_TYPE_IMMEDIATE ? FLOW_JUMP : FLOW_INDIRECT;
    case ZYDIS_MNEMONIC_NOP:
    case ZYDIS_MNEMONIC_ENDBR64:
        return FLOW_PADDING;
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_UD2:
        return FLOW_TRAP;
    default:
        return decoded->meta.category == ZYDIS_CATEGORY_COND_BR ? FLOW_BRANCH : FLOW_NEXT;
    }
}

bool x86_64_decode(struct bytes code, struct instruction *instruction)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!code.size || !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data, code.size, &decoded, operands)))
        return false;
    *instruction = (struct instruction){.size = decoded.length, .flow = flow_of(&decoded, operands)};
    if (instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH)
        instruction->distance = decoded.length + decoded.raw.imm[0].value.s;
    if (instruction->flow == FLOW_RETURN)
        add_pop(instruction, ROLE_LINK);
    if (instruction->flow != FLOW_NEXT || describe_stack(decoded.mnemonic, operands, instruction))
        return true;
    for (const ZydisDecodedOperand *operand = operands; operand < operands + decoded.operand_count; operand++) {
        if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER || !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value);
        instruction_add(instruction, EFFECT_SET, role_of_register(whole), ROLE_OTHER, 0);
    }
    return true;
}

/* The size of the `call r/m64` that starts at `at`, without prefixes; or 0. */
static size_t indirect_call_size(const u8 *at, size_t available)
{
    if (at[0] != 0xff || (at[1] & 0x38) != 0x10)
        return 0;
    unsigned mode = at[1] >> 6, base = at[1] & 7;
    if (mode == 3)
        return 2;
    bool indexed = base == 4;
    if (indexed && available > 2)
        base = at[2] & 7;
    return 2 + indexed + (mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0);
}

enum call_kind x86_64_call_before(struct bytes code, size_t offset)
{
    const u8 *end = code.data + offset;
    if (offset >= 5 && end[-5] == 0xe8)
        return CALL_DIRECT;
    for (size_t size = 2; size <= 7 && size <= offset; size++)
        if (indirect_call_size(end - size, size) == size)
            return CALL_INDIRECT;
    /* int3; nop; HERE: call; nop; int3 */
    bool goexit = offset >= 2 && code.size - offset >= 7 && end[-2] == 0xcc && end[-1] == 0x90 && end[0] == 0xe8 &&
                  end[5] == 0x90 && end[6] == 0xcc;
    return goexit ? CALL_GOROUTINE : CALL_NONE;
}
