/*
 * Trampolines for arm64. The patch is one branch, which follows the function's BTI if it has one. x16 and x17 are free
 * at a function's entry, since the linker may put a veneer on any call.
 */
#include "record/probes/planner.h"

enum {
    WORD = 4,
    X16 = 16,
    ZERO_REGISTER = 31,
    THUNKS = sizeof(struct probe_addresses), /* The offset of the jumps to the probes. */
    THUNK_SIZE = 2 * WORD,
};

#define OPCODE_B 0x14000000U
#define OPCODE_BL 0x94000000U
#define OPCODE_ADRP 0x90000000U

static u32 word_at(struct bytes code, u64 offset)
{
    u32 word;
    memcpy(&word, code.data + offset, sizeof word);
    return word;
}

/* The signed field of `width` bits from bit `low`. */
static u64 field(u32 word, int low, int width)
{
    return (u64)((i64)((u64)word << (64 - low - width)) >> (64 - width));
}

/* The width of a conditional branch's distance, which starts at bit 5; or 0 for any other instruction. */
static int conditional_width(u32 word)
{
    if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) /* B.cond, BC.cond; CBZ, CBNZ */
        return 19;
    return (word & 0x7e000000) == 0x36000000 ? 14 : 0; /* TBZ, TBNZ */
}

static u32 branch(u32 opcode, u64 from, u64 to)
{
    return opcode | ((u32)((to - from) / WORD) & 0x03ffffff);
}

static void emit(struct planner *planner, u32 word)
{
    planner_emit(planner, &word, sizeof word);
}

static void emit_jump(struct planner *planner, u64 address)
{
    planner_fixup(planner, planner_offset(planner), FIXUP_ARM64_BRANCH, address);
    emit(planner, branch(OPCODE_B, planner_offset(planner), address));
}

static void emit_page(struct planner *planner, u32 destination, u64 address)
{
    u32 offset = planner_offset(planner);
    planner_fixup(planner, offset, FIXUP_ARM64_PAGE, address);
    emit(planner, OPCODE_ADRP | destination);
    fixup_apply(planner->plan->code.items + offset, FIXUP_ARM64_PAGE,
                (i64)((address & ~0xfffULL) - (offset & ~0xfffU)));
}

static void emit_address(struct planner *planner, u32 destination, u64 address)
{
    emit_page(planner, destination, address);
    emit(planner, 0x91000000 | (u32)(address & 0xfff) << 10 | destination << 5 | destination); /* ADD */
}

/* A load from a literal becomes the same load through x16. */
static bool emit_literal_load(struct planner *planner, u32 word, u64 address)
{
    /* By the V and opc fields: W, X, SW, PRFM; S, D, Q, reserved. */
    static const u32 loads[8] = {0xb9400000, 0xf9400000, 0xb9800000, 0xf9800000, 0xbd400000, 0xfd400000, 0x3dc00000};
    u32 load = loads[(word >> 24 & 4) | word >> 30];
    emit_address(planner, X16, address + field(word, 5, 19) * WORD);
    emit(planner, load | X16 << 5 | (word & 31));
    return load != 0;
}

static bool emit_displaced(struct planner *planner, u32 word, u64 address)
{
    planner_step(planner, STEP_DISPLACED, address);
    int width = conditional_width(word);
    bool is_call = (word & 0xfc000000) == OPCODE_BL || (word & 0xfefff000) == 0xd63f0000;
    bool is_breakpoint = (word & 0xffe0001f) == 0xd4200000;
    if (is_call || is_breakpoint)
        return false;
    if ((word & 0xfc000000) == OPCODE_B) {
        emit_jump(planner, address + field(word, 0, 26) * WORD);
        return true;
    }
    if (width) {
        emit(planner, (word & ~(((1U << width) - 1) << 5)) | 2 << 5); /* Over the jump back. */
        emit_jump(planner, address + WORD);
        emit_jump(planner, address + field(word, 5, width) * WORD);
        return true;
    }
    if ((word & 0x1f000000) == 0x10000000) { /* ADR, ADRP */
        u64 distance = field(word, 5, 19) << 2 | (word >> 29 & 3);
        if (word >> 31)
            emit_page(planner, word & 31, address + (distance << 12));
        else if ((word & 31) != ZERO_REGISTER)
            emit_address(planner, word & 31, address + distance);
    } else if ((word & 0x3b000000) == 0x18000000) {
        if (!emit_literal_load(planner, word, address))
            return false;
    } else {
        emit(planner, word);
    }
    planner_step(planner, STEP_DISPLACED, address + WORD);
    emit_jump(planner, address + WORD);
    return true;
}

