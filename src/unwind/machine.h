/* What the rules of a frame can see: its registers and the copied stack. */
#pragma once

#include "unwind/unwind.h"

/* Why a value could not be had. */
enum fault {
    FAULT_NONE,
    FAULT_MEMORY,   /* It lies outside the copy. */
    FAULT_REGISTER, /* It needs a register that is not known. */
    FAULT_INVALID,
};

struct machine {
    const struct arch_facts *facts;
    struct registers registers;
    struct stack_copy stack;
};

static inline bool machine_load(const struct machine *machine, u64 address, u64 *value)
{
    u64 offset = address - machine->stack.base;
    if (offset >= excess(machine->stack.bytes.size, sizeof *value - 1))
        return false;
    memcpy(value, machine->stack.bytes.data + offset, sizeof *value);
    return true;
}

static inline bool machine_knows(const struct machine *machine, u64 number)
{
    return number < REGISTER_COUNT && (machine->registers.known >> number & 1);
}

static inline enum fault machine_register(const struct machine *machine, u64 number, u64 *value)
{
    if (number == machine->facts->link && !machine->facts->has_link_register)
        *value = machine->registers.pc;
    else if (machine_knows(machine, number))
        *value = machine->registers.value[number];
    else
        return FAULT_REGISTER;
    return FAULT_NONE;
}

/* Evaluates a DWARF expression. Its stack starts with `*first`, unless that is NULL. */
enum fault expression_evaluate(const struct machine *machine, struct bytes expression, const u64 *first, u64 *result);
