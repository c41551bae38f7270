/* main calls HOLDER, into which middle and inner are inlined. Nearly all the time is on one line of inner. */
#include <stdlib.h>

#include "busy_for.h"

#ifndef ENTRY
#define ENTRY main
#endif
#ifndef HOLDER
#define HOLDER holder
#endif

static inline __attribute__((always_inline)) void inner(long ms)
{
    BUSY_FOR(ms); /* the hot line */
}

static inline __attribute__((always_inline)) void middle(long ms)
{
    inner(ms);
}

static __attribute__((noinline)) void HOLDER(long ms)
{
    middle(ms); /* the call */
}

int ENTRY(int argc, char **argv)
{
    HOLDER(argc > 1 ? atol(argv[1]) : 60);
    return 0;
}
