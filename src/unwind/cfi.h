/* Finds and parses the entries of .eh_frame and .debug_frame. For this folder only. */
#pragma once

#include "base/cursor.h"
#include "unwind/unwind.h"

/* A function's description (an FDE), together with the common part (the CIE) that it refers to. */
struct cfi_entry {
    u64 start, end;
    struct bytes initial_instructions, instructions;
    u64 code_factor;
    i64 data_factor;
    u64 return_column;
    u8 pointer_encoding;
    bool is_signal_frame;
    bool from_debug_frame;
};

const struct cfi_input *cfi_input(const struct cfi *cfi);

bool cfi_find_entry(struct cfi *cfi, u64 elf_address, struct cfi_entry *entry);

/* Whether the code at this address is known to start a stack, by its name or as the file's entry point. */
bool cfi_is_root(struct cfi *cfi, u64 elf_address);

/* The machine code from this address to the end of its segment, or none. */
struct bytes cfi_code(const struct cfi *cfi, u64 elf_address);

enum call_kind cfi_call_before(const struct cfi *cfi, u64 elf_address);
