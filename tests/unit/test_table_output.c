#include "unit.h"

#include <jansson.h>

#include "base/random.h"
#include "base/text.h"
#include "formats/table_output.h"

static char *written(const struct table *table, enum table_format format, size_t limit, struct style style)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    table_write(out, table, format, limit, &style);
    fclose(out);
    return text;
}

static struct table *new_table(void)
{
    struct table *table = table_new();
    table_add_column(table, (struct column){"depth", COLUMN_ID, NULL, false});
    table_add_column(table, (struct column){"function", COLUMN_FUNCTION, "Function", false});
    table_add_column(table, (struct column){"module", COLUMN_TEXT, "Module", false});
    table_add_column(table, (struct column){"self_s", COLUMN_SECONDS, "Self", true});
    table_add_column(table, (struct column){"calls", COLUMN_COUNT, "Calls", false});
    table->whole = 2 * NS_PER_S;
    return table;
}

/* A negative count of calls is unavailable. */
static void add_row(struct table *table, i64 depth, const char *function, i64 ns, i64 calls)
{
    table_add_integer(table, depth);
    table_add_text(table, function);
    table_add_text(table, "libc.so.6");
    table_add_integer(table, ns);
    vec_push(&table->cells, {.integer = calls, .unavailable = calls < 0});
}

static void text_is_aligned(UNUSED void **state)
{
    AUTO(table_free) struct table *table = new_table();
    table->tree = true;
    add_row(table, 0, "main", 1500000000, 1234567);
    add_row(table, 1, "日本語", 499999999, -1);
    add_row(table, 1, "rest", 1, 1);
    vec_push(&table->notes, "A note.");
    AUTO(free) char *text = written(table, TABLE_TEXT, 2, (struct style){0});
    assert_string_equal(text, "  Self                              Calls  Function  Module\n"
                              "1.50 s  75.0% ############      1,234,567  main      libc.so.6\n"
                              "500 ms  25.0% ####                      -    日本語  libc.so.6\n"
                              "... and 1 more; --limit 0 shows all\n\nA note.\n");
}

static void text_fits_any_terminal(UNUSED void **state)
{
    AUTO(table_free) struct table *table = new_table();
    const char *name = "std::map<std::pair<int, long>, 名前\033[31m>::insert(std::pair<int, long> const&, int) const";
    for (i64 depth = 0; depth < 20000; depth = depth * 2 + 1)
        add_row(table, depth, name, depth * 100000, depth);
    for (u32 width = 48; width < 200; width++) {
        table->tree = width % 2;
        AUTO(free) char *text = written(table, TABLE_TEXT, 0, (struct style){.width = width, .unicode = true});
        assert_null(strchr(text, '\033'));
        for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
            assert_in_range(text_width(line), 0, width);
    }
}

static void csv_holds_only_text(UNUSED void **state)
{
    AUTO(table_free) struct table *table = new_table();
    add_row(table, 0, "f(a, \"b\")", -1500000001, -1);
    add_row(table, 1, "=cmd|calc", 5, 7);
    add_row(table, 2, "\t@x\n\xff", 0, 0);
    AUTO(free) char *text = written(table, TABLE_CSV, 0, (struct style){.width = 10, .colour = true});
    assert_string_equal(text, "depth,function,module,self_s,calls\r\n"
                              "0,\"f(a, \"\"b\"\")\",libc.so.6,-1.500000001,\r\n"
                              "1,'=cmd|calc,libc.so.6,0.000000005,7\r\n"
                              "2,\\x09@x\\x0a\\xff,libc.so.6,0.000000000,0\r\n");
}

static void json_reads_back(UNUSED void **state)
{
    AUTO(table_free) struct table *table = new_table();
    u64 seed = 1;
    for (int row = 0; row < 2000; row++) {
        char name[16] = "";
        for (size_t i = 0; i + 1 < sizeof name; i++)
            name[i] = (char)random_below(&seed, 256);
        add_row(table, row, table_keep(table, "%s</script>", name), row, -1);
    }
    AUTO(free) char *text = written(table, TABLE_JSON, 0, (struct style){0});
    assert_null(strstr(text, "</"));
    assert_null(strchr(text, '\033'));
    json_t *rows = json_loads(text, 0, NULL);
    assert_int_equal(json_array_size(rows), 2000);
    for (size_t i = 0; i < 2000; i++) {
        const json_t *row = json_array_get(rows, i);
        AUTO(free) char *expected = text_repair(table_row(table, i)[1].text);
        assert_string_equal(json_string_value(json_object_get(row, "function")), expected);
        assert_true(json_real_value(json_object_get(row, "self_s")) == (double)i / 1e9);
        assert_true(json_is_null(json_object_get(row, "calls")));
    }
    json_decref(rows);
}

static void figures_have_three_digits(UNUSED void **state)
{
    assert_string_equal(figure_duration(999).text, "999 ns");
    assert_string_equal(figure_duration(9996000).text, "10.0 ms");
    assert_string_equal(figure_duration(999600000).text, "1.00 s");
    assert_string_equal(figure_duration(-12345).text, "-12.3 us");
    assert_string_equal(figure_count(-123456).text, "-123,456");
    assert_string_equal(figure_count(INT64_MIN).text, "-9,223,372,036,854,775,808");
    assert_string_equal(figure_size(1234567).text, "1.23 MB");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_is_aligned),           cmocka_unit_test(text_fits_any_terminal),
        cmocka_unit_test(csv_holds_only_text),       cmocka_unit_test(json_reads_back),
        cmocka_unit_test(figures_have_three_digits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
