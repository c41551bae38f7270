/* The CPUs that spent knows. A recording from either opens on both, so these facts are data, not build options. */
#pragma once

#include "base/types.h"

/* Recordings store these numbers. */
enum arch {
    ARCH_X86_64 = 1,
    ARCH_ARM64 = 2,
};

#if defined(__x86_64__)
#define ARCH_NATIVE ARCH_X86_64
#elif defined(__aarch64__)
#define ARCH_NATIVE ARCH_ARM64
#else
#error "spent runs on x86-64 and arm64"
#endif

enum {
    REGISTER_COUNT = 32
};

/* A thread's general registers, by DWARF number. */
struct registers {
    u64 pc;
    u64 value[REGISTER_COUNT];
    u32 known; /* Bit N: value[N] holds something. */
};

struct arch_facts {
    const char *name; /* "x86-64" or "arm64". */
    u16 elf_machine;
    u8 sp, fp;   /* DWARF numbers. */
    u8 red_zone; /* Bytes below the stack pointer that may hold saved registers, and so belong in a stack copy. */
    u64 perf_register_mask; /* What to ask for in perf_event_attr.sample_regs_user. */
};

const struct arch_facts *arch_facts(enum arch arch);

/* From a perf sample: `values` has one for each bit of `mask`. */
void registers_from_perf(struct registers *registers, enum arch arch, u64 mask, const u64 *values);

/* From the start of the kernel's `struct pt_regs`, which is also the layout of ptrace's NT_PRSTATUS. */
void registers_from_pt_regs(struct registers *registers, enum arch arch, const u64 *words);

/* A system call's name, or NULL. */
const char *arch_syscall_name(enum arch arch, long number);
