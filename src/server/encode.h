/* The pieces that answers share. ui/src/data.ts declares their shapes. Times are whole nanoseconds. */
#pragma once

#include "query/table.h"
#include "server/api.h"

/* Any bytes. Those that are not printable UTF-8 are spelt out. */
json_t *encode_text(const char *text);
json_t *encode_texts(const text_vec *texts);

static inline json_t *encode_string(const struct profile *profile, u32 string)
{
    return encode_text(profile_text(profile, string));
}

/* Null for function 0. */
json_t *encode_function(const struct analysis *analysis, u32 function);

/* Its innermost frames, from the leaf outwards, and how many more there are. */
json_t *encode_stack(const struct analysis *analysis, u32 stack);

/* Null if it is not finite. */
json_t *encode_real(double real);

/* The first `limit` rows that have `search` in some text. `analysis` is the one that `table.functions` refers to. */
json_t *encode_table(const struct analysis *analysis, const struct table *table, const char *search, size_t limit);

/* The same, after the request's `sort`, and with its `search` and `limit`. */
MUST_USE struct error *answer_table(const struct request *request, struct table *table, json_t **answer);

/* For the "I" of json_pack(), which takes no other type. */
#define WHOLE(number) ((json_int_t)(number))
