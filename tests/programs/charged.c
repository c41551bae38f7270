/* charged PROGRAM [ARGS]: runs it, and prints the CPU seconds that wait4 gives for it and its own pid. */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    pid_t child = argc > 1 ? fork() : -1;
    if (child == 0)
        _exit(execvp(argv[1], argv + 1));
    struct rusage usage;
    if (wait4(child, NULL, 0, &usage) < 0)
        return 1;
    printf("%.6f %d\n",
           usage.ru_utime.tv_sec + usage.ru_stime.tv_sec + (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1e-6,
           getpid());
}
