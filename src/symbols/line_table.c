#include "symbols/line_table.h"

#include <dwarf.h>

#include "base/cursor.h"

struct reader {
    struct line_table *table;
    const struct line_sections *sections;
    bool long_offsets;
    u8 instruction_size, line_range, opcode_base;
    int8_t line_base;
    struct bytes operand_counts; /* Of the standard opcodes, from 1. */
    text_vec directories;
};

static u64 read_offset(const struct reader *reader, struct cursor *cursor)
{
    return reader->long_offsets ? cursor_u64(cursor) : cursor_u32(cursor);
}

/* A field of a version 5 directory or file entry: text, or else a number. */
static const char *read_field(const struct reader *reader, struct cursor *cursor, u64 form, u64 *number)
{
    switch (form) {
    case DW_FORM_string:
        return cursor_text(cursor);
    case DW_FORM_strp:
    case DW_FORM_line_strp: {
        struct bytes strings = form == DW_FORM_strp ? reader->sections->str : reader->sections->line_str;
        struct cursor text = cursor_from(strings, read_offset(reader, cursor));
        return cursor_text(&text);
    }
    case DW_FORM_udata:
        *number = cursor_uleb(cursor);
        break;
    case DW_FORM_data1:
        *number = cursor_u8(cursor);
        break;
    case DW_FORM_data2:
        *number = cursor_u16(cursor);
        break;
    case DW_FORM_data4:
    case DW_FORM_data8:
    case DW_FORM_data16:
        cursor_bytes(cursor, form == DW_FORM_data4 ? 4 : form == DW_FORM_data8 ? 8 : 16);
        break;
    case DW_FORM_block:
        cursor_bytes(cursor, cursor_uleb(cursor));
        break;
    default:
        cursor_fail(cursor);
    }
    return "";
}

/* Directory 0 is the unit's own folder. */
static void add_file(struct reader *reader, const char *name, u64 directory)
{
    bool listed = directory && directory < reader->directories.count;
    vec_push(&reader->table->files, {listed ? reader->directories.items[directory] : "", name});
}

static void read_described_entries(struct reader *reader, struct cursor *header, bool are_files)
{
    u8 field_count = cursor_u8(header);
    const struct cursor formats = *header;
    for (int i = 0; i < 2 * field_count; i++)
        cursor_uleb(header);
    for (u64 left = cursor_uleb(header); left && field_count && !header->failed; left--) {
        struct cursor format = formats;
        const char *path = "";
        u64 directory = 0;
        for (int i = 0; i < field_count; i++) {
            u64 meaning = cursor_uleb(&format), number = 0;
            const char *text = read_field(reader, header, cursor_uleb(&format), &number);
            path = meaning == DW_LNCT_path ? text : path;
            directory = meaning == DW_LNCT_directory_index ? number : directory;
        }
        if (are_files)
            add_file(reader, path, directory);
        else
            vec_push(&reader->directories, path);
    }
}

/* Before version 5, both lists count from 1 and end with an empty name. */
static void read_plain_entries(struct reader *reader, struct cursor *header)
{
    vec_push(&reader->directories, "");
    for (const char *name; *(name = cursor_text(header));)
        vec_push(&reader->directories, name);
    add_file(reader, "", 0);
    for (const char *name; *(name = cursor_text(header));) {
        add_file(reader, name, cursor_uleb(header));
        cursor_uleb(header); /* Its time and size. */
        cursor_uleb(header);
    }
}

/* Leaves the cursor at the program. */
static bool read_header(struct reader *reader, struct cursor *unit)
{
    u16 version = cursor_u16(unit);
    if (version >= 5)
        cursor_u16(unit); /* The sizes of an address and a segment. */
    struct cursor header = cursor_over(cursor_bytes(unit, read_offset(reader, unit)));
    reader->instruction_size = cursor_u8(&header);
    cursor_bytes(&header, version >= 4 ? 2 : 1); /* Operations per instruction, and whether rows are statements. */
    reader->line_base = (int8_t)cursor_u8(&header);
    reader->line_range = cursor_u8(&header);
    reader->opcode_base = cursor_u8(&header);
    reader->operand_counts = cursor_bytes(&header, (u64)reader->opcode_base - 1);
    if (header.failed || version < 2 || version > 5 || !reader->line_range)
        return false;
    if (version == 5) {
        read_described_entries(reader, &header, false);
        read_described_entries(reader, &header, true);
    } else {
        read_plain_entries(reader, &header);
    }
    return true;
}

