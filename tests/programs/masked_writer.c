/* For a guest: runs the kernel code of tests/guests/masked.c a number of times. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int fd = open("/proc/masked", O_WRONLY);
    for (int left = argc > 1 ? atoi(argv[1]) : 100; left > 0; left--)
        if (write(fd, "x", 1) != 1)
            return 1;
}
