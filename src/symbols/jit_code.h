/* What a runtime has said about the code that it generated in one process, over time. All zeros is nothing yet. */
#pragma once

#include "base/strings.h"

/* Text is an id in `strings`. */
struct jit_line {
    u32 offset; /* From the function's start. */
    u32 file, line;
    bool file_is_tail; /* Only the end of the path is known. */
};

struct jit_function {
    u64 start, size;
    u64 time;        /* The timestamp from which it is there; 0 if the runtime did not say. */
    u64 code_offset; /* Where the jitdump file has its bytes, or 0. */
    u32 name;        /* Text, as the runtime wrote it. */
    u32 first_line, line_count;
    u32 older; /* The function before it in its bucket. */
};

struct jit_code {
    VEC(struct jit_function) functions; /* Function N is item N - 1. */
    VEC(struct jit_line) lines;
    struct strings strings;
    MAP(u64, u32) buckets;
    u64 size_classes; /* Bit N: some function is up to 2^N bytes long. */

    /* The state of the jitdump parser. */
    MAP(u64, u32) by_code_index;
    u64 dump_offset, lines_for;
    u32 pending_lines;
    bool foreign_clock, from_v8, damaged;
};

void jit_code_free(struct jit_code *code);

/* Of the functions that had covered the address by that time, the number of the latest; or 0. */
u32 jit_code_find(const struct jit_code *code, u64 address, u64 time);

static inline const struct jit_function *jit_code_function(const struct jit_code *code, u32 number)
{
    return &code->functions.items[number - 1];
}

/* The last line that starts at or before the offset, or NULL. */
const struct jit_line *jit_code_line(const struct jit_code *code, const struct jit_function *function, u64 offset);

enum {
    JIT_RECORD_LIMIT = 64 << 20 /* No line or record may be longer. */
};

/*
 * Each takes the next bytes of its kind of file, and returns how many made whole lines or records. The rest are to be
 * given again, with what follows them. A jitdump that makes no sense sets `damaged`, and is read no further.
 */
size_t jit_code_read_map(struct jit_code *code, struct bytes text);
size_t jit_code_read_dump(struct jit_code *code, struct bytes dump);