/* Of several rows for one address, the last counts. */
static void add_row(struct line_table *table, const struct line_row *row)
{
    bool first = table->rows.count == *vec_last(&table->first_rows);
    if (first || row->address > vec_last(&table->rows)->address)
        vec_push(&table->rows, *row);
    else if (row->address == vec_last(&table->rows)->address)
        *vec_last(&table->rows) = *row;
}

static void end_sequence(struct line_table *table, u64 start, u64 end)
{
    u32 first = *vec_last(&table->first_rows);
    /* Linkers leave discarded code at 0 or 1, or at the very top. */
    if (first == table->rows.count || start <= 1 || end <= start) {
        table->rows.count = first;
        return;
    }
    spans_add(&table->sequences, table->rows.items[first].address, end, (u32)table->first_rows.count - 1);
    vec_push(&table->first_rows, (u32)table->rows.count);
}

static void run_standard_opcode(const struct reader *reader, struct cursor *program, u8 opcode, struct line_row *row)
{
    switch (opcode) {
    case DW_LNS_copy:
        add_row(reader->table, row);
        break;
    case DW_LNS_advance_pc:
        row->address += cursor_uleb(program) * reader->instruction_size;
        break;
    case DW_LNS_advance_line:
        row->line += (u32)cursor_sleb(program);
        break;
    case DW_LNS_set_file:
        row->file = (u32)cursor_uleb(program);
        break;
    case DW_LNS_const_add_pc:
        row->address += (u64)((UINT8_MAX - reader->opcode_base) / reader->line_range) * reader->instruction_size;
        break;
    case DW_LNS_fixed_advance_pc:
        row->address += cursor_u16(program);
        break;
    default:
        for (int left = reader->operand_counts.data[opcode - 1]; left; left--)
            cursor_uleb(program);
    }
}

static void run_program(const struct reader *reader, struct cursor *program)
{
    const struct line_row initial = {.file = 1, .line = 1};
    struct line_row row = initial;
    u64 start = 0;
    while (cursor_left(program)) {
        u8 opcode = cursor_u8(program);
        if (opcode >= reader->opcode_base) {
            int step = opcode - reader->opcode_base;
            row.address += (u64)(step / reader->line_range) * reader->instruction_size;
            row.line += (u32)(reader->line_base + step % reader->line_range);
            add_row(reader->table, &row);
            continue;
        }
        if (opcode) {
            run_standard_opcode(reader, program, opcode, &row);
            continue;
        }
        struct cursor extended = cursor_over(cursor_bytes(program, cursor_uleb(program)));
        opcode = cursor_u8(&extended);
        if (opcode == DW_LNE_set_address) {
            row.address = cursor_left(&extended) == sizeof(u32) ? cursor_u32(&extended) : cursor_u64(&extended);
            start = start ?: row.address;
        } else if (opcode == DW_LNE_end_sequence) {
            end_sequence(reader->table, start, row.address);
            row = initial;
            start = 0;
        }
    }
}

void line_table_read(struct line_table *table, const struct line_sections *sections, u64 offset)
{
    struct cursor cursor = cursor_from(sections->line, offset);
    u64 size = cursor_u32(&cursor);
    struct reader reader = {.table = table, .sections = sections, .long_offsets = size == DWARF3_LENGTH_64_BIT};
    struct cursor unit = cursor_over(cursor_bytes(&cursor, reader.long_offsets ? cursor_u64(&cursor) : size));
    *table = (struct line_table){0};
    vec_push(&table->first_rows, 0);
    if (read_header(&reader, &unit))
        run_program(&reader, &unit);
    spans_finish(&table->sequences);
    vec_free(&reader.directories);
}

void line_table_free(struct line_table *table)
{
    vec_free(&table->files);
    vec_free(&table->rows);
    vec_free(&table->sequences);
    vec_free(&table->first_rows);
}

const struct line_row *line_table_find(const struct line_table *table, u64 address, size_t *following)
{
    const struct address_span *sequence = spans_find(&table->sequences, address);
    if (!sequence)
        return NULL;
    const u32 *first = &table->first_rows.items[sequence->value];
    VEC(struct line_row) rows = {&table->rows.items[first[0]], first[1] - first[0], 0};
    size_t after = vec_partition(&rows, row, row->address <= address);
    *following = rows.count - after;
    return &rows.items[after - 1];
}
