#include "unwind/rule.h"

static bool is_trampoline_at(const struct cfi *cfi, u64 address)
{
    struct bytes wanted = arch_facts(cfi_input(cfi)->arch)->trampoline;
    struct bytes code = cfi_code(cfi, address);
    return code.size >= wanted.size && memcmp(code.data, wanted.data, wanted.size) == 0;
}

static bool is_in_trampoline(const struct cfi *cfi, u64 address, enum site site)
{
    const struct arch_facts *facts = arch_facts(cfi_input(cfi)->arch);
    if (site == SITE_RETURN)
        return is_trampoline_at(cfi, address + 1);
    return is_trampoline_at(cfi, address) ||
           is_trampoline_at(cfi, address + facts->syscall.instruction.size - facts->trampoline.size);
}

static bool compile_column(const struct row_column *column, u8 *saved, i32 *offset)
{
    if (column->kind == COLUMN_AT_OFFSET) {
        *saved = SAVED_ON_STACK;
        *offset = (i32)column->offset;
        return *offset == column->offset;
    }
    *saved = column->kind == COLUMN_SAME ? SAVED_IN_PLACE : SAVED_NOWHERE;
    return column->kind == COLUMN_SAME || column->kind == COLUMN_UNDEFINED;
}

static struct rule compile_row(const struct arch_facts *facts, const struct cfi_entry *entry, const struct row *row)
{
    if (row->columns[entry->return_column].kind == COLUMN_UNDEFINED)
        return (struct rule){.kind = RULE_ROOT};
    const struct row_column *sp = &row->columns[facts->sp];
    struct rule rule = {.cfa_offset = (i32)row->cfa.offset, .from_fp = row->cfa.number == facts->fp};
    bool plain = row->cfa.kind == COLUMN_IS_REGISTER && (rule.from_fp || row->cfa.number == facts->sp) &&
                 rule.cfa_offset == row->cfa.offset && entry->return_column == facts->link && !entry->is_signal_frame &&
                 (sp->kind == COLUMN_SAME || (sp->kind == COLUMN_IS_OFFSET && sp->offset == 0)) &&
                 compile_column(&row->columns[facts->link], &rule.link, &rule.link_offset) &&
                 compile_column(&row->columns[facts->fp], &rule.fp, &rule.fp_offset);
    rule.kind = plain ? RULE_PLAIN : RULE_GENERAL;
    return rule;
}

/* The cases that CFI leaves out or gets wrong. Gives RULE_NONE for ordinary code. */
static enum rule_kind recognise(struct cfi *cfi, u64 address, enum site site, bool has_cfi)
{
    if (is_in_trampoline(cfi, address, site))
        return RULE_SIGNAL;
    bool checkable = site == SITE_RETURN && cfi_code(cfi, address).size;
    enum call_kind call = checkable ? cfi_call_before(cfi, address + 1) : CALL_DIRECT;
    if (call == CALL_GOROUTINE || cfi_is_root(cfi, address))
        return RULE_ROOT;
    return call == CALL_NONE && !has_cfi ? RULE_PLANTED : RULE_NONE;
}

struct rule rule_compile(struct cfi *cfi, u64 elf_address, enum site site)
{
    if (site == SITE_DISTRUSTED)
        return rule_trace(cfi, elf_address, site);
    struct cfi_entry entry;
    struct row row;
    bool found = cfi_find_entry(cfi, elf_address, &entry) && row_at(&entry, elf_address, &row);
    /* An address at the very end of an entry may be the start of whatever comes next. */
    bool inside = found && (entry.is_signal_frame || site != SITE_RETURN || elf_address + 1 < entry.end);
    /* The usual case reads neither the code nor the symbols, so their pages stay on disk. */
    if (!inside || entry.is_signal_frame || entry.from_debug_frame) {
        enum rule_kind kind = recognise(cfi, elf_address, site, inside);
        if (kind != RULE_NONE)
            return (struct rule){.kind = kind};
    }
    return found ? compile_row(arch_facts(cfi_input(cfi)->arch), &entry, &row) : rule_trace(cfi, elf_address, site);
}

bool rule_is_planted_return(struct cfi *cfi, u64 elf_address)
{
    return recognise(cfi, elf_address - 1, SITE_RETURN, true) != RULE_NONE;
}

bool cfi_is_entry(struct cfi *cfi, u64 elf_address)
{
    const struct arch_facts *facts = arch_facts(cfi_input(cfi)->arch);
    struct cfi_entry entry;
    struct row row;
    if (!cfi_find_entry(cfi, elf_address, &entry) || !row_at(&entry, elf_address, &row))
        return false;
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if (number != facts->link && row.columns[number].kind != COLUMN_SAME)
            return false;
    struct rule rule = compile_row(facts, &entry, &row);
    if (rule.kind != RULE_PLAIN || rule.from_fp)
        return false;
    if (facts->has_link_register)
        return rule.cfa_offset == 0 && rule.link == SAVED_IN_PLACE;
    return rule.cfa_offset == 8 && rule.link == SAVED_ON_STACK && rule.link_offset == -8;
}
