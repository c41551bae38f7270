/* Copies the current task's registers and the live part of its stack. */
#pragma once

#include "collect/bpf/kernel.h"

#include "collect/bpf/records.h"

/* A thread's stack is taken to be its own if the pointer is this near the top. */
#define OWN_STACK_BYTES (8ULL << 20)

static __always_inline bool is_kernel_address(u64 address)
{
    return (i64)address < 0;
}

/*
 * The first thread's frames end at its arguments. The C libraries keep any other thread's own data just above its
 * stack, and point a register at it. Returns 0 for a stack that the program made itself, as Go and fibers do.
 */
static __always_inline u64 live_stack_bytes(struct task_struct *task, u64 base)
{
    u64 size = task->mm->start_stack + 2 * sizeof(u64) - base;
    if (size < OWN_STACK_BYTES)
        return size;
#ifdef __TARGET_ARCH_arm64
    size = task->thread.uw.tp_value - base;
#else
    u64 self = 0;
    bpf_probe_read_user(&self, sizeof self, (void *)task->thread.fsbase);
    size = self == task->thread.fsbase ? self - base : 0;
#endif
    return size < OWN_STACK_BYTES ? size : 0;
}

struct page_copy {
    u8 *to;
    u64 from, size, limit;
    u64 copied;
    bool skips_holes;
};

static long copy_page(u32 index, struct page_copy *copy)
{
    u64 first_page = copy->from & ~(u64)(PAGE_BYTES - 1);
    u64 offset = index ? first_page + (u64)index * PAGE_BYTES - copy->from : 0;
    if (offset >= copy->size)
        return 1;
    u64 size = PAGE_BYTES - ((copy->from + offset) & (PAGE_BYTES - 1));
    if (size > copy->size - offset)
        size = copy->size - offset;
    barrier_var(offset);
    barrier_var(size);
    if (offset > copy->limit || size > PAGE_BYTES)
        return 1;
    /* A failed read leaves zeros. The first page may be nothing but an untouched red zone. */
    if (bpf_probe_read_user(copy->to + offset, size, (void *)(copy->from + offset)) && index && !copy->skips_holes)
        return 1;
    copy->copied = offset + size;
    return 0;
}

/* Returns how many bytes were copied: at most `limit`, a constant, and at most `room`. */
static __always_inline u64 copy_user_stack(u8 *to, struct task_struct *task, u64 base, u64 limit, u64 room)
{
    u64 size = live_stack_bytes(task, base);
    bool whole = size && size <= limit && size <= room;
    if (!whole)
        size = size && size < MAX_SHORT_STACK_BYTES ? size : MAX_SHORT_STACK_BYTES;
    if (size > room)
        return 0;
    barrier_var(size);
    if (size > limit)
        return 0;
    /* One read is quickest, but fails whole if any page is absent. */
    if (whole && !bpf_probe_read_user(to, size, (void *)base))
        return size;
    struct page_copy copy = {to, base, size, limit, .skips_holes = whole};
    bpf_loop(limit / PAGE_BYTES + 1, copy_page, &copy, 0);
    return copy.copied;
}

struct stack_request {
    void *context;    /* The program's, if kernel frames are wanted. */
    u32 kernel_depth; /* A constant. */
    bool user, user_bytes;
    u64 limit, room;
};

/* Fills in `stack` and what follows it, and returns the size of what follows. */
static __always_inline u64 capture_stack(struct stack_record *stack, struct stack_request request)
{
    u8 *after = (u8 *)(stack + 1);
    i64 chain_bytes = request.context ? bpf_get_stack(request.context, after, request.kernel_depth * 8, 0) : 0;
    barrier_var(chain_bytes);
    if ((u64)chain_bytes > MAX_KERNEL_DEPTH * 8)
        chain_bytes = 0;
    stack->kernel_depth = (u64)chain_bytes / 8;
    stack->size = 0;

    struct task_struct *task = bpf_get_current_task_btf();
    stack->has_registers = request.user && task->mm && !(task->flags & (PF_KTHREAD | PF_IO_WORKER));
    if (!stack->has_registers)
        return chain_bytes;
    bpf_probe_read_kernel(stack->registers, sizeof stack->registers, (void *)bpf_task_pt_regs(task));
    stack->base = stack->registers[WORD_SP] - RED_ZONE;
    if (request.user_bytes)
        stack->size = copy_user_stack(after + chain_bytes, task, stack->base, request.limit, request.room);
    return chain_bytes + stack->size;
}