static void begin(struct planner *planner)
{
    planner_step(planner, STEP_PROBE_LINK_IN_17, 0);
    for (u32 probe = 0; probe < PROBE_KIND_COUNT; probe++) {
        u32 distance = (probe * (u32)sizeof(u64) - planner_offset(planner)) / WORD;
        emit(planner, 0x58000000 | (distance & 0x7ffff) << 5 | X16); /* LDR x16, PROBE */
        emit(planner, 0xd61f0200);                                   /* BR x16 */
    }
}

static enum skip_reason build(struct planner *planner, const struct probe_function *function, struct bytes code,
                              struct probe_patch *patch)
{
    u64 size = min_u64(code.size, function->size);
    u64 offset = size >= WORD && (word_at(code, 0) & 0xffffff3f) == 0xd503241f ? WORD : 0; /* BTI */
    if (size < offset + WORD)
        return SKIP_TOO_SHORT;
    if (function->start % WORD)
        return SKIP_CANNOT_MOVE;

    planner_align(planner, 16 - WORD, 0);
    emit(planner, patch->number);
    patch->address = function->start + offset;
    patch->size = WORD;
    patch->fixup_kind = FIXUP_ARM64_BRANCH;
    u32 jump = branch(OPCODE_B, patch->address, planner_offset(planner));
    memcpy(patch->after, &jump, sizeof jump);
    planner_watch(planner, patch->address);

    planner_step(planner, STEP_PROBE, function->start);
    emit(planner, 0xaa1e03f1); /* MOV x17, x30 */
    planner_step(planner, STEP_PROBE_LINK_IN_17, function->start);
    emit(planner, branch(OPCODE_BL, planner_offset(planner), THUNKS + (u64)function->probe * THUNK_SIZE));
    emit(planner, 0xaa1103fe); /* MOV x30, x17 */
    return emit_displaced(planner, word_at(code, offset), patch->address) ? SKIP_NONE : SKIP_CANNOT_MOVE;
}

static bool reads_return_address(struct bytes code)
{
    for (size_t at = 0; at + WORD <= code.size; at += WORD)
        if ((word_at(code, at) & ~31U) == 0xaa1e03e0 || word_at(code, at) == 0xd50320ff) /* MOV xN, x30; XPACLRI */
            return true;
    return false;
}

static void find_branches(struct planner *planner, const struct probe_segment *segment)
{
    for (u64 at = -segment->address % WORD; segment->executable && at + WORD <= segment->bytes.size; at += WORD) {
        u32 word = word_at(segment->bytes, at);
        u64 from = segment->address + at;
        int width = conditional_width(word);
        if (!width && (word & 0xfc000000) != OPCODE_B)
            continue;
        u64 to = from + (width ? field(word, 5, width) : field(word, 0, 26)) * WORD;
        /* Constants share the segment, and some of them look like branches. */
        if (planner_is_watched(planner, to) && planner_function(planner, from))
            planner_see_branch(planner, from, to, width ? BRANCH_CONDITIONAL : BRANCH_JUMP);
    }
}

const struct probe_machine probe_machine_arm64 = {.reach = (128 << 20) - 4096,
                                                  .begin = begin,
                                                  .reads_return_address = reads_return_address,
                                                  .build = build,
                                                  .find_branches = find_branches};
