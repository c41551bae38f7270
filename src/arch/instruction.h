/*
 * What an instruction does to the stack, in terms common to every CPU: enough to follow code that has no CFI to its
 * return. arch_facts.decode describes the instruction at the start of some bytes, or returns false.
 */
#pragma once

#include "base/types.h"

/* The registers that matter to a frame. Where a CPU has no link register, a return loads an imaginary one. */
enum role {
    ROLE_SP,
    ROLE_FP,
    ROLE_LINK,
    ROLE_OTHER, /* Any other value. */
};

enum effect_kind {
    EFFECT_SET,   /* value = base + offset */
    EFFECT_LOAD,  /* value = memory[base + offset] */
    EFFECT_STORE, /* memory[base + offset] = value */
};

struct effect {
    enum effect_kind kind;
    enum role value, base;
    i64 offset;
};

enum flow {
    FLOW_NEXT,
    FLOW_PADDING, /* It does nothing, and is what lies between functions or opens one. */
    FLOW_CALL,
    FLOW_JUMP,     /* To `distance`. */
    FLOW_BRANCH,   /* To `distance`, or the next instruction. */
    FLOW_INDIRECT, /* A jump through a register or memory: a tail call, or a switch. */
    FLOW_RETURN,   /* To ROLE_LINK, after the effects. */
    FLOW_TRAP,
};

struct instruction {
    u8 size, effect_count;
    enum flow flow;
    i64 distance;             /* From this instruction's first byte. */
    struct effect effects[4]; /* In order. */
};

static inline void instruction_add(struct instruction *instruction, enum effect_kind kind, enum role value,
                                   enum role base, i64 offset)
{
    if ((value != ROLE_OTHER || kind == EFFECT_STORE) && instruction->effect_count < COUNT_OF(instruction->effects))
        instruction->effects[instruction->effect_count++] = (struct effect){kind, value, base, offset};
}

/* What arch_facts.call_before finds just before an offset into some code. */
enum call_kind {
    CALL_NONE,
    CALL_DIRECT,
    CALL_INDIRECT,
    CALL_GOROUTINE, /* No call, but the place in runtime.goexit to which every goroutine returns. */
};
