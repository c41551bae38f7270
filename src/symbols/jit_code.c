/* The formats are specified in tools/perf/Documentation of the Linux source: jit-interface and jitdump-specification.
 */
#include "symbols/jit_code.h"

#include <ctype.h>

#include "base/cursor.h"

enum {
    SMALLEST_SIZE_CLASS = 6,
    DUMP_MAGIC = 0x4a695444,
    DUMP_HEADER_SIZE = 40,
    DUMP_ARCH_TIMESTAMP = 1,
    RECORD_HEADER_SIZE = 16,
    RECORD_LOAD = 0,
    RECORD_MOVE = 1,
    RECORD_LINES = 2,
    /* V8 marks its dumps, and counts lines' addresses as if an ELF header came before the code. */
    V8_MARK = 0xdeadbeef,
    V8_LINE_SHIFT = 0x40,
    V8_LARGEST_CODE = 1 << 24,
    V8_SPOILT_BYTES = 16,
};

void jit_code_free(struct jit_code *code)
{
    vec_free(&code->functions);
    vec_free(&code->lines);
    strings_free(&code->strings);
    map_free(&code->buckets);
    map_free(&code->by_code_index);
    *code = (struct jit_code){0};
}

/* A function is filed by its start, in buckets as wide as it is long, so only two of each width can hold an address. */
static u64 bucket_key(unsigned size_class, u64 bucket)
{
    return bucket << SMALLEST_SIZE_CLASS | size_class;
}

static u32 add_function(struct jit_code *code, struct jit_function function)
{
    if (!function.size || function.size > UINT32_MAX)
        return 0;
    unsigned size_class = 64 - (unsigned)__builtin_clzll((function.size - 1) | 1 << (SMALLEST_SIZE_CLASS - 1));
    u32 *newest = map_at(&code->buckets, bucket_key(size_class, function.start >> size_class));
    code->size_classes |= UINT64_C(1) << size_class;
    function.older = *newest;
    return *newest = (u32)vec_push(&code->functions, function) + 1;
}

/* Only functions later than `found` are of interest. */
static u32 find_in_bucket(const struct jit_code *code, u64 key, u64 address, u64 time, u32 found)
{
    const u32 *newest = map_find(&code->buckets, key);
    for (u32 number = newest ? *newest : 0; number > found; number = jit_code_function(code, number)->older) {
        const struct jit_function *function = jit_code_function(code, number);
        if (address - function->start < function->size && function->time <= time)
            return number;
    }
    return found;
}

u32 jit_code_find(const struct jit_code *code, u64 address, u64 time)
{
    u32 found = 0;
    for (u64 classes = code->size_classes; classes; classes &= classes - 1) {
        unsigned size_class = (unsigned)__builtin_ctzll(classes);
        for (u64 back = 0; back < 2; back++)
            found = find_in_bucket(code, bucket_key(size_class, (address >> size_class) - back), address, time, found);
    }
    return found;
}

const struct jit_line *jit_code_line(const struct jit_code *code, const struct jit_function *function, u64 offset)
{
    if (!function->line_count)
        return NULL;
    VEC(struct jit_line) lines = {&code->lines.items[function->first_line], function->line_count, 0};
    size_t after = vec_partition(&lines, line, line->offset <= offset);
    return after ? &lines.items[after - 1] : NULL;
}

static void skip_blanks(struct cursor *line)
{
    while (cursor_left(line) && isblank(*line->at))
        cursor_u8(line);
}

static u64 read_hexadecimal(struct cursor *line)
{
    skip_blanks(line);
    if (cursor_left(line) > 2 && line->at[0] == '0' && tolower(line->at[1]) == 'x')
        cursor_u16(line);
    u64 value = 0;
    int digits = 0;
    for (int digit; isxdigit(digit = cursor_u8(line)); digits++)
        value = value << 4 | (u64)(isdigit(digit) ? digit - '0' : tolower(digit) - 'a' + 10);
    if (!digits || digits > 16 || line->failed || !isblank(line->at[-1]))
        cursor_fail(line);
    return value;
}

size_t jit_code_read_map(struct jit_code *code, struct bytes text)
{
    struct cursor rest = cursor_over(text);
    for (const u8 *end; cursor_left(&rest) && (end = memchr(rest.at, '\n', cursor_left(&rest)));) {
        struct cursor line = {rest.at, end > rest.at && end[-1] == '\r' ? end - 1 : end, false};
        rest.at = end + 1;
        struct jit_function function = {.start = read_hexadecimal(&line)};
        function.size = read_hexadecimal(&line);
        skip_blanks(&line);
        function.name = strings_add_bytes(&code->strings, line.at, cursor_left(&line));
        if (function.name)
            add_function(code, function);
    }
    return text.size - cursor_left(&rest);
}

static bool starts_with_address(struct cursor cursor, u64 function)
{
    return cursor_u64(&cursor) - function < V8_LARGEST_CODE;
}

/*
 * The V8 of Node.js 20 frees a path before it writes it, so that its first bytes are the allocator's, NULs among them.
 * What is left of it then ends where the next entry starts, or at the record's padding.
 */
