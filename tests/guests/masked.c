// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * Kernel code whose profile is known, for guests only. A write to /proc/masked spends three quarters of its time with
 * interrupts off. It is built into the arm64 kernel, and loaded as a module on x86-64.
 */
#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/spinlock.h>

#define QUARTER 300000L

static DEFINE_SPINLOCK(lock);

static __always_inline void spin_for(long steps)
{
    for (volatile long step = 0; step < steps; step++)
        continue;
}

static noinline void lock_mutex(void)
{
    local_irq_disable();
    spin_lock(&lock);
}

static noinline void unlock_mutex(void)
{
    spin_unlock(&lock);
    local_irq_enable();
#ifdef CONFIG_ARM64
    isb(); /* Ends the emulator's block of code, so that it delivers a pending interrupt here, as hardware would. */
#else
    asm volatile("nop; nop"); /* An interrupt comes one instruction after sti. */
#endif
}

/* Aligned, since the emulator runs a loop much more slowly if it crosses a page. */
static noinline __aligned(128) void masked_work(void)
{
    spin_for(3 * QUARTER);
}

static noinline __aligned(128) void open_work(void)
{
    spin_for(QUARTER);
}

static ssize_t masked_write(struct file *file, const char __user *text, size_t size, loff_t *offset)
{
    lock_mutex();
    masked_work();
    unlock_mutex();
    open_work();
    return size;
}

static const struct proc_ops operations = {.proc_write = masked_write};

static int __init masked_start(void)
{
    return proc_create("masked", 0222, NULL, &operations) ? 0 : -ENOMEM;
}

module_init(masked_start);
MODULE_DESCRIPTION("Works with interrupts off");
MODULE_LICENSE("Dual MIT/GPL");
