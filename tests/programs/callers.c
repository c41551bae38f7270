/*
 * Calls one leaf three times as much from heavy() as from light(), and also recurses and calls a function whose name
 * needs quoting everywhere. Takes the CPU milliseconds for each part.
 */
#include <stdlib.h>
#include <time.h>

#define SEPARATE __attribute__((noipa))

static volatile unsigned long sink;
static long part_ms = 50;

static inline __attribute__((always_inline)) void burn(long parts)
{
    for (clock_t end = clock() + parts * part_ms * (CLOCKS_PER_SEC / 1000); clock() < end;)
        for (int i = 0; i < 200000; i++)
            sink += i;
}

SEPARATE static void leaf(long parts)
{
    burn(parts);
}

SEPARATE static void heavy(void)
{
    leaf(3);
    sink++;
}

SEPARATE static void light(void)
{
    leaf(1);
    sink++;
}

SEPARATE static void recurse(int depth)
{
    if (depth)
        recurse(depth - 1);
    else
        burn(1);
    sink++;
}

void awkward(void) __asm__("\"=a;b<c>&,d\"");
SEPARATE void awkward(void)
{
    burn(1);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        part_ms = atol(argv[1]);
    heavy();
    light();
    recurse(10);
    awkward();
    return 0;
}
