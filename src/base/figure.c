#include "base/figure.h"

#include <math.h>
#include <stdio.h>

/* Three significant digits, in units that are each a thousand of the one before. The first unit is indivisible. */
static struct figure in_units(double value, const char *const *units, size_t count)
{
    size_t unit = 0;
    for (; fabs(value) >= 999.5 && unit + 1 < count; unit++)
        value /= 1000;
    int decimals = unit == 0 || fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%.*f %s", decimals, value, units[unit]);
    return figure;
}

struct figure figure_duration(i64 ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    return ns ? in_units((double)ns, units, COUNT_OF(units)) : (struct figure){"0 s"};
}

struct figure figure_size(u64 bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB"};
    return in_units((double)bytes, units, COUNT_OF(units));
}

struct figure figure_count(i64 count)
{
    char digits[24];
    int size = snprintf(digits, sizeof digits, "%lld", (long long)count);
    struct figure figure = {0};
    char *out = figure.text;
    for (int i = 0; i < size; i++) {
        *out++ = digits[i];
        if (digits[i] != '-' && i + 1 < size && (size - i) % 3 == 1)
            *out++ = ',';
    }
    return figure;
}

struct figure figure_share(double share)
{
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%.1f%%", share * 100);
    return figure;
}
