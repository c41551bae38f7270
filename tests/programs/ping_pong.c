/* ping_pong [ROUNDS [WORK]]: two processes on one CPU pass a byte back and forth, with WORK loop steps in between. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((noipa)) static void relay(int from, int to, long rounds, long work)
{
    for (char byte; rounds-- > 0 && read(from, &byte, 1) == 1 && write(to, &byte, 1) == 1;)
        for (long step = 0; step < work; step++)
            __asm__ volatile("nop");
}

int main(int argc, char **argv)
{
    long rounds = argc > 1 ? atol(argv[1]) : 100000, work = argc > 2 ? atol(argv[2]) : 0;
    int there[2], back[2];
    cpu_set_t one = {0};
    CPU_SET(sched_getcpu(), &one);
    if (sched_setaffinity(0, sizeof one, &one) || pipe(there) || pipe(back) || write(there[1], "", 1) != 1)
        return 1;
    if (fork() == 0) {
        relay(there[0], back[1], rounds, work);
        _exit(0);
    }
    relay(back[0], there[1], rounds, work);
    wait(NULL);
}
