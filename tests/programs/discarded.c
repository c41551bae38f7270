/* With --gc-sections, the lines of `unused` are left at address 0 and reach over the code of inlined.c. */
#include "inlined.c"

#define TEN(x) x x x x x x x x x x

void sink(void);

void unused(void)
{
    TEN(TEN(TEN(TEN(sink();))))
}
