#include "unwind/step.h"

enum fault step_by_frame_pointer(const struct machine *machine, struct caller *caller)
{
    const struct arch_facts *facts = machine->facts;
    u64 record = machine->registers.value[facts->fp];
    /* Go on arm64 keeps its record one word below the stack pointer. */
    if (!machine_knows(machine, facts->fp) || record % sizeof(u64) ||
        record + sizeof(u64) < machine->registers.value[facts->sp])
        return FAULT_INVALID;
    *caller = (struct caller){
        .slot = record + sizeof(u64),
        .sp = record + 2 * sizeof(u64),
        .knows_sp = !facts->has_link_register,
    };
    caller->knows_fp = machine_load(machine, record, &caller->fp);
    return machine_load(machine, caller->slot, &caller->pc) ? FAULT_NONE : FAULT_MEMORY;
}

enum fault step_as_leaf(const struct machine *machine, struct caller *caller)
{
    static const struct rule pushed = {.cfa_offset = 8, .link = SAVED_ON_STACK, .link_offset = -8};
    static const struct rule linked = {.link = SAVED_IN_PLACE};
    return step_by_rule(machine, machine->facts->has_link_register ? &linked : &pushed, caller);
}

enum fault step_as_thunk(const struct machine *machine, struct caller *caller)
{
    static const struct rule aligned = {.cfa_offset = 16, .link = SAVED_ON_STACK, .link_offset = -8};
    return machine->facts->has_link_register ? FAULT_INVALID : step_by_rule(machine, &aligned, caller);
}

/* `cfa` is NULL for the CFA's own column. */
static enum fault recover(const struct machine *machine, const struct row_column *column, u8 number, const u64 *cfa,
                          u64 *value, u64 *slot)
{
    struct bytes expression = {column->expression, column->expression_size};
    u64 from_cfa = (cfa ? *cfa : 0) + (u64)column->offset;
    enum fault fault;
    switch (column->kind) {
    case COLUMN_SAME:
        *value = machine->registers.value[number];
        return machine_knows(machine, number) ? FAULT_NONE : FAULT_REGISTER;
    case COLUMN_IS_OFFSET:
        *value = from_cfa;
        return FAULT_NONE;
    case COLUMN_IS_REGISTER:
        fault = machine_register(machine, column->number, value);
        *value += (u64)column->offset;
        return fault;
    case COLUMN_IS_EXPRESSION:
        return expression_evaluate(machine, expression, cfa, value);
    case COLUMN_AT_OFFSET:
        *slot = from_cfa;
        return load_saved(machine, number, *slot, value);
    case COLUMN_AT_EXPRESSION:
        fault = expression_evaluate(machine, expression, cfa, slot);
        return fault ? fault : load_saved(machine, number, *slot, value);
    default:
        return FAULT_INVALID;
    }
}

enum fault step_by_row(const struct machine *machine, const struct row *row, u8 return_column, struct registers *caller,
                       u64 *slot)
{
    const struct arch_facts *facts = machine->facts;
    u64 cfa = 0, other_slot;
    *caller = (struct registers){0};
    *slot = 0;
    enum fault fault = recover(machine, &row->cfa, facts->sp, NULL, &cfa, &other_slot);
    if (!fault)
        fault = recover(machine, &row->columns[return_column], return_column, &cfa, &caller->pc, slot);
    if (fault)
        return fault;
    for (u8 number = 0; number < REGISTER_COUNT; number++)
        if (number != return_column &&
            !recover(machine, &row->columns[number], number, &cfa, &caller->value[number], &other_slot))
            caller->known |= 1U << number;
    if (row->columns[facts->sp].kind == COLUMN_SAME || !(caller->known >> facts->sp & 1))
        caller->value[facts->sp] = cfa;
    caller->known |= 1U << facts->sp;
    return FAULT_NONE;
}

enum fault step_over_signal(const struct machine *machine, struct registers *interrupted)
{
    const struct arch_facts *facts = machine->facts;
    const struct register_layout *layout = &facts->signal_layout;
    u64 words[COUNT_OF(layout->numbers)];
    if (!machine_knows(machine, facts->sp))
        return FAULT_REGISTER;
    u64 context = machine->registers.value[facts->sp] + facts->signal_offset;
    for (unsigned at = 0; at < layout->count; at++)
        if (!machine_load(machine, context + at * sizeof(u64), &words[at]))
            return FAULT_MEMORY;
    registers_from_layout(interrupted, layout, words);
    return FAULT_NONE;
}
