/* One function with a loop inside a loop and a call, and three quarters of its time on one line. */
#include "busy_for.h"

__attribute__((noinline)) void two_loops(void)
{
    BUSY_FOR(300); /* three quarters */
    BUSY_FOR(100); /* one quarter */
}

int main(void)
{
    two_loops();
    return 0;
}
