#include <elf.h>

#include "arch/arm64/parts.h"

/* mov x8, #139; svc #0 */
static const u8 trampoline[] = {0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4};

/* svc #0; mov x0, #126; mov x8, #94; svc #0 */
static const u32 call_then_exit[] = {0xd4000001, 0xd2800fc0, 0xd2800bc8, 0xd4000001};

/* Everywhere the same: x0 to x30, sp, pc. */
#define LAYOUT                                                                                                        \
    {                                                                                                                 \
        33,                                                                                                           \
        {                                                                                                             \
            0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, \
                29, 30, 31, REGISTER_PC                                                                               \
        }                                                                                                             \
    }

const struct arch_facts arm64_facts = {
    .name = "arm64",
    .elf_machine = EM_AARCH64,
    .sp = 31,
    .fp = 29,
    .link = 30,
    .perf_register_mask = (UINT64_C(1) << 33) - 1,
    .has_link_register = true,
    .signs_returns = true,
    .perf_layout = LAYOUT,
    .pt_regs_layout = LAYOUT,
    .signal_layout = LAYOUT,
    .signal_offset = 128 + 176 + 8, /* Past the siginfo, to ucontext.uc_mcontext, and past its fault address. */
    .trampoline = {trampoline, sizeof trampoline},
    .syscall =
        {
            .request = 8,
            .number = 8,
            .result = 0,
            .arguments = {0, 1, 2, 3, 4, 5},
            .pc = 32,
            .sp = 31,
            .instruction = {(const u8 *)call_then_exit, 4},
            .call_then_exit = {(const u8 *)call_then_exit, sizeof call_then_exit},
        },
    .decode = arm64_decode,
    .call_before = arm64_call_before,
    .syscall_name = arm64_syscall_name,
};
