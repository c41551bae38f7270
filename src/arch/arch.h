/* The CPUs that spent knows. A recording from either opens on both, so these facts are data, not build options. */
#pragma once

#include "arch/instruction.h"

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

/* Registers as the kernel lays them out in words: the DWARF number of each, or one of these. */
enum {
    REGISTER_PC = 0xfe,
    REGISTER_OTHER = 0xff,
};

struct register_layout {
    u8 count;
    u8 numbers[REGISTER_COUNT + 1];
};

/* Which words of `struct pt_regs` a system call uses. */
struct syscall_layout {
    u8 request; /* Where a program puts the call's number. */
    u8 number;  /* Where it is found afterwards. */
    u8 result, arguments[6], pc, sp;
    /* At a signal stop, the arguments are intact, `number` is -1 outside a call, and the call can still be restarted.
     */
    bool remembered;
    struct bytes instruction;
    struct bytes call_then_exit; /* Whole words of code that make a call, and exit with 126 if it returns. */
};

struct arch_facts {
    const char *name; /* "x86-64" or "arm64". */
    u16 elf_machine;
    u8 sp, fp;   /* DWARF numbers. */
    u8 link;     /* The DWARF number of the return address: a register, or a column that stands for the pc. */
    u8 red_zone; /* Bytes below the stack pointer that may hold saved registers, and so belong in a stack copy. */
    u64 perf_register_mask; /* What to ask for in perf_event_attr.sample_regs_user. */

    /* A call leaves its return address in `link`, and a frame record may lie anywhere in its frame. */
    bool has_link_register;
    bool signs_returns;       /* The unused high bits of a return address may hold a signature. */
    bool counters_raise_nmis; /* Whatever the kernel's configuration. */
    struct register_layout perf_layout, pt_regs_layout, signal_layout;
    u32 signal_offset;       /* From the stack pointer in a signal trampoline to the interrupted registers. */
    struct bytes trampoline; /* The two instructions that return from a signal. */
    struct syscall_layout syscall;

    /* See arch/instruction.h. */
    bool (*decode)(struct bytes code, struct instruction *instruction);
    enum call_kind (*call_before)(struct bytes code, size_t offset);

    const char *(*syscall_name)(u64 number);
};

const struct arch_facts *arch_facts(enum arch arch);

/* From one word for each entry of `layout`. */
void registers_from_layout(struct registers *registers, const struct register_layout *layout, const u64 *words);

/* From a perf sample: `values` has one for each bit of `mask`. */
void registers_from_perf(struct registers *registers, enum arch arch, u64 mask, const u64 *values);

/* From the start of the kernel's `struct pt_regs`, which is also the layout of ptrace's NT_PRSTATUS. */
void registers_from_pt_regs(struct registers *registers, enum arch arch, const u64 *words);

/* A system call's name, or NULL. */
const char *arch_syscall_name(enum arch arch, long number);
