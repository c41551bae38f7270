/* Looks into a traced thread. It may be killed at any moment, which makes these fail. */
#pragma once

#include "arch/arch.h"
#include "base/vec.h"

/* The registers of a stopped thread. arch_facts.syscall says which word is which. */
struct stopped {
    u32 tid;
    bool valid; /* False too for a 32-bit program. */
    u64 words[34];
};

void stopped_read(struct stopped *stopped, u32 tid);
bool stopped_write(const struct stopped *stopped);

/* The number of the system call that it is leaving, or -1. */
long stopped_call(const struct stopped *stopped);

static inline const struct syscall_layout *native_syscall(void)
{
    return &arch_facts(ARCH_NATIVE)->syscall;
}

static inline u64 stopped_argument(const struct stopped *stopped, unsigned index)
{
    return stopped->words[native_syscall()->arguments[index]];
}

static inline i64 stopped_result(const struct stopped *stopped)
{
    return (i64)stopped->words[native_syscall()->result];
}

static inline bool stopped_set_result(struct stopped *stopped, i64 result)
{
    stopped->words[native_syscall()->result] = (u64)result;
    return stopped_write(stopped);
}

/* ptrace with no address. */
bool tracee_request(int request, u32 tid, u64 data);

/* Each returns how many bytes it copied before it met a page that it could not. */
size_t tracee_read(u32 tid, u64 address, void *buffer, size_t size);
size_t tracee_write(u32 tid, u64 address, const void *buffer, size_t size);

/* From /proc/TID/status. Signal N is bit N - 1. */
struct tracee_status {
    u32 pid, parent_pid, tracer, effective_uid, effective_gid;
    u64 pending, caught, ignored; /* `pending` leaves out what is blocked. `ignored` includes by default. */
    u64 preemptions;
    bool has_capabilities, no_new_privileges;
};

bool tracee_status(u32 tid, struct tracee_status *status);

static inline u64 signal_bit(int signal)
{
    return signal ? UINT64_C(1) << (signal - 1) : 0;
}
