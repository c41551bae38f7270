/*
 * Four processes take turns on one CPU. They cause 1,000, 3,000, 4,000 and 2,000 page faults, and compute in the same
 * proportions. The parent prints "PID CPU_SECONDS PAGE_FAULTS LOOP_STEPS" for each, as the kernel charged them.
 */
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    TURNS = 100
};

/* Two instructions a step. */
__attribute__((noipa)) static void count_down(long steps)
{
#ifdef __aarch64__
    __asm__ volatile("1: subs %0, %0, 1; b.ne 1b" : "+r"(steps) : : "cc");
#else
    __asm__ volatile("1: dec %0; jnz 1b" : "+r"(steps) : : "cc");
#endif
}

static void work(long faults, long steps)
{
    long page = sysconf(_SC_PAGESIZE);
    char *memory = mmap(NULL, faults * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, faults * page, MADV_NOHUGEPAGE);
    for (int turn = 0; turn < TURNS; turn++) {
        for (long i = 0; i < faults / TURNS; i++, memory += page)
            *(volatile char *)memory = 1;
        count_down(steps / TURNS);
        sched_yield();
    }
}

int main(int argc, char **argv)
{
    static const long parts[] = {1, 3, 4, 2};
    long steps = argc > 1 ? atol(argv[1]) : 20000000;
    cpu_set_t one = {0};
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);

    pid_t children[4];
    for (int i = 0; i < 4; i++)
        if ((children[i] = fork()) == 0) {
            work(parts[i] * 1000, parts[i] * steps);
            _exit(0);
        }
    for (int i = 0; i < 4; i++) {
        struct rusage usage;
        wait4(children[i], NULL, 0, &usage);
        double seconds =
            usage.ru_utime.tv_sec + usage.ru_stime.tv_sec + (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1e-6;
        printf("%d %.6f %ld %ld\n", children[i], seconds, usage.ru_minflt + usage.ru_majflt, parts[i] * steps);
    }
}
