/* Three OpenMP threads that queue for one long critical section. */
#include "clocks.h"

int main(void)
{
#pragma omp parallel for num_threads(3)
    for (int i = 0; i < 30; i++) {
#pragma omp critical
        BURN_NS(10000000);
    }
}
