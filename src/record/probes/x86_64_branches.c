/*
 * Finds the x86-64 branches that land on a patch. Decoding a large program takes seconds, so every byte is first read
 * as if an instruction started there. That misses nothing, and only the functions in which it finds something are then
 * decoded.
 */
#include "record/probes/x86_64_decode.h"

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

void x86_64_find_branches(struct planner *planner, const struct probe_segment *segment)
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
