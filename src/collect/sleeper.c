#include "collect/sleeper.h"

#include <sys/uio.h>

#include "base/file.h"
#include "collect/procfs.h"

enum {
    SYSCALL_ARGUMENTS = 6
};

bool sleeper_read(u32 pid, u32 tid, struct sleeper *sleeper, struct raw_wait *wait)
{
    /* "NUMBER ARGUMENT... SP PC", or "-1 SP PC", or "running". */
    AUTO(vec_free) u8_vec text = {0};
    if (!file_read(&text, "/proc/%u/task/%u/syscall", pid, tid) || text.items[0] == 'r')
        return false;
    char *at = (char *)text.items;
    *wait = (struct raw_wait){.syscall = strtol(at, &at, 10), .odds = 1};
    for (size_t i = 0; wait->syscall >= 0 && i < SYSCALL_ARGUMENTS; i++) {
        u64 argument = strtoull(at, &at, 16);
        if (i < COUNT_OF(wait->arguments))
            wait->arguments[i] = argument;
    }
    u64 sp = strtoull(at, &at, 16);
    u8 sp_number = arch_facts(ARCH_NATIVE)->sp;
    sleeper->registers = (struct registers){.pc = strtoull(at, &at, 16), .known = 1U << sp_number};
    sleeper->registers.value[sp_number] = sp;

    /* The read stops where the stack's mapping does. */
    struct iovec to = {sleeper->stack, sizeof sleeper->stack}, from = {(void *)(uintptr_t)sp, sizeof sleeper->stack};
    ssize_t size = process_vm_readv((pid_t)tid, &to, 1, &from, 1, 0);
    struct task_status status;
    if (size <= 0 || !procfs_status(pid, tid, &status))
        return false;
    wait->uninterruptible = status.state == 'D';
    wait->stack = (struct raw_stack){.registers = &sleeper->registers, .copy = {sp, {sleeper->stack, (size_t)size}}};
    return true;
}
