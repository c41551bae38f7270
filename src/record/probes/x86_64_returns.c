/*
 * Tells whether a function loads its own return address, as __builtin_return_address(0) does. Unwinders and the loader
 * do, and must not be shown a stub. A wrong yes costs only the function's timing.
 */
#include "record/probes/x86_64_decode.h"

enum {
    PROLOGUE_LIMIT = 48, /* Instructions. */
    RSP = 4,
    RBP = 5,
};

/* Whether `mov DISPLACEMENT(%BASE), %REGISTER` starts here. */
static bool is_load(const u8 *bytes, size_t size, u8 base, i64 displacement)
{
    size_t at = base == RSP ? 4 : 3;
    if (size < at || (bytes[0] & 0xfb) != 0x48 || bytes[1] != 0x8b || (bytes[2] & 7) != base ||
        (base == RSP && bytes[3] != 0x24))
        return false;
    i32 wide = 0;
    switch (bytes[2] >> 6) {
    case 0:
        return base == RSP && displacement == 0;
    case 1:
        return size > at && (int8_t)bytes[at] == displacement;
    case 2:
        memcpy(&wide, bytes + at, min_u64(size - at, sizeof wide));
        return wide == displacement;
    default:
        return false;
    }
}

static bool has_load(struct bytes code, size_t from, u8 base, i64 displacement)
{
    for (const u8 *end = code.data + code.size, *at = code.data + from; end - at > 1; at++) {
        if (!(at = memchr(at + 1, 0x8b, (size_t)(end - at - 1))))
            return false;
        at--;
        if (is_load(at, (size_t)(end - at), base, displacement))
            return true;
    }
    return false;
}

static bool starts_with(const struct decoded *instruction, u8 rex, u8 opcode, u8 modrm)
{
    return instruction->zydis.length >= 3 && !memcmp(instruction->bytes, (const u8[]){rex, opcode, modrm}, 3);
}

bool x86_64_reads_return_address(struct bytes code)
{
    i64 depth = 0;
    size_t offset = 0;
    struct decoded instruction;
    for (int count = 0; count < PROLOGUE_LIMIT && decode(code, 0, offset, &instruction); count++) {
        if (is_load(instruction.bytes, instruction.zydis.length, RSP, depth))
            return true;
        if (depth == 8 && starts_with(&instruction, 0x48, 0x89, 0xe5) &&
            has_load(code, offset, RBP, depth)) /* mov %rsp, %rbp */
            return true;
        if (is(&instruction, ZYDIS_MNEMONIC_CALL) || is(&instruction, ZYDIS_MNEMONIC_POP) ||
            never_falls_through(&instruction))
            break;
        offset = instruction.end;
        if (is(&instruction, ZYDIS_MNEMONIC_PUSH))
            depth += 8;
        else if (starts_with(&instruction, 0x48, 0x83, 0xec) ||
                 starts_with(&instruction, 0x48, 0x81, 0xec)) /* sub $N, %rsp */
            return has_load(code, offset, RSP, depth + instruction.zydis.raw.imm[0].value.s);
    }
    return depth && has_load(code, offset, RSP, depth);
}
