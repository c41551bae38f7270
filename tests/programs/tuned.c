/*
 * tuned DECODE PARSE STORE: three functions take turns, and do these millions of steps in all. It prints the CPU
 * seconds that each used.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define ROUNDS 4

static double cpu_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* Each step waits for the last one's product, so its time depends on little but the clock. */
#define WORKER(name, factor)                                     \
    __attribute__((noipa)) static unsigned long name(long steps) \
    {                                                            \
        unsigned long state = 1;                                 \
        while (steps--)                                          \
            state = state * (factor) + 1;                        \
        return state;                                            \
    }

WORKER(decode, 6364136223846793005UL)
WORKER(parse, 2862933555777941757UL)
WORKER(store, 3202034522624059733UL)

int main(int argc, char **argv)
{
    unsigned long (*const workers[])(long) = {decode, parse, store};
    double used[3] = {0};
    for (int turn = 0; argc == 4 && turn < 3 * ROUNDS; turn++) {
        double start = cpu_seconds();
        workers[turn % 3]((long)(atof(argv[1 + turn % 3]) * 1e6 / ROUNDS));
        used[turn % 3] += cpu_seconds() - start;
    }
    printf("%f %f %f\n", used[0], used[1], used[2]);
}
