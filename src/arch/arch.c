#include "arch/arch.h"

#include "arch/arm64/parts.h"
#include "arch/x86_64/parts.h"

const struct arch_facts *arch_facts(enum arch arch)
{
    return arch == ARCH_ARM64 ? &arm64_facts : &x86_64_facts;
}

static void set_register(struct registers *registers, u8 number, u64 value)
{
    if (number == REGISTER_PC) {
        registers->pc = value;
    } else if (number != REGISTER_OTHER) {
        registers->value[number] = value;
        registers->known |= 1U << number;
    }
}

void registers_from_layout(struct registers *registers, const struct register_layout *layout, const u64 *words)
{
    *registers = (struct registers){0};
    for (unsigned at = 0; at < layout->count; at++)
        set_register(registers, layout->numbers[at], words[at]);
}

void registers_from_perf(struct registers *registers, enum arch arch, u64 mask, const u64 *values)
{
    const struct register_layout *layout = &arch_facts(arch)->perf_layout;
    *registers = (struct registers){0};
    for (unsigned bit = 0; bit < layout->count; bit++)
        if (mask >> bit & 1)
            set_register(registers, layout->numbers[bit], *values++);
}

void registers_from_pt_regs(struct registers *registers, enum arch arch, const u64 *words)
{
    registers_from_layout(registers, &arch_facts(arch)->pt_regs_layout, words);
}

const char *arch_syscall_name(enum arch arch, long number)
{
    return arch_facts(arch)->syscall_name((u64)number);
}
