/* The part of DWARF's stack machine that CFI may use. */
#include <dwarf.h>

#include "base/cursor.h"
#include "unwind/machine.h"

enum {
    DEPTH_LIMIT = 32,
    STEP_LIMIT = 1000, /* Expressions can loop. */
};

struct evaluation {
    const struct machine *machine;
    struct bytes whole;
    struct cursor code;
    u64 values[DEPTH_LIMIT];
    unsigned depth;
    enum fault fault;
};

static u64 fail(struct evaluation *state, enum fault fault)
{
    if (!state->fault)
        state->fault = fault;
    return 0;
}

static void push(struct evaluation *state, u64 value)
{
    if (state->depth == DEPTH_LIMIT)
        fail(state, FAULT_INVALID);
    else
        state->values[state->depth++] = value;
}

static u64 pop(struct evaluation *state)
{
    return state->depth ? state->values[--state->depth] : fail(state, FAULT_INVALID);
}

static u64 peek(struct evaluation *state, unsigned below_top)
{
    return below_top < state->depth ? state->values[state->depth - 1 - below_top] : fail(state, FAULT_INVALID);
}

/* Moves the top value down, under the `count - 1` that follow it. */
static void rotate(struct evaluation *state, unsigned count)
{
    if (state->depth < count) {
        fail(state, FAULT_INVALID);
        return;
    }
    u64 *lowest = &state->values[state->depth - count], top = lowest[count - 1];
    memmove(lowest + 1, lowest, (count - 1) * sizeof *lowest);
    *lowest = top;
}

static void jump_if(struct evaluation *state, bool taken)
{
    int16_t distance = (int16_t)cursor_u16(&state->code);
    if (taken && !state->code.failed)
        state->code = cursor_from(state->whole, (u64)(state->code.at - state->whole.data + distance));
}

static u64 load(struct evaluation *state, u64 address, unsigned size)
{
    u64 value;
    if (size == 0 || size > sizeof value)
        return fail(state, FAULT_INVALID);
    if (!machine_load(state->machine, address, &value))
        return fail(state, FAULT_MEMORY);
    return value & UINT64_MAX >> (64 - 8 * size);
}

static u64 register_plus_offset(struct evaluation *state, u64 number)
{
    u64 value = 0;
    fail(state, machine_register(state->machine, number, &value));
    return value + (u64)cursor_sleb(&state->code);
}

static u64 combine(struct evaluation *state, u8 opcode, u64 left, u64 right)
{
    switch (opcode) {
    case DW_OP_and:
        return left & right;
    case DW_OP_or:
        return left | right;
    case DW_OP_xor:
        return left ^ right;
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_div:
        return right ? (u64)((__int128)(i64)left / (i64)right) : fail(state, FAULT_INVALID);
    case DW_OP_mod:
        return right ? left % right : fail(state, FAULT_INVALID);
    case DW_OP_shl:
        return right < 64 ? left << right : 0;
    case DW_OP_shr:
        return right < 64 ? left >> right : 0;
    case DW_OP_shra:
        return (u64)((i64)left >> min_u64(right, 63));
    case DW_OP_eq:
        return left == right;
    case DW_OP_ne:
        return left != right;
    case DW_OP_lt:
        return (i64)left < (i64)right;
    case DW_OP_le:
        return (i64)left <= (i64)right;
    case DW_OP_gt:
        return (i64)left > (i64)right;
    case DW_OP_ge:
        return (i64)left >= (i64)right;
    default:
        return fail(state, FAULT_INVALID);
    }
}

/* Runs an operation that ends by pushing one value, and returns that. */
static u64 produce(struct evaluation *state, u8 opcode)
{
    struct cursor *code = &state->code;
    switch (opcode) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return opcode - DW_OP_lit0;
    case DW_OP_breg0 ... DW_OP_breg31:
        return register_plus_offset(state, opcode - DW_OP_breg0);
    case DW_OP_bregx:
        return register_plus_offset(state, cursor_uleb(code));
    case DW_OP_const1u:
        return cursor_u8(code);
    case DW_OP_const1s:
        return (u64)(int8_t)cursor_u8(code);
    case DW_OP_const2u:
        return cursor_u16(code);
    case DW_OP_const2s:
        return (u64)(int16_t)cursor_u16(code);
    case DW_OP_const4u:
        return cursor_u32(code);
    case DW_OP_const4s:
        return (u64)(i32)cursor_u32(code);
    case DW_OP_const8u:
    case DW_OP_const8s:
        return cursor_u64(code);
    case DW_OP_constu:
    case DW_OP_consts:
        return cursor_leb(code, opcode == DW_OP_consts);
    case DW_OP_dup:
        return peek(state, 0);
    case DW_OP_over:
        return peek(state, 1);
    case DW_OP_pick:
        return peek(state, cursor_u8(code));
    case DW_OP_deref:
        return load(state, pop(state), sizeof(u64));
    case DW_OP_deref_size:
        return load(state, pop(state), cursor_u8(code));
    case DW_OP_plus_uconst:
        return pop(state) + cursor_uleb(code);
    case DW_OP_neg:
        return 0 - pop(state);
    case DW_OP_not:
        return ~pop(state);
    case DW_OP_abs: {
        u64 value = pop(state);
        return (i64)value < 0 ? 0 - value : value;
    }
    default: {
        u64 right = pop(state);
        return combine(state, opcode, pop(state), right);
    }
    }
}

static void step(struct evaluation *state)
{
    u8 opcode = cursor_u8(&state->code);
    if (opcode == DW_OP_drop)
        pop(state);
    else if (opcode == DW_OP_swap || opcode == DW_OP_rot)
        rotate(state, opcode == DW_OP_swap ? 2 : 3);
    else if (opcode == DW_OP_skip || opcode == DW_OP_bra)
        jump_if(state, opcode == DW_OP_skip || pop(state));
    else if (opcode != DW_OP_nop)
        push(state, produce(state, opcode));
}

enum fault expression_evaluate(const struct machine *machine, struct bytes expression, const u64 *first, u64 *result)
{
    struct evaluation state = {.machine = machine, .whole = expression, .code = cursor_over(expression)};
    if (first)
        push(&state, *first);
    for (unsigned steps = 0; steps < STEP_LIMIT && cursor_left(&state.code) && !state.fault; steps++)
        step(&state);
    if (state.code.failed || cursor_left(&state.code))
        fail(&state, FAULT_INVALID);
    *result = pop(&state);
    return state.fault;
}
