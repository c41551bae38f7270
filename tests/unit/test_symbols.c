#include "unit.h"

#include <sys/stat.h>

#include "base/random.h"
#include "query/loops.h"
#include "record/jit_runtime.h"
#include "symbols/binary.h"
#include "symbols/demangle.h"
#include "symbols/jit_code.h"
#include "symbols/jit_name.h"
#include "symbols/kernel.h"
#include "symbols/path.h"

static void spans_agree_with_a_search_of_all(UNUSED void **state)
{
    for (u64 seed = 0, round = 0; round < 200; round++) {
        AUTO(vec_free) span_index index = {0};
        for (u32 i = 0; i < round; i++) {
            u64 start = random_below(&seed, 1000);
            spans_add(&index, start, start + random_below(&seed, i % 10 ? 10 : 300), i);
        }
        AUTO(vec_free) span_index added = {0};
        vec_append(&added, index.items, index.count);
        spans_finish(&index);
        for (u64 address = 0; address < 1300; address++) {
            const struct address_span *expected = NULL, *found = spans_find(&index, address);
            vec_each (span, &added)
                if (span->start <= address && address < span->end && (!expected || span->start >= expected->start))
                    expected = span;
            assert_int_equal(found ? found->value + 1 : 0, expected ? expected->value + 1 : 0);
        }
    }
}

static void a_file_is_opened_once_and_only_as_itself(UNUSED void **state)
{
    struct stat status;
    assert_int_equal(stat("/proc/self/exe", &status), 0);
    struct binaries *binaries = binaries_new(NULL);
    struct mapped_file file = {"/proc/self/exe", .root_fd = -1, .device = status.st_dev, .inode = status.st_ino};
    struct binary *binary = binaries_open(binaries, &file);
    assert_null(binary_identity(binary)->problem);
    assert_ptr_equal(binaries_open(binaries, &file), binary);
    struct mapped_file by_build_id = {file.path, .root_fd = -1, .build_id = binary_identity(binary)->build_id};
    assert_ptr_equal(binaries_open(binaries, &by_build_id), binary);

    file.inode++;
    assert_non_null(binary_identity(binaries_open(binaries, &file))->problem);
    by_build_id.build_id = (struct bytes){(const u8 *)"another", 7};
    assert_non_null(binary_identity(binaries_open(binaries, &by_build_id))->problem);
    binaries_free(binaries);
}

static void symbols_become_source_names(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"parse.cold", "parse"},
        {"parse.constprop.0.isra.0.cold", "parse"},
        {"parse.llvm.123456", "parse"},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"main._omp_fn.0", "main._omp_fn.0"},
        {"main.part", "main.part"},
        {"main.cold", "main"},
        {"main.run.func1.2", "main.run.func1.2"},
        {"runtime.goexit.abi0", "runtime.goexit"},
        {"_ZN1a1bEi.part.3", "a::b(int)"},
        {"_Z1fIiEvT_", "f<int>(int)"},
        {"_ZN4core3ptr13drop_in_place17h0123456789abcdefE.llvm.42", "core::ptr::drop_in_place"},
        {"_RNvCs1234_7mycrate3foo", "mycrate::foo"},
        {"_D4test3fooFZv", "test.foo()"},
        {"_Znot mangled", "_Znot mangled"},
        {".cold", ".cold"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(free) char *name = demangle(cases[i][0]);
        assert_string_equal(name, cases[i][1]);
    }
}

