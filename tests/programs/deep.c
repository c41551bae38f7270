/* deep [STEPS]: fixed work under 61 frames and 20 KB of stack, with no frame pointers. */
#include <stdlib.h>

__attribute__((noipa)) static long leaf(long steps)
{
    unsigned long x = 1;
    for (long i = 0; i < steps; i++) {
        x = x * 6364136223846793005UL + 1;
        __asm__("" : "+r"(x));
    }
    return (long)x;
}

__attribute__((noipa)) static long descend(int depth, long steps)
{
    volatile char frame[300];
    frame[0] = (char)depth;
    return (depth ? descend(depth - 1, steps) : leaf(steps)) + frame[0];
}

int main(int argc, char **argv)
{
    return descend(60, argc > 1 ? atol(argv[1]) : 1000000000) == 0;
}
