#include "query/statistics.h"

#include <math.h>

static double wilson_bound(double share, double samples, double side)
{
    double pull = Z_95 * Z_95 / samples;
    return (share + pull / 2 + side * sqrt(pull * share * (1 - share) + pull * pull / 4)) / (1 + pull);
}

struct interval sampling_interval(double part, double whole, double unit)
{
    if (whole <= 0 || unit <= 0)
        return (struct interval){part, part};
    whole = fmax(whole, part);
    /* Half a sample more each way, because samples come whole. */
    double low = wilson_bound(fmax(part - unit / 2, 0) / whole, whole / unit, -1);
    double high = wilson_bound(fmin(part + unit / 2, whole) / whole, whole / unit, 1);
    return (struct interval){fmax(low, 0) * whole, fmin(high, 1) * whole};
}

static double log_gamma(double x)
{
    int sign = 0;
    return lgamma_r(x, &sign);
}

/* The regularised incomplete beta function, by its continued fraction (DLMF 8.17.22), for x below about a / (a + b). */
static double incomplete_beta(double x, double a, double b)
{
    double fraction = 1;
    for (int term = 200; term > 0; term--) {
        double m = floor(term / 2.0);
        double numerator = term % 2 ? -(a + m) * (a + b + m) : m * (b - m);
        fraction = 1 + numerator * x / ((a + term - 1) * (a + term)) / fraction;
    }
    return exp(a * log(x) + b * log1p(-x) + log_gamma(a + b) - log_gamma(a) - log_gamma(b)) / (a * fraction);
}

double student_tail(double t, double freedom)
{
    if (freedom > 1000)
        return erfc(fabs(t) / M_SQRT2);
    double x = freedom / (freedom + t * t), a = freedom / 2, b = 0.5;
    return x < (a + 1) / (a + b + 2) ? incomplete_beta(x, a, b) : 1 - incomplete_beta(1 - x, b, a);
}

double student_limit(double tail, double freedom)
{
    double low = 0, high = 2;
    while (student_tail(high, freedom) > tail && high < 1e12)
        high *= 2;
    for (int step = 0; step < 24; step++)
        *(student_tail((low + high) / 2, freedom) > tail ? &low : &high) = (low + high) / 2;
    return high;
}