static void paths_are_tidied(UNUSED void **state)
{
    static const char *const cases[][3] = {
        {"/a/b", "../c/./d.c", "/a/c/d.c"},  {"/a", "/x//y.c", "/x/y.c"},       {"/", "../../y.c", "/y.c"},
        {"./a", "../../b/../c.c", "../c.c"}, {NULL, "../../a/b/..", "../../a"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(free) char *path = path_resolve(cases[i][0], cases[i][1]);
        assert_string_equal(path, cases[i][2]);
    }
}

static void kallsyms_bounds_each_function(UNUSED void **state)
{
    struct kernel_symbols *symbols = kernel_symbols_new("ffffffffc0000000 t in_module\t[disk]\n"
                                                        "0000000000000000 A per_cpu\n"
                                                        "ffffffff81000000 T first\n"
                                                        "ffffffff81000000 T alias\n"
                                                        "ffffffff81000100 t second.isra.0\n"
                                                        "ffffffff81000200 D data\n");
    assert_string_equal(kernel_symbols_find(symbols, 0xffffffff810000ff), "first");
    assert_string_equal(kernel_symbols_find(symbols, 0xffffffff81000100), "second");
    assert_string_equal(kernel_symbols_find(symbols, 0xffffffffc0000010), "in_module");
    assert_null(kernel_symbols_find(symbols, 0xffffffff81000200));
    assert_null(kernel_symbols_find(symbols, 0xffffffffd0000000));
    kernel_symbols_free(symbols);
}

static void the_latest_perf_map_entry_wins(UNUSED void **state)
{
    struct jit_code code = {0};
    u32 owner[1 << 14] = {0};
    u64 seed = 1;
    for (u32 number = 1; number <= 300; number++) {
        u64 size = 1 + random_below(&seed, UINT64_C(1) << number % 13),
            start = random_below(&seed, COUNT_OF(owner) - size);
        AUTO(free)
        char *line = text_format(number % 2 ? "%lx %lx a b\nhalf" : "no\n0x%016lx  0x%lx\ta b\r\nhalf", start, size);
        assert_int_equal(jit_code_read_map(&code, (struct bytes){(u8 *)line, strlen(line)}),
                         strlen(line) - strlen("half"));
        assert_string_equal(strings_text(&code.strings, jit_code_function(&code, number)->name), "a b");
        while (size--)
            owner[start + size] = number;
    }
    for (u64 address = 0; address < COUNT_OF(owner); address++)
        assert_int_equal(jit_code_find(&code, address, 0), owner[address]);
    jit_code_free(&code);
}

static void runtimes_names_are_taken_apart(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"JS:*hot /my app/a.js:3:13", "hot|/my app/a.js|3"},
        {"LazyCompile:~get size node:internal/x:7", "get size|node:internal/x|7"},
        {"JS:^ file:///a.mjs:9:1", "(anonymous at line 9)|/a.mjs|9"},
        {"py::Tree.walk:/a.py", "Tree.walk|/a.py|0"},
        {"long Hot.churn(long)", "long Hot.churn(long)||0"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct jit_name name = jit_name_parse(cases[i][0]);
        AUTO(free) char *parts = text_format("%s|%s|%u", name.function, name.file ?: "", name.line);
        assert_string_equal(parts, cases[i][1]);
        jit_name_free(&name);
    }
}

static void runtimes_are_recognised(UNUSED void **state)
{
    assert_non_null(strstr(jit_runtime_of("/usr/bin/python3.11")->advice, "too old"));
    assert_non_null(strstr(jit_runtime_of("/lib/libpython3.9.so.1.0")->advice, "too old"));
    assert_null(strstr(jit_runtime_of("/usr/bin/python3.12")->advice, "too old"));
    assert_null(strstr(jit_runtime_of("/lib/libpython3.13t.so.1.0")->advice, "too old"));
    assert_null(jit_runtime_of("/usr/bin/nodetool"));
}

/* 1 > 2 > 3 > 4 > 5, with 3 inside the loop that 2 starts. The rare path 6 jumps back to 5, which is no loop. */
static void only_true_loops_are_marked(UNUSED void **state)
{
    static const struct flow_edge list[] = {{0, 1}, {1, 2}, {2, 3}, {3, 3}, {3, 4},
                                            {4, 2}, {4, 5}, {1, 6}, {6, 5}, {7, 3}};
    static const u32 depths[] = {0, 0, 1, 2, 1, 0, 0, 0};
    AUTO(vec_free) flow_edges edges = {0};
    vec_append(&edges, list, COUNT_OF(list));
    AUTO(free) struct loop_mark *marks = loops_find(COUNT_OF(depths), &edges);
    for (u32 node = 0; node < COUNT_OF(depths); node++) {
        assert_int_equal(marks[node].depth, depths[node]);
        assert_int_equal(marks[node].is_header, node == 2 || node == 3);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spans_agree_with_a_search_of_all),
        cmocka_unit_test(symbols_become_source_names),
        cmocka_unit_test(a_file_is_opened_once_and_only_as_itself),
        cmocka_unit_test(paths_are_tidied),
        cmocka_unit_test(kallsyms_bounds_each_function),
        cmocka_unit_test(the_latest_perf_map_entry_wins),
        cmocka_unit_test(runtimes_names_are_taken_apart),
        cmocka_unit_test(runtimes_are_recognised),
        cmocka_unit_test(only_true_loops_are_marked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
