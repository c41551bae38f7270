/* The ways to get from a frame's registers to its caller's. None of them changes the machine. */
#pragma once

#include "unwind/machine.h"
#include "unwind/rule.h"

/* The little that most steps recover. */
struct caller {
    u64 pc, sp, fp;
    u64 slot; /* Where `pc` was stored, or 0. */
    bool knows_sp, knows_fp;
};

/* After a frame pointer step on arm64, the stack pointer is not known; but this frame's own record gives it away. */
static inline enum fault find_cfa(const struct machine *machine, const struct rule *rule, u64 *cfa)
{
    u8 base = rule->from_fp ? machine->facts->fp : machine->facts->sp;
    if (machine_knows(machine, base))
        *cfa = machine->registers.value[base] + (u64)rule->cfa_offset;
    else if (rule->fp == SAVED_ON_STACK && machine_knows(machine, machine->facts->fp))
        *cfa = machine->registers.value[machine->facts->fp] - (u64)rule->fp_offset;
    else
        return FAULT_REGISTER;
    return FAULT_NONE;
}

/*
 * Loads a saved register. CFI goes on naming a slot that an epilogue has already popped, which a copy that starts at
 * the stack pointer lacks: the register then has the value again.
 */
static inline enum fault load_saved(const struct machine *machine, u8 number, u64 slot, u64 *value)
{
    if (machine_load(machine, slot, value))
        return FAULT_NONE;
    bool popped = slot < machine->stack.base && machine->stack.base - slot <= machine->facts->red_zone;
    return popped && number != machine->facts->link ? machine_register(machine, number, value) : FAULT_MEMORY;
}

static inline __attribute__((always_inline)) enum fault step_by_rule(const struct machine *machine,
                                                                     const struct rule *rule, struct caller *caller)
{
    const struct arch_facts *facts = machine->facts;
    enum fault fault = find_cfa(machine, rule, &caller->sp);
    if (fault)
        return fault;
    caller->knows_sp = true;
    caller->fp = machine->registers.value[facts->fp];
    if (rule->fp == SAVED_ON_STACK)
        caller->knows_fp = !load_saved(machine, facts->fp, caller->sp + (u64)rule->fp_offset, &caller->fp);
    else
        caller->knows_fp = rule->fp == SAVED_IN_PLACE && machine_knows(machine, facts->fp);
    if (rule->link == SAVED_ON_STACK) {
        caller->slot = caller->sp + (u64)rule->link_offset;
        return machine_load(machine, caller->slot, &caller->pc) ? FAULT_NONE : FAULT_MEMORY;
    }
    caller->slot = 0;
    caller->pc = machine->registers.value[facts->link];
    return machine_knows(machine, facts->link) ? FAULT_NONE : FAULT_INVALID;
}

/* These are guesses: that the frame pointer points at a frame record; that the code has no frame at all; and that it
 * has only the word which aligns the stack for a call, as in Python's perf trampolines. */
enum fault step_by_frame_pointer(const struct machine *machine, struct caller *caller);
enum fault step_as_leaf(const struct machine *machine, struct caller *caller);
enum fault step_as_thunk(const struct machine *machine, struct caller *caller);

/* These two recover every register that they can. `slot` is as in struct caller. */
enum fault step_by_row(const struct machine *machine, const struct row *row, u8 return_column, struct registers *caller,
                       u64 *slot);
enum fault step_over_signal(const struct machine *machine, struct registers *interrupted);
