/* Decoded x86-64 instructions. For this folder only. */
#pragma once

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
static inline bool decode(struct bytes code, u64 start, u64 offset, struct decoded *instruction)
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

static inline bool is_direct_branch(const struct decoded *instruction)
{
    return instruction->zydis.raw.imm[0].is_relative;
}

static inline u64 branch_target(const struct decoded *instruction)
{
    return instruction->end + (u64)instruction->zydis.raw.imm[0].value.s;
}

static inline bool is_rip_relative(const struct decoded *instruction)
{
    const ZydisDecodedInstruction *decoded = &instruction->zydis;
    return decoded->attributes & ZYDIS_ATTRIB_HAS_MODRM && decoded->raw.modrm.mod == 0 && decoded->raw.modrm.rm == 5;
}

static inline u64 operand_address(const struct decoded *instruction)
{
    return instruction->end + (u64)instruction->zydis.raw.disp.value;
}

static inline bool is(const struct decoded *instruction, ZydisMnemonic mnemonic)
{
    return instruction->zydis.mnemonic == mnemonic;
}

static inline bool never_falls_through(const struct decoded *instruction)
{
    return is(instruction, ZYDIS_MNEMONIC_RET) || is(instruction, ZYDIS_MNEMONIC_JMP) ||
           is(instruction, ZYDIS_MNEMONIC_UD2);
}

/* As in struct probe_machine. */
bool x86_64_reads_return_address(struct bytes code);
void x86_64_find_branches(struct planner *planner, const struct probe_segment *segment);
