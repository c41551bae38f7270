/* Dividing an integer in proportion to shares, so that the parts sum to it exactly. */
#pragma once

#include "base/vec.h"

static inline u64 saturating_add(u64 a, u64 b)
{
    return a + b < a ? UINT64_MAX : a + b;
}

static inline u64 saturating_multiply(u64 a, u64 b)
{
    u64 product;
    return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

/* Start with `total` and the sum of all `shares`, then ask for each part in turn. */
struct divider {
    u64 total, shares;
    u64 seen, given;
};

static inline u64 divider_next(struct divider *divider, u64 share)
{
    u64 before = divider->given, product;
    divider->seen = saturating_add(divider->seen, share);
    if (divider->seen >= divider->shares)
        divider->given = divider->total;
    else if (__builtin_mul_overflow(divider->total, divider->seen, &product))
        divider->given = scale_u64(divider->total, divider->seen, divider->shares);
    else
        divider->given = product / divider->shares;
    return divider->given - before;
}

/*
 * Lends the stacks of some rows to time that has none. The lenders' parts of `divider.total` are laid end to end, and
 * each borrower takes the next stretch, so N borrowers and M lenders make fewer than N + M pieces.
 */
struct lenders {
    VEC(struct lender {
        u64 share;
        u32 row;
    }) rows;
    struct divider divider;
    size_t next;
    u64 left; /* Of the lender before `next`. */
};

static inline void lenders_add(struct lenders *lenders, u32 row, u64 share)
{
    if (share)
        vec_push(&lenders->rows, {share, row});
    lenders->divider.shares = saturating_add(lenders->divider.shares, share);
}

/* Returns the size of the next piece, at most `wanted`, and sets its row. Returns 0 once there is nothing left. */
static inline u64 lenders_draw(struct lenders *lenders, u64 wanted, u32 *row)
{
    while (!lenders->left && lenders->next < lenders->rows.count)
        lenders->left = divider_next(&lenders->divider, lenders->rows.items[lenders->next++].share);
    u64 piece = min_u64(wanted, lenders->left);
    if (piece)
        *row = lenders->rows.items[lenders->next - 1].row;
    lenders->left -= piece;
    return piece;
}
