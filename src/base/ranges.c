#include "base/ranges.h"

#include <ctype.h>

enum {
    LARGEST = 1 << 16
};

u32_vec ranges_parse(const char *text)
{
    u32_vec numbers = {0};
    for (char *at = (char *)text; at && isdigit((u8)*at); at += *at == ',') {
        u64 first = strtoul(at, &at, 10), last = *at == '-' ? strtoul(at + 1, &at, 10) : first;
        for (u64 number = first; number <= min_u64(last, LARGEST); number++)
            vec_push(&numbers, (u32)number);
    }
    return numbers;
}
