#include "unwind/cfi.h"

#include <dwarf.h>

enum {
    ENTRY_CODE_LIMIT = 128 /* How far start-up code without CFI may reach past the entry point. */
};

struct index_row {
    u64 start, offset;
};

/* A section of entries. Unless the linker supplied a search table, one is built when it is first needed. */
struct frame_table {
    struct cfi_section section;
    bool is_debug_frame, indexed;
    VEC(struct index_row) index;
};

struct cfi {
    struct cfi_input input;
    struct frame_table eh_frame, debug_frame, separate_debug_frame;
    struct bytes search_table; /* From .eh_frame_hdr: pairs of 32-bit offsets. */
    bool asked_for_separate;
};

static u64 read_encoded_number(struct cursor *cursor, u8 encoding)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(cursor);
    case DW_EH_PE_udata4:
        return cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return (u64)(i64)(i32)cursor_u32(cursor);
    case DW_EH_PE_udata2:
        return cursor_u16(cursor);
    case DW_EH_PE_sdata2:
        return (u64)(i64)(int16_t)cursor_u16(cursor);
    case DW_EH_PE_uleb128:
        return cursor_uleb(cursor);
    case DW_EH_PE_sleb128:
        return (u64)cursor_sleb(cursor);
    default:
        cursor_fail(cursor);
        return 0;
    }
}

static u64 read_address(struct cursor *cursor, u8 encoding, const struct cfi_section *section)
{
    u64 here = section->address + (u64)(cursor->at - section->bytes.data);
    u64 number = read_encoded_number(cursor, encoding);
    if ((encoding & 0xf0) == DW_EH_PE_pcrel)
        return here + number;
    if (encoding & 0xf0)
        cursor_fail(cursor);
    return number;
}

/* What starts every CIE and FDE. */
struct record {
    struct cursor body;
    u64 next, cie_offset;
    bool is_cie;
};

static bool read_record(const struct frame_table *table, u64 offset, struct record *record)
{
    struct cursor cursor = cursor_from(table->section.bytes, offset);
    u64 size = cursor_u32(&cursor);
    bool wide = size == UINT32_MAX;
    if (wide)
        size = cursor_u64(&cursor);
    u64 body_offset = offset + (wide ? 12 : 4);
    record->body = cursor_over(cursor_bytes(&cursor, size));
    record->next = body_offset + size;
    bool wide_id = wide && table->is_debug_frame;
    u64 id = wide_id ? cursor_u64(&record->body) : cursor_u32(&record->body);
    record->is_cie = table->is_debug_frame ? id == (wide_id ? UINT64_MAX : UINT32_MAX) : id == 0;
    record->cie_offset = table->is_debug_frame ? id : body_offset - id;
    return !cursor.failed && !record->body.failed;
}

static bool read_augmentation(const char *letters, struct cursor data, struct cfi_entry *entry)
{
    for (; *letters; letters++) {
        if (*letters == 'R')
            entry->pointer_encoding = cursor_u8(&data);
        else if (*letters == 'P')
            read_encoded_number(&data, cursor_u8(&data));
        else if (*letters == 'L')
            cursor_u8(&data);
        else if (*letters == 'S')
            entry->is_signal_frame = true;
        else if (*letters != 'B' && *letters != 'G') /* arm64's second signing key, and its tagged stacks. */
            break;
    }
    return !data.failed;
}

static bool read_cie(const struct frame_table *table, u64 offset, struct cfi_entry *entry, bool *augmented)
{
    struct record record;
    if (!read_record(table, offset, &record) || !record.is_cie)
        return false;
    struct cursor *body = &record.body;
    u8 version = cursor_u8(body);
    const char *letters = cursor_text(body);
    if (version >= 4 && cursor_u16(body) != sizeof(u64)) /* The sizes of an address and of a segment. */
        return false;
    entry->code_factor = cursor_uleb(body);
    entry->data_factor = cursor_sleb(body);
    entry->return_column = version == 1 ? cursor_u8(body) : cursor_uleb(body);
    *augmented = letters[0] == 'z';
    if (*augmented && !read_augmentation(letters + 1, cursor_over(cursor_bytes(body, cursor_uleb(body))), entry))
        return false;
    entry->is_signal_frame |= letters[0] == 'S';
    entry->initial_instructions = cursor_bytes(body, cursor_left(body));
    return !body->failed && entry->return_column < REGISTER_COUNT;
}

static bool read_entry(const struct frame_table *table, u64 offset, struct cfi_entry *entry)
{
    struct record record;
    bool augmented;
    *entry = (struct cfi_entry){.from_debug_frame = table->is_debug_frame};
    if (!read_record(table, offset, &record) || record.is_cie || !read_cie(table, record.cie_offset, entry, &augmented))
        return false;
    struct cursor *body = &record.body;
    entry->start = read_address(body, entry->pointer_encoding, &table->section);
    entry->end = entry->start + read_encoded_number(body, entry->pointer_encoding);
    if (augmented)
        cursor_bytes(body, cursor_uleb(body));
    entry->instructions = cursor_bytes(body, cursor_left(body));
    /* The linker leaves the entries of discarded functions at address 0. */
    return !body->failed && entry->start && entry->start < entry->end;
}

static int compare_rows(const void *a, const void *b)
{
    return COMPARE(((const struct index_row *)a)->start, ((const struct index_row *)b)->start);
}

static void build_index(struct frame_table *table)
{
    struct record record;
    struct cfi_entry entry;
    for (u64 offset = 0; read_record(table, offset, &record); offset = record.next)
        if (read_entry(table, offset, &entry))
            vec_push(&table->index, {entry.start, offset});
    vec_sort(&table->index, compare_rows);
    table->indexed = true;
}

