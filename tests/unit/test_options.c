#include "unit.h"

#include "cli/options.h"

struct filters {
    u32_vec pids;
    text_vec names;
};

struct settings {
    bool quiet;
    u32 rate, by;
    u64 delay_ns;
    double threshold;
    const char *output;
    struct filters filters;
};

static const struct option_group own = {
    "Options",
    OPTIONS({"quiet", 'q', NULL, "", FIELD(struct settings, quiet)},
            {"rate", 'F', "HZ", "", FIELD(struct settings, rate), .minimum = 1, .maximum = 1000},
            {"by", 0, "KEY", "", FIELD(struct settings, by), .choices = CHOICES("function", "module")},
            {"delay", 0, "SECONDS", "", SECONDS_FIELD(struct settings, delay_ns)},
            {"threshold", 0, "N", "", FIELD(struct settings, threshold)},
            {"output", 'o', "FILE", "", FIELD(struct settings, output)}),
};
static const struct option_group shared = {
    "Filters",
    OPTIONS({"pid", 'p', "PID", "", FIELD(struct filters, pids)},
            {"thread", 0, "NAME", "", FIELD(struct filters, names)}),
};
static const struct option_use *const groups = GROUPS({&own, 0}, {&shared, offsetof(struct settings, filters)});

struct parsed {
    char line[128], *words[32];
    struct settings settings;
    struct operands operands;
    struct error *error;
    bool help;
};

static void parse(struct parsed *parsed, bool in_order, const char *line)
{
    snprintf(parsed->line, sizeof parsed->line, "spent %s", line);
    int count = 0;
    for (char *rest = parsed->line; rest;)
        parsed->words[count++] = strsep(&rest, " ");
    parsed->error =
        options_parse(groups, in_order, count, parsed->words, &parsed->settings, &parsed->operands, &parsed->help);
}

static void cleanup_parsed(struct parsed *parsed)
{
    options_release(groups, &parsed->settings);
    error_free(parsed->error);
}

static void options_fill_their_fields(UNUSED void **state)
{
    AUTO(parsed) struct parsed parsed = {0};
    parse(&parsed, false, "-qF99 file --by=module --delay 1.5ms -p 1,2 -p3 --thread a --threshold .5 -o - -- -x");
    assert_null(parsed.error);
    const struct settings *settings = &parsed.settings;
    assert_true(settings->quiet);
    assert_int_equal(settings->rate, 99);
    assert_int_equal(settings->by, 1);
    assert_int_equal(settings->delay_ns, 1500000);
    assert_true(settings->threshold == 0.5);
    assert_string_equal(settings->output, "-");
    assert_int_equal(settings->filters.pids.count, 3);
    assert_int_equal(settings->filters.pids.items[2], 3);
    assert_string_equal(settings->filters.names.items[0], "a");
    assert_int_equal(parsed.operands.count, 2);
    assert_string_equal(parsed.operands.items[1], "-x");
}

static void a_program_keeps_its_own_options(UNUSED void **state)
{
    AUTO(parsed) struct parsed parsed = {0};
    parse(&parsed, true, "-F 5 ls -q --help");
    assert_null(parsed.error);
    assert_false(parsed.settings.quiet || parsed.help);
    assert_int_equal(parsed.operands.count, 3);
    assert_null(parsed.operands.items[3]);
}

static void mistakes_are_explained(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"--ouput=x", "unknown option '--ouput'; did you mean '--output'?"},
        {"--thre 1", "ambiguous option '--thre'; did you mean '--thread' or '--threshold'?"},
        {"-qz", "unknown option '-z'"},
        {"--quiet=1", "--quiet takes no value"},
        {"-o", "-o needs a value: FILE"},
        {"--by", "--by needs a value: function or module"},
        {"--by modul", "--by: 'modul' is not one of function or module; did you mean 'module'?"},
        {"-F 0", "-F: 0 is too small; the least is 1"},
        {"-F -1", "-F: '-1' is not a whole number"},
        {"--rate 99999999999999999999", "--rate: 99999999999999999999 is too large; the most is 1000"},
        {"-p 1,,2", "-p: '' is not a whole number"},
        {"-p 4294967296", "-p: 4294967296 is too large; the most is 4294967295"},
        {"--delay 1e30", "--delay: 1e30 is too long"},
        {"--delay nan", "--delay: 'nan' is not a time; give seconds, as in 2.5, or a unit, as in 200ms or 5m"},
        {"--threshold -1", "--threshold: '-1' is not a number of 0 or more"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(parsed) struct parsed parsed = {0};
        parse(&parsed, false, cases[i][0]);
        assert_true(parsed.error && parsed.error->usage);
        assert_string_equal(parsed.error->message, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_fill_their_fields),
        cmocka_unit_test(a_program_keeps_its_own_options),
        cmocka_unit_test(mistakes_are_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
