#include "unwind/row.h"

#include <dwarf.h>

enum {
    REMEMBERED_LIMIT = 8
};

struct interpreter {
    const struct cfi_entry *entry;
    struct cursor code;
    u64 address;
    struct row *row;
    struct row initial, remembered[REMEMBERED_LIMIT];
    unsigned depth;
};

/* Vector registers and the like play no part in finding a caller. */
static void set_column(struct interpreter *state, u64 number, struct row_column column)
{
    if (number < REGISTER_COUNT)
        state->row->columns[number] = column;
}

static void restore_column(struct interpreter *state, u64 number)
{
    if (number < REGISTER_COUNT)
        state->row->columns[number] = state->initial.columns[number];
}

static i64 read_offset(struct interpreter *state, bool is_signed)
{
    return (i64)(cursor_leb(&state->code, is_signed) * (u64)state->entry->data_factor);
}

static u8 read_register(struct cursor *code)
{
    return (u8)min_u64(cursor_uleb(code), REGISTER_OTHER);
}

static struct row_column read_expression(struct cursor *code, enum column_kind kind)
{
    struct bytes bytes = cursor_bytes(code, cursor_uleb(code));
    return (struct row_column){.kind = kind, .expression_size = (u32)bytes.size, .expression = bytes.data};
}

/* The operands of an instruction that sets a column, after the column's number. */
static struct row_column read_column(struct interpreter *state, u8 opcode)
{
    switch (opcode) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        return (struct row_column){COLUMN_AT_OFFSET, .offset = read_offset(state, opcode != DW_CFA_offset_extended)};
    case DW_CFA_GNU_negative_offset_extended:
        return (struct row_column){COLUMN_AT_OFFSET, .offset = (i64)(0 - (u64)read_offset(state, false))};
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        return (struct row_column){COLUMN_IS_OFFSET, .offset = read_offset(state, opcode != DW_CFA_val_offset)};
    case DW_CFA_register:
        return (struct row_column){COLUMN_IS_REGISTER, .number = read_register(&state->code)};
    case DW_CFA_expression:
        return read_expression(&state->code, COLUMN_AT_EXPRESSION);
    case DW_CFA_val_expression:
        return read_expression(&state->code, COLUMN_IS_EXPRESSION);
    case DW_CFA_undefined:
        return (struct row_column){.kind = COLUMN_UNDEFINED};
    case DW_CFA_same_value:
        return (struct row_column){.kind = COLUMN_SAME};
    default:
        cursor_fail(&state->code);
        return (struct row_column){0};
    }
}

static void define_cfa(struct interpreter *state, u8 opcode)
{
    struct row_column *cfa = &state->row->cfa;
    if (cfa->kind != COLUMN_IS_REGISTER)
        *cfa = (struct row_column){COLUMN_IS_REGISTER, .number = REGISTER_OTHER};
    if (opcode != DW_CFA_def_cfa_offset && opcode != DW_CFA_def_cfa_offset_sf)
        cfa->number = read_register(&state->code);
    if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset)
        cfa->offset = (i64)cursor_uleb(&state->code);
    else if (opcode != DW_CFA_def_cfa_register)
        cfa->offset = read_offset(state, true);
}

static void run_extended(struct interpreter *state, u8 opcode)
{
    struct cursor *code = &state->code;
    switch (opcode) {
    case DW_CFA_nop:
    case DW_CFA_AARCH64_negate_ra_state:     /* Signatures are stripped whether or not one is announced. */
    case DW_CFA_AARCH64_negate_ra_state - 1: /* The same, signed with the pc too. */
        break;
    case DW_CFA_GNU_args_size:
        cursor_uleb(code);
        break;
    case DW_CFA_set_loc:
        if (state->entry->pointer_encoding != DW_EH_PE_absptr)
            cursor_fail(code);
        state->address = cursor_u64(code);
        break;
    case DW_CFA_advance_loc1:
        state->address += cursor_u8(code) * state->entry->code_factor;
        break;
    case DW_CFA_advance_loc2:
        state->address += cursor_u16(code) * state->entry->code_factor;
        break;
    case DW_CFA_advance_loc4:
        state->address += cursor_u32(code) * state->entry->code_factor;
        break;
    case DW_CFA_restore_extended:
        restore_column(state, cursor_uleb(code));
        break;
    case DW_CFA_remember_state:
        if (state->depth == REMEMBERED_LIMIT)
            cursor_fail(code);
        else
            state->remembered[state->depth++] = *state->row;
        break;
    case DW_CFA_restore_state:
        if (state->depth == 0)
            cursor_fail(code);
        else
            *state->row = state->remembered[--state->depth];
        break;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_register:
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
        define_cfa(state, opcode);
        break;
    case DW_CFA_def_cfa_expression:
        state->row->cfa = read_expression(code, COLUMN_IS_EXPRESSION);
        break;
    default: {
        u64 number = cursor_uleb(code);
        set_column(state, number, read_column(state, opcode));
    }
    }
}

static bool run(struct interpreter *state, struct bytes instructions, u64 until)
{
    state->code = cursor_over(instructions);
    while (cursor_left(&state->code) && state->address <= until) {
        u8 opcode = cursor_u8(&state->code);
        u8 operand = opcode & 0x3f;
        if (opcode - operand == DW_CFA_advance_loc)
            state->address += operand * state->entry->code_factor;
        else if (opcode - operand == DW_CFA_offset)
            set_column(state, operand, read_column(state, DW_CFA_offset_extended));
        else if (opcode - operand == DW_CFA_restore)
            restore_column(state, operand);
        else
            run_extended(state, opcode);
    }
    return !state->code.failed;
}

bool row_at(const struct cfi_entry *entry, u64 elf_address, struct row *row)
{
    /* Not zeroed: the remembered rows are large, and are written before they are read. */
    struct interpreter state;
    state.entry = entry;
    state.address = entry->start;
    state.row = row;
    state.depth = 0;
    state.initial = *row = (struct row){0};
    if (!run(&state, entry->initial_instructions, elf_address))
        return false;
    state.initial = *row;
    return run(&state, entry->instructions, elf_address) && row->cfa.kind != COLUMN_SAME;
}