static void read_v8_file(struct jit_code *code, struct cursor *record, struct jit_line *line)
{
    struct cursor path = *record;
    const char *text = cursor_text(record);
    line->file_is_tail = strlen(text) < sizeof(void *);
    if (!line->file_is_tail) {
        line->file = strings_add(&code->strings, text);
        return;
    }
    while (cursor_left(record) && !starts_with_address(*record, code->lines_for))
        cursor_u8(record);
    path.end = record->at;
    cursor_bytes(&path, V8_SPOILT_BYTES);
    line->file = strings_add(&code->strings, cursor_text(&path));
}

/* A function's lines come just before it. */
static void read_lines(struct jit_code *code, struct cursor *record)
{
    code->lines.count -= code->pending_lines;
    code->pending_lines = 0;
    code->lines_for = cursor_u64(record);
    struct jit_line line = {0};
    for (u64 left = cursor_u64(record); left; left--) {
        u64 offset = excess(cursor_u64(record), code->lines_for + (code->from_v8 ? V8_LINE_SHIFT : 0));
        line.line = cursor_u32(record);
        cursor_u32(record);
        if (code->from_v8) {
            read_v8_file(code, record, &line);
        } else {
            const char *file = cursor_text(record);
            line.file = strcmp(file, "\xff") == 0 ? line.file : strings_add(&code->strings, file); /* "As before." */
        }
        if (record->failed)
            return;
        if (offset < line.offset || offset > UINT32_MAX)
            continue;
        line.offset = (u32)offset;
        vec_push(&code->lines, line);
        code->pending_lines++;
    }
}

static void read_load(struct jit_code *code, struct cursor *record, u64 time)
{
    const u8 *body = record->at;
    cursor_bytes(record, 2 * sizeof(u32) + sizeof(u64)); /* The process, the thread and a twin of the address. */
    struct jit_function function = {.start = cursor_u64(record), .time = time};
    function.size = cursor_u64(record);
    u64 code_index = cursor_u64(record);
    function.name = strings_add(&code->strings, cursor_text(record));
    if (!function.name)
        return;
    if (cursor_left(record) >= function.size)
        function.code_offset = code->dump_offset + RECORD_HEADER_SIZE + (u64)(record->at - body);
    if (code->lines_for == function.start) {
        function.first_line = (u32)code->lines.count - code->pending_lines;
        function.line_count = code->pending_lines;
        code->pending_lines = 0;
    }
    *map_at(&code->by_code_index, code_index) = add_function(code, function);
}

static void read_move(struct jit_code *code, struct cursor *record, u64 time)
{
    cursor_bytes(record, 2 * sizeof(u32) + 2 * sizeof(u64)); /* The process, the thread, a twin and the old address. */
    u64 start = cursor_u64(record);
    cursor_u64(record);
    const u32 *moved = map_find(&code->by_code_index, cursor_u64(record));
    if (record->failed || !moved || !*moved)
        return;
    struct jit_function function = *jit_code_function(code, *moved);
    function.start = start;
    function.time = time;
    add_function(code, function);
}

/* Each of these two returns the size of what it read, or 0 if that is not all there. */
static u32 read_header(struct jit_code *code, struct cursor cursor)
{
    size_t available = cursor_left(&cursor);
    u32 magic = cursor_u32(&cursor);
    cursor_u32(&cursor);
    u32 size = cursor_u32(&cursor);
    cursor_u32(&cursor);
    code->from_v8 = cursor_u32(&cursor) == V8_MARK;
    cursor_bytes(&cursor, sizeof(u32) + sizeof(u64));
    code->foreign_clock = cursor_u64(&cursor) & DUMP_ARCH_TIMESTAMP;
    code->damaged = !cursor.failed && (magic != DUMP_MAGIC || size < DUMP_HEADER_SIZE || size > JIT_RECORD_LIMIT);
    return cursor.failed || code->damaged || size > available ? 0 : size;
}

static u32 read_record(struct jit_code *code, struct cursor cursor)
{
    u32 kind = cursor_u32(&cursor), size = cursor_u32(&cursor);
    u64 stamp = cursor_u64(&cursor), time = code->foreign_clock ? 0 : stamp;
    /* A writer that maps its file lengthens it with zeros first. */
    if (cursor.failed || (!kind && !size))
        return 0;
    code->damaged = size < RECORD_HEADER_SIZE || size > JIT_RECORD_LIMIT;
    struct cursor record = cursor_over(cursor_bytes(&cursor, size - RECORD_HEADER_SIZE));
    if (code->damaged || cursor.failed)
        return 0;
    if (kind == RECORD_LOAD)
        read_load(code, &record, time);
    else if (kind == RECORD_MOVE)
        read_move(code, &record, time);
    else if (kind == RECORD_LINES)
        read_lines(code, &record);
    return size;
}

size_t jit_code_read_dump(struct jit_code *code, struct bytes dump)
{
    size_t used = 0;
    for (u32 size = 1; size && !code->damaged; used += size, code->dump_offset += size)
        size = (code->dump_offset ? read_record : read_header)(code, cursor_from(dump, used));
    return used;
}
