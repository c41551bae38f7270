#include "query/comparison.h"

#include <math.h>

#define FALSE_VERDICTS 0.01
#define EVEN_PART 0.1          /* Of that chance, what is shared evenly even when the rest goes by size. */
#define ASSUMED_NOISE 0.03     /* From run to run, where no side has repeats to tell. */
#define LEAST_VARIANCE_UNITS 4 /* A few repeats of a small count can agree by luck. */

struct compared *comparison_row(struct comparison *comparison, const char *name, const char *qualifier)
{
    u32 text = strings_add(&comparison->strings, name);
    u32 *id = map_at(&comparison->by_key, (u64)text << 32 | strings_add(&comparison->strings, qualifier));
    if (!*id) {
        /* It was 0 in the runs so far. */
        struct compared row = {
            .name = strings_text(&comparison->strings, text),
            .moments = {{.count = comparison->runs[BEFORE]}, {.count = comparison->runs[AFTER]}},
        };
        *id = (u32)vec_push(&comparison->rows, row) + 1;
    }
    return &comparison->rows.items[*id - 1];
}

void comparison_end_run(struct comparison *comparison, enum side side)
{
    comparison->runs[side]++;
    vec_each (row, &comparison->rows) {
        row->sums[side] += row->pending;
        moments_add(&row->moments[side], (double)row->pending);
        row->pending = 0;
    }
}

struct noise {
    double error, freedom;
};

static double side_variance(const struct compared *row, enum side side)
{
    const struct moments *own = &row->moments[side], *other = &row->moments[!side];
    double sampling = row->unit * fmax(own->mean, row->unit);
    if (own->count > 1)
        return fmax(moments_variance(own), fmin(sampling, LEAST_VARIANCE_UNITS * row->unit * row->unit));
    if (other->count > 1)
        return fmax(moments_variance(other), sampling);
    return sampling + pow(ASSUMED_NOISE * own->mean, 2);
}

static struct noise noise_of(const struct compared *row)
{
    double n = row->moments[BEFORE].count, m = row->moments[AFTER].count;
    double a = side_variance(row, BEFORE) / n, b = side_variance(row, AFTER) / m;
    struct noise noise = {sqrt(a + b), n + m > 2 ? n + m - 2 : INFINITY};
    /* With as many runs on each side, the pooled test holds even if their variances differ. Otherwise, Welch's. */
    if (n != m && n > 1 && m > 1 && a + b > 0)
        noise.freedom = pow(a + b, 2) / (a * a / (n - 1) + b * b / (m - 1));
    return noise;
}

struct limit_key {
    i32 tail, freedom;
};

typedef MAP(struct limit_key, double) limit_cache;

/* Both arguments are rounded down, which is the cautious way, so that thousands of rows need few limits. */
static double cached_limit(limit_cache *cache, double tail, double freedom)
{
    struct limit_key key = {(i32)floor(8 * log2(tail)), (i32)fmin(fmax(freedom, 1), 10000)};
    double *limit = map_at(cache, key);
    if (*limit == 0)
        *limit = student_limit(exp2(key.tail / 8.0), key.freedom);
    return *limit;
}

static double size_of(const struct compared *row)
{
    return row->moments[BEFORE].mean + row->moments[AFTER].mean;
}

static int compare_changes(const void *left, const void *right)
{
    const struct compared *a = left, *b = right;
    if (!a->verdict != !b->verdict)
        return a->verdict ? -1 : 1;
    int order = COMPARE(fabs((double)b->means[AFTER] - (double)b->means[BEFORE]),
                        fabs((double)a->means[AFTER] - (double)a->means[BEFORE]));
    return order ? order : strcmp(a->name, b->name);
}

static i64 to_integer(double value)
{
    return llround(fmin(fmax(value, -0x1p62), 0x1p62));
}

void comparison_judge(struct comparison *comparison, struct judging judging)
{
    double whole = 0, even = 1 / (double)comparison->rows.count;
    vec_each (row, &comparison->rows)
        whole += size_of(row);
    AUTO(map_free) limit_cache cache = {0};
    vec_each (row, &comparison->rows) {
        /* Bonferroni's rule, with weights. A row's size says nothing of its change, so it may set them. */
        double part = judging.by_size && whole > 0 ? EVEN_PART * even + (1 - EVEN_PART) * size_of(row) / whole : even;
        struct noise noise = noise_of(row);
        double radius =
            cached_limit(&cache, FALSE_VERDICTS * part, noise.freedom) * noise.error + judging.drift * size_of(row) / 2;
        for (enum side side = BEFORE; side < SIDES; side++)
            row->means[side] = (i64)(row->sums[side] / comparison->runs[side]);
        double change = (double)row->means[AFTER] - (double)row->means[BEFORE];
        row->low = to_integer(change - radius);
        row->high = to_integer(change + radius);
        row->verdict = (row->low > 0) - (row->high < 0);
    }
    vec_sort(&comparison->rows, compare_changes);
    map_free(&comparison->by_key);
}

void comparison_release(struct comparison *comparison)
{
    vec_free(&comparison->rows);
    map_free(&comparison->by_key);
    strings_free(&comparison->strings);
}
