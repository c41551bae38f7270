#include <elf.h>

#include "arch/x86_64/parts.h"

/* DWARF's numbering. */
enum {
    RAX,
    RDX,
    RCX,
    RBX,
    RSI,
    RDI,
    RBP,
    RSP,
    R8,
    R9,
    R10,
    R11,
    R12,
    R13,
    R14,
    R15,
    RETURN_COLUMN,
    RIP = REGISTER_PC,
    SKIP = REGISTER_OTHER,
};

/* mov $15, %rax; syscall */
static const u8 trampoline[] = {0x48, 0xc7, 0xc0, 0x0f, 0x00, 0x00, 0x00, 0x0f, 0x05};

/* syscall; mov $126, %edi; mov $231, %eax; syscall */
static const u8 call_then_exit[16] = {0x0f, 0x05, 0xbf, 126, 0, 0, 0, 0xb8, 231, 0, 0, 0, 0x0f, 0x05};

const struct arch_facts x86_64_facts = {
    .name = "x86-64",
    .elf_machine = EM_X86_64,
    .sp = RSP,
    .fp = RBP,
    .link = RETURN_COLUMN,
    .red_zone = 128,
    .perf_register_mask = 0xff01ff, /* Not the flags or the segments. */
    .counters_raise_nmis = true,
    .perf_layout = {24, {RAX,  RBX,  RCX,  RDX,  RSI, RDI, RBP, RSP, RIP, SKIP, SKIP, SKIP,
                         SKIP, SKIP, SKIP, SKIP, R8,  R9,  R10, R11, R12, R13,  R14,  R15}},
    .pt_regs_layout = {20, {R15, R14, R13, R12, RBP, RBX,  R11, R10,  R9,   R8,
                            RAX, RCX, RDX, RSI, RDI, SKIP, RIP, SKIP, SKIP, RSP}},
    .signal_layout = {17, {R8, R9, R10, R11, R12, R13, R14, R15, RDI, RSI, RBP, RBX, RDX, RAX, RCX, RSP, RIP}},
    .signal_offset = 40, /* ucontext.uc_mcontext */
    .trampoline = {trampoline, sizeof trampoline},
    .syscall =
        {
            .request = 10,
            .number = 15,
            .result = 10,
            .arguments = {14, 13, 12, 7, 9, 8},
            .pc = 16,
            .sp = 19,
            .remembered = true,
            .instruction = {call_then_exit, 2},
            .call_then_exit = {call_then_exit, sizeof call_then_exit},
        },
    .decode = x86_64_decode,
    .call_before = x86_64_call_before,
    .syscall_name = x86_64_syscall_name,
};
