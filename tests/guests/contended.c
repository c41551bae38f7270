// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * Kernel locks whose waits and holds are known, for guests only. Writing a letter to /proc/contended takes the lock
 * that the letter stands for, 20 times. A capital holds it for long, and the small letter, written at the same time on
 * another CPU, waits for it in each round. Reading gives each letter's wait and hold, as the module timed them.
 */
#include <linux/ctype.h>
#include <linux/delay.h>
#include <linux/interrupt.h>
#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/seq_file.h>
#include <linux/uaccess.h>

#define ROUNDS 20
#define HOLD_NS (10 * NSEC_PER_MSEC)

static DEFINE_SPINLOCK(plain_lock);
static DEFINE_SPINLOCK(irq_lock);
static DEFINE_SPINLOCK(irqsave_lock);
static DEFINE_SPINLOCK(bh_lock);
static DEFINE_SPINLOCK(try_lock);
static DEFINE_SPINLOCK(softirq_lock);
static DEFINE_MUTEX(sleepy_mutex);
static DECLARE_RWSEM(sleepy_rwsem);

static u64 waited[128], held[128];
static atomic_t step;

static __always_inline void hold(char letter, bool may_sleep)
{
    u64 taken = ktime_get_ns();
    if (isupper(letter)) {
        atomic_inc(&step);
        if (may_sleep)
            usleep_range(HOLD_NS / NSEC_PER_USEC, HOLD_NS / NSEC_PER_USEC + 100);
        while (ktime_get_ns() - taken < HOLD_NS)
            cpu_relax();
    }
    held[(u8)letter] += ktime_get_ns() - taken;
}

#define TIMED(lock, unlock, may_sleep)                \
    do {                                              \
        u64 asked = ktime_get_ns();                   \
        lock;                                         \
        waited[(u8)letter] += ktime_get_ns() - asked; \
        hold(letter, may_sleep);                      \
        unlock;                                       \
        barrier();                                    \
    } while (0)

static __always_inline void use_lock(char letter)
{
    unsigned long flags;
    switch (tolower(letter)) {
    case 'p':
        TIMED(spin_lock(&plain_lock), spin_unlock(&plain_lock), false);
        break;
    case 'i':
        TIMED(spin_lock_irq(&irq_lock), spin_unlock_irq(&irq_lock), false);
        break;
    case 's':
        TIMED(spin_lock_irqsave(&irqsave_lock, flags), spin_unlock_irqrestore(&irqsave_lock, flags), false);
        break;
    case 'b':
        TIMED(spin_lock_bh(&bh_lock), spin_unlock_bh(&bh_lock), false);
        break;
    case 't':
        TIMED(if (!spin_trylock(&try_lock)) spin_lock(&try_lock), spin_unlock(&try_lock), false);
        break;
    case 'q':
        TIMED(spin_lock(&softirq_lock), spin_unlock(&softirq_lock), false);
        break;
    case 'm':
        TIMED(mutex_lock(&sleepy_mutex), mutex_unlock(&sleepy_mutex), true);
        break;
    case 'r':
        if (isupper(letter))
            TIMED(down_write(&sleepy_rwsem), up_write(&sleepy_rwsem), true);
        else
            TIMED(down_read(&sleepy_rwsem), up_read(&sleepy_rwsem), true);
    }
}

static noinline __noclone void long_holder(char letter)
{
    use_lock(toupper(letter));
}

static noinline __noclone void brief_waiter(char letter)
{
    use_lock(tolower(letter));
    atomic_inc(&step);
}

static void hold_in_softirq(struct tasklet_struct *unused)
{
    long_holder('Q');
}

static DECLARE_TASKLET(tasklet, hold_in_softirq);

static ssize_t contended_write(struct file *file, const char __user *text, size_t size, loff_t *offset)
{
    char letter;
    if (get_user(letter, text) || !isascii(letter))
        return -EINVAL;
    for (int round = 0; round < ROUNDS; round++) {
        while (atomic_read(&step) % 2 != !isupper(letter))
            if (cond_resched(), signal_pending(current))
                return -EINTR;
        local_bh_disable();
        if (letter == 'Q')
            tasklet_schedule(&tasklet);
        local_bh_enable();
        if (letter == 'Q')
            tasklet_kill(&tasklet);
        else if (isupper(letter))
            long_holder(letter);
        else
            brief_waiter(letter);
    }
    return size;
}

static int contended_show(struct seq_file *file, void *unused)
{
    for (int letter = 'A'; letter <= 'z'; letter++)
        if (held[letter])
            seq_printf(file, "%c %llu %llu\n", letter, waited[letter], held[letter]);
    memset(waited, 0, sizeof waited);
    memset(held, 0, sizeof held);
    return 0;
}

static int contended_open(struct inode *inode, struct file *file)
{
    return single_open(file, contended_show, NULL);
}

static const struct proc_ops contended_ops = {
    .proc_open = contended_open,
    .proc_read = seq_read,
    .proc_write = contended_write,
    .proc_release = single_release,
};

static int __init contended_init(void)
{
    return proc_create("contended", 0600, NULL, &contended_ops) ? 0 : -ENOMEM;
}
module_init(contended_init);
MODULE_LICENSE("Dual MIT/GPL");
MODULE_DESCRIPTION("Locks with known wait and hold times");
