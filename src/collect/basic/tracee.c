#include "collect/basic/tracee.h"

#include <elf.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/file.h"

bool tracee_request(int request, u32 tid, u64 data)
{
    return syscall(SYS_ptrace, request, tid, 0, data) == 0;
}

void stopped_read(struct stopped *stopped, u32 tid)
{
    struct iovec words = {stopped->words, sizeof stopped->words};
    stopped->tid = tid;
    stopped->valid = ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &words) == 0 &&
                     words.iov_len >= arch_facts(ARCH_NATIVE)->pt_regs_layout.count * sizeof(u64);
}

bool stopped_write(const struct stopped *stopped)
{
    struct iovec words = {(void *)stopped->words, sizeof stopped->words};
    return stopped->valid && ptrace(PTRACE_SETREGSET, stopped->tid, NT_PRSTATUS, &words) == 0;
}

long stopped_call(const struct stopped *stopped)
{
    const struct syscall_layout *layout = native_syscall();
    if (!stopped->valid)
        return -1;
    if (layout->remembered)
        return (long)stopped->words[layout->number];
    u8 before[sizeof(u64)];
    size_t size = layout->instruction.size;
    bool follows_call = tracee_read(stopped->tid, stopped->words[layout->pc] - size, before, size) == size &&
                        memcmp(before, layout->instruction.data, size) == 0;
    return follows_call ? (long)stopped->words[layout->number] : -1;
}

static size_t copy_memory(long call, u32 tid, u64 address, const void *buffer, size_t size)
{
    struct iovec ours = {(void *)buffer, size};
    const u64 theirs[] = {address, size};
    long copied = syscall(call, tid, &ours, 1, theirs, 1, 0);
    return copied > 0 ? (size_t)copied : 0;
}

size_t tracee_read(u32 tid, u64 address, void *buffer, size_t size)
{
    return copy_memory(SYS_process_vm_readv, tid, address, buffer, size);
}

size_t tracee_write(u32 tid, u64 address, const void *buffer, size_t size)
{
    return copy_memory(SYS_process_vm_writev, tid, address, buffer, size);
}

/* The number in this column of the line with this label, or 0. */
static u64 field(const u8_vec *text, const char *label, int column, int base)
{
    char *at = strstr((char *)text->items, label);
    u64 value = 0;
    if (at)
        for (at += strlen(label); column-- >= 0;)
            value = strtoull(at, &at, base);
    return value;
}

bool tracee_status(u32 tid, struct tracee_status *status)
{
    AUTO(vec_free) u8_vec text = {0};
    if (!file_read(&text, "/proc/%u/status", tid))
        return false;
    u64 harmless = signal_bit(SIGCHLD) | signal_bit(SIGURG) | signal_bit(SIGWINCH) | signal_bit(SIGCONT);
    u64 caught = field(&text, "\nSigCgt:", 0, 16);
    *status = (struct tracee_status){
        .pid = (u32)field(&text, "\nTgid:", 0, 10),
        .parent_pid = (u32)field(&text, "\nPPid:", 0, 10),
        .tracer = (u32)field(&text, "\nTracerPid:", 0, 10),
        .effective_uid = (u32)field(&text, "\nUid:", 1, 10),
        .effective_gid = (u32)field(&text, "\nGid:", 1, 10),
        .pending =
            (field(&text, "\nSigPnd:", 0, 16) | field(&text, "\nShdPnd:", 0, 16)) & ~field(&text, "\nSigBlk:", 0, 16),
        .caught = caught,
        .ignored = field(&text, "\nSigIgn:", 0, 16) | (harmless & ~caught),
        .preemptions = field(&text, "\nnonvoluntary_ctxt_switches:", 0, 10),
        .has_capabilities = field(&text, "\nCapPrm:", 0, 16),
        .no_new_privileges = field(&text, "\nNoNewPrivs:", 0, 10),
    };
    return status->pid;
}
