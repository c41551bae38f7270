/*
 * `heavy` does three times the work of `light`, in turns of uneven length so that no sampler can lock on. The argument
 * is the number of turns.
 */
#include <stdlib.h>

static inline __attribute__((always_inline)) void spin(long steps)
{
    for (long step = 0; step < steps; step++)
        __asm__ volatile("");
}

__attribute__((noipa, aligned(64))) static void heavy(long steps)
{
    spin(3 * steps);
}

__attribute__((noipa, aligned(64))) static void light(long steps)
{
    spin(steps);
}

int main(int argc, char **argv)
{
    for (int turns = argc > 1 ? atoi(argv[1]) : 100; turns > 0; turns--) {
        long steps = 400000 + rand() % 400000;
        heavy(steps);
        light(steps);
    }
}