/* Each of these two reads the last entry that starts at or before the address. */
static bool search_index(struct frame_table *table, u64 address, struct cfi_entry *entry)
{
    if (!table->indexed)
        build_index(table);
    size_t after = vec_partition(&table->index, row, row->start <= address);
    return after && read_entry(table, table->index.items[after - 1].offset, entry);
}

static bool search_header(const struct cfi *cfi, u64 address, struct cfi_entry *entry)
{
    struct __attribute__((packed, may_alias)) pair {
        i32 start, entry;
    };
    struct {
        const struct pair *items;
        size_t count;
    } pairs = {(const struct pair *)cfi->search_table.data, cfi->search_table.size / sizeof(struct pair)};
    u64 base = cfi->input.eh_frame_hdr.address;
    size_t after = vec_partition(&pairs, pair, pair->start <= (i64)(address - base));
    return after &&
           read_entry(&cfi->eh_frame, base + (u64)pairs.items[after - 1].entry - cfi->eh_frame.section.address, entry);
}

/* Every linker writes this one encoding. With any other, the entries are indexed as if there were no header. */
static struct bytes find_search_table(struct bytes header)
{
    struct cursor cursor = cursor_over(header);
    u8 version = cursor_u8(&cursor);
    u8 pointer_encoding = cursor_u8(&cursor);
    u8 count_encoding = cursor_u8(&cursor);
    if (version != 1 || cursor_u8(&cursor) != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return (struct bytes){0};
    read_encoded_number(&cursor, pointer_encoding);
    u64 count = read_encoded_number(&cursor, count_encoding);
    return cursor_bytes(&cursor, min_u64(count, UINT32_MAX) * 2 * sizeof(i32));
}

struct cfi *cfi_new(const struct cfi_input *input)
{
    struct cfi *cfi = NEW(struct cfi);
    cfi->input = *input;
    cfi->eh_frame.section = input->eh_frame;
    cfi->debug_frame.section = input->debug_frame;
    cfi->debug_frame.is_debug_frame = cfi->separate_debug_frame.is_debug_frame = true;
    cfi->search_table = find_search_table(input->eh_frame_hdr.bytes);
    return cfi;
}

void cfi_free(struct cfi *cfi)
{
    if (!cfi)
        return;
    vec_free(&cfi->eh_frame.index);
    vec_free(&cfi->debug_frame.index);
    vec_free(&cfi->separate_debug_frame.index);
    free(cfi);
}

const struct cfi_input *cfi_input(const struct cfi *cfi)
{
    return &cfi->input;
}

static bool search_eh_frame(struct cfi *cfi, u64 address, struct cfi_entry *entry)
{
    return cfi->search_table.size ? search_header(cfi, address, entry) : search_index(&cfi->eh_frame, address, entry);
}

static bool covers(const struct cfi_entry *entry, u64 address)
{
    return entry->start <= address && address < entry->end;
}

bool cfi_find_entry(struct cfi *cfi, u64 elf_address, struct cfi_entry *entry)
{
    if (search_eh_frame(cfi, elf_address, entry) && covers(entry, elf_address))
        return true;
    if (search_index(&cfi->debug_frame, elf_address, entry) && covers(entry, elf_address))
        return true;
    if (!cfi->asked_for_separate && cfi->input.find_debug_frame)
        cfi->separate_debug_frame.section.bytes = cfi->input.find_debug_frame(cfi->input.context);
    cfi->asked_for_separate = true;
    return search_index(&cfi->separate_debug_frame, elf_address, entry) && covers(entry, elf_address);
}

bool cfi_function_bounds(struct cfi *cfi, u64 elf_address, u64 *start, u64 *end)
{
    struct cfi_entry entry;
    if (!cfi_find_entry(cfi, elf_address, &entry))
        return false;
    *start = entry.start;
    *end = entry.end;
    return true;
}

void cfi_each_function(struct cfi *cfi, void (*visit)(void *context, u64 start, u64 end), void *context)
{
    struct record record;
    struct cfi_entry entry;
    for (u64 offset = 0; read_record(&cfi->eh_frame, offset, &record); offset = record.next)
        if (read_entry(&cfi->eh_frame, offset, &entry))
            visit(context, entry.start, entry.end);
}

/* Whether the code from the entry point runs straight to the address, with no CFI on the way. */
static bool is_entry_code(struct cfi *cfi, u64 address)
{
    u64 at = cfi->input.entry;
    struct cfi_entry entry;
    if (!at || address - at >= ENTRY_CODE_LIMIT || (search_eh_frame(cfi, address, &entry) && entry.end > at))
        return false;
    struct instruction instruction;
    while (arch_facts(cfi->input.arch)->decode(cfi_code(cfi, at), &instruction)) {
        at += instruction.size;
        if (address < at)
            return true;
        if (instruction.flow != FLOW_NEXT && instruction.flow != FLOW_CALL && instruction.flow != FLOW_PADDING)
            break;
    }
    return false;
}

bool cfi_is_root(struct cfi *cfi, u64 elf_address)
{
    return is_entry_code(cfi, elf_address) ||
           (cfi->input.is_root && cfi->input.is_root(cfi->input.context, elf_address));
}

struct bytes cfi_code(const struct cfi *cfi, u64 elf_address)
{
    struct cursor cursor = cursor_from(cfi->input.text.bytes, elf_address - cfi->input.text.address);
    return cursor_bytes(&cursor, cursor_left(&cursor));
}

enum call_kind cfi_call_before(const struct cfi *cfi, u64 elf_address)
{
    u64 offset = elf_address - cfi->input.text.address;
    if (!offset || offset > cfi->input.text.bytes.size)
        return CALL_NONE;
    return arch_facts(cfi->input.arch)->call_before(cfi->input.text.bytes, offset);
}
