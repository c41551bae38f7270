#include "unit.h"

#include "base/random.h"
#include "base/text.h"

#define assert_text(call, expected)           \
    do {                                      \
        AUTO(free) char *text_ = (call);      \
        assert_non_null(text_);               \
        assert_string_equal(text_, expected); \
    } while (0)

static void escapes_and_bad_bytes_are_spelt_out(UNUSED void **state)
{
    assert_text(text_clean("caf\xc3\xa9 \033[2J\n"), "caf\xc3\xa9 \\x1b[2J\\x0a");
    assert_text(text_clean("\xc2\x9b"), "\\xc2\\x9b");          /* The one-character CSI. */
    assert_text(text_clean("\xe2\x80\xa8"), "\\xe2\\x80\\xa8"); /* A line separator. */
    assert_text(text_clean("\xc0\xaf"), "\\xc0\\xaf");          /* An overlong slash. */
    assert_text(text_clean("\xed\xa0\x80"), "\\xed\\xa0\\x80"); /* A surrogate. */
    assert_text(text_clean("cut \xe2\x82"), "cut \\xe2\\x82");
    assert_text(text_repair("a\xff\n"), "a\xef\xbf\xbd\n");
}

static void width_is_in_columns(UNUSED void **state)
{
    assert_int_equal(text_width("café"), 4);
    assert_int_equal(text_width("e\xcc\x81"), 1);
    assert_int_equal(text_width("日本語"), 6);
    assert_int_equal(text_width("\033"), 4);
    assert_text(text_shorten("日本語の名前", 8), "日本...");
    assert_text(text_shorten_path("/usr/include/c++/12/bits/regex.tcc", 20), ".../bits/regex.tcc");
}

static void functions_lose_what_says_least(UNUSED void **state)
{
    const char *sort = "void std::__introsort_loop<__gnu_cxx::__normal_iterator<int*, std::vector<int, "
                       "std::allocator<int> > >, long>(int*, int*, long)";
    assert_text(text_shorten_function(sort, 200), sort);
    assert_text(text_shorten_function(sort, 110),
                "std::__introsort_loop<__gnu_cxx::__normal_iterator<int*, std::vector<...> >, long>(int*, int*, long)");
    assert_text(text_shorten_function(sort, 45), "std::__introsort_loop<...>(int*, int*, long)");
    assert_text(text_shorten_function(sort, 31), "std::__introsort_loop<...>(...)");
    assert_text(text_shorten_function(sort, 21), "std::__introsort_loop");
    assert_text(text_shorten_function(sort, 19), "...__introsort_loop");
    assert_text(text_shorten_function(sort, 10), "__intro...");

    assert_text(text_shorten_function("std::basic_ostream<char, traits>::operator<<(unsigned long)", 45),
                "std::basic_ostream<...>::operator<<(...)");
    assert_text(text_shorten_function("(anonymous namespace)::Walker::operator()(Node const&) const", 40),
                "Walker::operator()(Node const&) const");
    assert_text(text_shorten_function("<alloc::vec::Vec<T> as core::ops::drop::Drop>::drop", 30),
                "alloc::vec::Vec<T>::drop");
    assert_text(text_shorten_function("liblzma.so.5.4.1+0x17300", 16), "liblz...+0x17300");
    assert_text(text_shorten_function("[interrupts off] in try_to_wake_up", 30), "[interrupts off] in try_to_...");
}

static void anything_shortens_to_clean_text_that_fits(UNUSED void **state)
{
    static const char *const pieces[] = {"<", ">",  "(", ")",    "::",   "{",    "}", " as ", "operator", "->",
                                         " ", "ab", "é", "日本", "\033", "\xff", "/", "[",    "]",        "long_name"};
    char *(*const shorteners[])(const char *, size_t) = {text_shorten, text_shorten_path, text_shorten_function};
    u64 seed = 1;
    for (int round = 0; round < 30000; round++) {
        char name[400] = "", *end = name;
        for (u64 count = random_below(&seed, 40); count; count--)
            end = stpcpy(end, pieces[random_below(&seed, COUNT_OF(pieces))]);
        size_t width = random_below(&seed, 60);
        AUTO(free) char *shown = shorteners[round % 3](name, width);
        assert_in_range(text_width(shown), 0, width);
        assert_text(text_clean(shown), shown);
    }
}

static void near_matches_are_suggested(UNUSED void **state)
{
    static const char *const names[] = {"report", "record", "export", "cache-misses", "branch-misses"};
    assert_int_equal(text_distance("kitten", "sitting"), 3);
    assert_int_equal(text_distance("reprot", "REPORT"), 1);
    assert_text(text_suggest("reprot", names, COUNT_OF(names)), "did you mean 'report'?");
    assert_text(text_suggest("misses", names, COUNT_OF(names)), "did you mean 'cache-misses' or 'branch-misses'?");
    assert_null(text_suggest("banana", names, COUNT_OF(names)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(escapes_and_bad_bytes_are_spelt_out),
        cmocka_unit_test(width_is_in_columns),
        cmocka_unit_test(functions_lose_what_says_least),
        cmocka_unit_test(anything_shortens_to_clean_text_that_fits),
        cmocka_unit_test(near_matches_are_suggested),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
