/* Short names and one-line helpers that every layer uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int32_t i32;
typedef int64_t i64;
typedef unsigned __int128 u128;

/* Bytes that someone else owns. */
struct bytes {
    const u8 *data;
    size_t size;
};

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_at, arguments_at) __attribute__((format(printf, format_at, arguments_at)))
#define MUST_USE __attribute__((warn_unused_result))
#define UNUSED __attribute__((unused))

static inline u64 min_u64(u64 a, u64 b)
{
    return a < b ? a : b;
}

static inline u64 max_u64(u64 a, u64 b)
{
    return a > b ? a : b;
}

/* a - b, or 0 if b is the larger. */
static inline u64 excess(u64 a, u64 b)
{
    return a > b ? a - b : 0;
}

/* value * numerator / denominator, rounded down, with no overflow on the way. */
static inline u64 scale_u64(u64 value, u64 numerator, u64 denominator)
{
    return (u64)((u128)value * numerator / denominator);
}

/* -1, 0 or 1, for qsort. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
