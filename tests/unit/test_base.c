#include "unit.h"

#include "base/cursor.h"
#include "base/random.h"
#include "base/ranges.h"
#include "base/strings.h"

static void map_agrees_with_an_array(void **state UNUSED)
{
    enum {
        KEYS = 500
    };
    AUTO(map_free) MAP(u32, u64) map = {0};
    u64 model[KEYS] = {0}, seed = 1;
    for (u64 step = 1; step < 200000; step++) {
        u32 key = (u32)random_below(&seed, KEYS);
        const u64 *found = map_find(&map, key);
        assert_int_equal(found ? *found : 0, model[key]);
        if (random_below(&seed, 2)) {
            *map_at(&map, key) = model[key] = step;
        } else {
            assert_int_equal(map_remove(&map, key), model[key] != 0);
            model[key] = 0;
        }
    }
    size_t visited = 0;
    map_each (slot, &map) {
        assert_int_equal(slot->value, model[slot->key]);
        visited++;
    }
    assert_int_equal(visited, map.count);
}

static void strings_keep_their_ids_and_places(void **state UNUSED)
{
    AUTO(strings_free) struct strings pool = {0};
    const char *first = strings_text(&pool, strings_add(&pool, "first"));
    for (u32 round = 0; round < 2; round++) {
        for (u32 i = 0; i < 20000; i++) {
            AUTO(free) char *text = text_format("%*u", (int)(i % 100), i);
            assert_int_equal(strings_add(&pool, text), i + 2);
        }
    }
    assert_ptr_equal(strings_text(&pool, 1), first);
    assert_int_equal(strings_add(&pool, ""), 0);
    assert_int_not_equal(strings_add_bytes(&pool, "first\0more", 10), 1);
}

static void a_cursor_fails_for_good_at_the_end(void **state UNUSED)
{
    static const u8 bytes[] = {0xe5, 0x8e, 0x26, 0x7f, 1, 2, 3};
    struct cursor cursor = cursor_over((struct bytes){bytes, sizeof bytes});
    assert_int_equal(cursor_uleb(&cursor), 624485);
    assert_true(cursor_sleb(&cursor) == -1 && !cursor.failed);
    assert_int_equal(cursor_u32(&cursor), 0);
    assert_int_equal(cursor_u8(&cursor), 0);
    assert_true(cursor.failed);
}

static void ranges_have_gaps_where_cpus_are_offline(void **state UNUSED)
{
    AUTO(vec_free) u32_vec cpus = ranges_parse("0-1,4,6-7\n");
    static const u32 expected[] = {0, 1, 4, 6, 7};
    assert_int_equal(cpus.count, COUNT_OF(expected));
    assert_memory_equal(cpus.items, expected, sizeof expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_agrees_with_an_array),
        cmocka_unit_test(strings_keep_their_ids_and_places),
        cmocka_unit_test(a_cursor_fails_for_good_at_the_end),
        cmocka_unit_test(ranges_have_gaps_where_cpus_are_offline),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
