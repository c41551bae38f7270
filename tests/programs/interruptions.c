/*
 * Spins for a second under 20 KB of stack, and prints the share of that time in which it was kept from running.
 * `interruptions N` instead keeps N idle threads until its input ends.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

__attribute__((noipa)) static double spin(int depth)
{
    volatile char frame[300] = {0};
    if (depth)
        return spin(depth - 1) + frame[0];
    double start = now(), last = start, lost = 0;
    while (last < start + 1) {
        double gap = now() - last;
        lost += gap > 1e-6 ? gap : 0;
        last += gap;
    }
    return lost / (last - start);
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return printf("%f\n", spin(60)) < 0;
    pthread_t thread;
    for (int count = atoi(argv[1]); count > 0; count--)
        pthread_create(&thread, NULL, idle, NULL);
    puts("ready");
    fflush(stdout);
    return getchar() != EOF;
}
