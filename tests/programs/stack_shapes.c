/* `stack_shapes SHAPE [NUMBER]` spends its time under a stack that is hard to unwind. */
#define _GNU_SOURCE
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif
/* After a call, so that it does not become a jump. */
#define STAY() __asm__ volatile("" ::: "memory")
#define FOR_CPU_SECONDS(seconds) for (double end = cpu_seconds() + (seconds); cpu_seconds() < end;)

static const double usual = 0.2;
static int number;

static double cpu_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

KEPT static void spin(void)
{
    FOR_CPU_SECONDS(usual)
    for (volatile int i = 0; i < 5000000; i++) {
    }
}

KEPT static void descend(int depth)
{
    depth > 1 ? descend(depth - 1) : spin();
    STAY();
}

KEPT static void recursion(void)
{
    descend(number);
    STAY();
}

KEPT static void big_frame(void)
{
    char frame[128 << 10];
    if (number)
        memset(frame, 1, sizeof frame);
    __asm__ volatile("" : : "r"(frame) : "memory");
    spin();
    STAY();
}

static char from[1 << 16], to[1 << 16];
static void *(*volatile copy)(void *, const void *, size_t) = memcpy;

KEPT static void copy_thrice(void)
{
    for (int i = 0; i < 30; i++)
        copy(to, from, sizeof to);
}

KEPT static void copy_once(void)
{
    for (int i = 0; i < 10; i++)
        copy(to, from, sizeof to);
}

KEPT static void two_callers(void)
{
    FOR_CPU_SECONDS(1)
    for (int i = 0; i < 500; i++) {
        copy_thrice();
        copy_once();
    }
}

/* Nearly every instruction of these is in a prologue or an epilogue. */
KEPT static long tiny_leaf(long x)
{
    return x + 1;
}

KEPT static long tiny_caller(long x)
{
    long first = tiny_leaf(x), second = tiny_leaf(first);
    return tiny_leaf(x) + first * second;
}

KEPT static void prologues(void)
{
    FOR_CPU_SECONDS(usual)
    for (long i = 0; i < 2000000; i++)
        tiny_caller(i);
}

KEPT static int compare(const void *a, const void *b)
{
    for (volatile int i = 0; i < 100; i++) {
    }
    return *(const char *)a - *(const char *)b;
}

KEPT static void callback(void)
{
    FOR_CPU_SECONDS(usual)
    qsort(from, 10000, 1, compare);
}

KEPT static void inner_handler(int signal)
{
    (void)signal;
    spin();
    STAY();
}

KEPT static void outer_handler(int signal)
{
    (void)signal;
    raise(SIGUSR2);
    STAY();
}

/* With NUMBER, on an alternate stack. */
KEPT static void signals(void)
{
    static char other_stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = outer_handler, .sa_flags = number ? SA_ONSTACK : 0}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = inner_handler}, NULL);
    raise(SIGUSR1);
    STAY();
}

KEPT static void vdso(void)
{
    struct timespec time;
    FOR_CPU_SECONDS(usual)
    for (int i = 0; i < 100000; i++)
        clock_gettime(CLOCK_MONOTONIC, &time);
}

KEPT static void vforks(void)
{
    FOR_CPU_SECONDS(usual / 2)
    {
        pid_t child = vfork();
        if (child == 0)
            _exit(0);
        waitpid(child, NULL, 0);
        for (volatile int i = 0; i < 100000; i++) {
        }
    }
}

KEPT static void aligned(void)
{
    _Alignas(256) char block[256];
    __asm__ volatile("" : : "r"(block), "r"(alloca((size_t)number + 100)) : "memory");
    spin();
    STAY();
}

/* No CFI, no size, and no frame pointer. */
void bare_loop(long rounds);
#ifdef __x86_64__
__asm__(".text; .globl bare_loop; .type bare_loop, @function\n"
        "bare_loop: push %rbx; push %rbp; sub $40, %rsp; xor %ebp, %ebp\n"
        "1: dec %rdi; jnz 1b\n"
        "add $40, %rsp; pop %rbp; pop %rbx; ret");
/* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
static const unsigned char framed_call[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
#else
__asm__(".text; .globl bare_loop; .type bare_loop, %function\n"
        "bare_loop: stp x29, x30, [sp, #-48]!; mov x29, #0; mov x30, #0\n"
        "1: subs x0, x0, #1; b.ne 1b\n"
        "ldp x29, x30, [sp], #48; ret");
/* stp x29, x30, [sp, #-32]!; mov x29, sp; blr x0; ldp x29, x30, [sp], #32; ret */
static const unsigned framed_call[] = {0xa9be7bfd, 0x910003fd, 0xd63f0000, 0xa8c27bfd, 0xd65f03c0};
#endif

KEPT static void assembly(void)
{
    FOR_CPU_SECONDS(usual)
    bare_loop(20000000);
}

KEPT static void generated(void)
{
    char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, framed_call, sizeof framed_call);
    __builtin___clear_cache(code, code + sizeof framed_call);
    ((void (*)(void (*)(void)))code)(spin);
    STAY();
}

KEPT static void in_fiber(void)
{
    spin();
    STAY();
}

KEPT static void fiber(void)
{
    static char stack[1 << 16];
    ucontext_t home, other;
    getcontext(&other);
    other.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    other.uc_link = &home;
    makecontext(&other, in_fiber, 0);
    swapcontext(&home, &other);
}

KEPT static void *in_thread(void *result)
{
    spin();
    return result;
}

KEPT static void thread(void)
{
    pthread_t other;
    pthread_create(&other, NULL, in_thread, NULL);
    pthread_join(other, NULL);
}

int main(int argc, char **argv)
{
    /* clang-format off */
#define SHAPE(name) {#name, name}
    static const struct {
        const char *name;
        void (*run)(void);
    } shapes[] = {
        SHAPE(recursion), SHAPE(big_frame), SHAPE(two_callers), SHAPE(prologues), SHAPE(callback), SHAPE(signals),
        SHAPE(vdso), SHAPE(vforks), SHAPE(aligned), SHAPE(assembly), SHAPE(generated), SHAPE(fiber), SHAPE(thread),
    };
    /* clang-format on */
    number = argc > 2 ? atoi(argv[2]) : 0;
    for (size_t at = 0; argc > 1 && at < sizeof shapes / sizeof *shapes; at++) {
        if (strcmp(argv[1], shapes[at].name) == 0) {
            shapes[at].run();
            return 0;
        }
    }
    return 2;
}
