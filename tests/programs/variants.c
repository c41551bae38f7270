/* Spends its time in a cold part, a clone, an ifunc's variant, a PLT stub, the vDSO, and assembly with no size. */
#include <ctype.h>

#include "busy_for.h"

static volatile int rare = 1;

static __attribute__((cold, noinline)) void mark_as_cold(void)
{
    rare = 2;
}

__attribute__((noinline)) void has_cold_part(void)
{
    if (rare) {
        mark_as_cold();
        BUSY_FOR(50);
    }
    rare = 3;
}

static __attribute__((noinline)) void cloned(long ms)
{
    BUSY_FOR(ms);
}

static void chosen_variant(void)
{
    BUSY_FOR(50);
}

static __attribute__((used)) void (*choose(void))(void)
{
    return chosen_variant;
}

void dispatched(void) __attribute__((ifunc("choose")));

void sizeless(long steps);
#ifdef __x86_64__
__asm__(".pushsection .text; sizeless: 1: dec %rdi; jnz 1b; ret; .popsection");
#else
__asm__(".pushsection .text; sizeless: 1: subs x0, x0, 1; b.ne 1b; ret; .popsection");
#endif

int main(void)
{
    has_cold_part();
    cloned(50);
    dispatched();
    for (long end = thread_ms() + 50; thread_ms() < end;)
        sizeless(1000000);
    for (long end = thread_ms() + 200; thread_ms() < end;)
        for (int i = 0; i < 100000; i++)
            rare = (toascii)(rare);
    struct timespec now;
    for (long end = thread_ms() + 50; thread_ms() < end;)
        for (int i = 0; i < 10000; i++)
            clock_gettime(CLOCK_MONOTONIC, &now);
    return 0;
}
