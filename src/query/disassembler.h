/* Machine code as text, for either CPU on either CPU. One thread only. */
#pragma once

#include "query/annotate.h"

struct disassembly {
    u32 size;       /* At least 1, even for bytes that mean nothing. */
    u64 callee;     /* Where a direct call goes, or 0. */
    u64 slot;       /* Where an indirect call or jump reads its target, if that is fixed; or 0. */
    char text[160]; /* The target of a direct one is its last word. */
};

struct disassembler {
    /* `code` is not empty. */
    void (*decode)(struct disassembler *self, struct bytes code, u64 address, struct disassembly *result);
    void (*close)(struct disassembler *self);
    const char *shortcoming; /* A sentence for the user, or NULL. */
};

struct disassembler *disassembler_open_x86_64(enum assembly_syntax syntax);
struct disassembler *disassembler_open_arm64(void);
