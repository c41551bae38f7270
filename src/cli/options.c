#include "cli/options.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <math.h>

#include "base/figure.h"
#include "base/text.h"

enum {
    FIRST_LONG_CODE = 256
};

const struct option_spec help_option = {.name = "help", .letter = 'h', .help = "Show this help"};

struct error *option_parse_number(const char *text, u64 minimum, u64 maximum, u64 *number)
{
    char *end;
    errno = 0;
    *number = strtoull(text, &end, 10);
    if (!isdigit((u8)*text) || *end)
        return error_usage("'%s' is not a whole number", text);
    if (errno == ERANGE || *number > maximum)
        return error_usage("%s is too large; the most is %" PRIu64, text, maximum);
    if (*number < minimum)
        return error_usage("%s is too small; the least is %" PRIu64, text, minimum);
    return NULL;
}

/* Plain decimal digits: no sign, "inf" or hexadecimal. Returns what follows, or NULL. */
static const char *read_decimal(const char *text, double *value)
{
    char *end;
    *value = strtod(text, &end);
    size_t size = (size_t)(end - text);
    return size && *text != '-' && strspn(text, "0123456789.eE+-") >= size && isfinite(*value) ? end : NULL;
}

struct error *option_parse_seconds(const char *text, u64 *ns)
{
    static const struct {
        const char *suffix;
        u64 ns;
    } units[] = {{"", NS_PER_S},       {"s", NS_PER_S},       {"ns", 1}, {"us", NS_PER_US}, {"ms", NS_PER_MS},
                 {"m", 60 * NS_PER_S}, {"h", 3600 * NS_PER_S}};
    double value;
    const char *suffix = read_decimal(text, &value);
    for (size_t i = 0; suffix && i < COUNT_OF(units); i++) {
        if (strcmp(suffix, units[i].suffix) != 0)
            continue;
        value *= (double)units[i].ns;
        if (value > (double)(INT64_MAX / 2))
            return error_usage("%s is too long", text);
        *ns = (u64)llround(value);
        return NULL;
    }
    return error_usage("'%s' is not a time; give seconds, as in 2.5, or a unit, as in 200ms or 5m", text);
}

static size_t count_choices(const char *const *choices)
{
    size_t count = 0;
    while (choices[count])
        count++;
    return count;
}

char *option_list_choices(const char *const *choices)
{
    return text_list(choices, count_choices(choices), "");
}

struct error *option_parse_choice(const char *text, const char *const *choices, u32 *index)
{
    for (*index = 0; choices[*index]; ++*index)
        if (!strcmp(choices[*index], text))
            return NULL;
    AUTO(free) char *all = option_list_choices(choices);
    AUTO(free) char *near = text_suggest(text, choices, count_choices(choices));
    struct error *error = error_usage("'%s' is not one of %s", text, all);
    return near ? error_advise(error, "%s", near) : error;
}

static struct error *parse_u32(const struct option_spec *spec, const char *text, u32 *field)
{
    if (spec->choices)
        return option_parse_choice(text, spec->choices, field);
    u64 number;
    TRY(option_parse_number(text, spec->minimum, spec->maximum ?: UINT32_MAX, &number));
    *field = (u32)number;
    return NULL;
}

static struct error *parse_u32s(const struct option_spec *spec, const char *text, u32_vec *field)
{
    AUTO(free) char *copy = text_copy(text);
    for (char *rest = copy, *item; (item = strsep(&rest, ","));)
        TRY(parse_u32(spec, item, vec_extend(field, 1)));
    return NULL;
}

static struct error *parse_bounded_seconds(const struct option_spec *spec, const char *text, u64 *field)
{
    TRY(option_parse_seconds(text, field));
    if (*field < spec->minimum)
        return error_usage("%s is too short; the least is %s", text, figure_duration((i64)spec->minimum).text);
    if (spec->maximum && *field > spec->maximum)
        return error_usage("%s is too long; the most is %s", text, figure_duration((i64)spec->maximum).text);
    return NULL;
}

static struct error *parse_real(const char *text, double *field)
{
    const char *rest = read_decimal(text, field);
    return rest && !*rest ? NULL : error_usage("'%s' is not a number of 0 or more", text);
}

static struct error *store(const struct option_spec *spec, void *field, const char *text)
{
    u32 index;
    if (spec->choices && text)
        TRY(option_parse_choice(text, spec->choices, &index));
    if (!text && spec->type != OPTION_FLAG && spec->type != OPTION_CUSTOM)
        return NULL;
    switch (spec->type) {
    case OPTION_FLAG:
        *(bool *)field = true;
        return NULL;
    case OPTION_TEXT:
        *(const char **)field = text;
        return NULL;
    case OPTION_TEXTS:
        vec_push((text_vec *)field, text);
        return NULL;
    case OPTION_U32:
        return parse_u32(spec, text, field);
    case OPTION_U32S:
        return parse_u32s(spec, text, field);
    case OPTION_U64:
        return option_parse_number(text, spec->minimum, spec->maximum ?: UINT64_MAX, field);
    case OPTION_REAL:
        return parse_real(text, field);
    case OPTION_SECONDS:
        return parse_bounded_seconds(spec, text, field);
    case OPTION_CUSTOM:
        return spec->parse(field, text);
    }
    return NULL;
}

bound_option_vec options_list(const struct option_use *groups)
{
    bound_option_vec options = {0};
    for (const struct option_use *use = groups; use && use->group; use++)
        for (const struct option_spec *spec = use->group->options; spec->name; spec++)
            vec_push(&options, {spec, use->offset + spec->offset});
    vec_push(&options, {&help_option, 0});
    return options;
}

/* The option behind one of getopt's codes, or NULL. */
static const struct bound_option *find_code(const bound_option_vec *options, int code)
{
    if (code >= FIRST_LONG_CODE)
        return &options->items[code - FIRST_LONG_CODE];
    vec_each (option, options)
        if (code && option->spec->letter == code)
            return option;
    return NULL;
}

/* As the user spelt it. */
static char *spelling(const struct option_spec *spec, int code)
{
    return code >= FIRST_LONG_CODE ? text_format("--%s", spec->name) : text_format("-%c", code);
}

static struct error *unknown_option(const bound_option_vec *options, const char *word)
{
    AUTO(free) char *name = text_format("%.*s", (int)strcspn(word, "="), word);
    AUTO(vec_free) VEC(char *) names = {0};
    bool ambiguous = false;
    vec_each (option, options) {
        vec_push(&names, spelling(option->spec, FIRST_LONG_CODE));
        ambiguous |= !strncmp(*vec_last(&names), name, strlen(name));
    }
    AUTO(free) char *near = text_suggest(name, (const char *const *)names.items, names.count);
    vec_each (each, &names)
        free(*each);
    struct error *error = error_usage("%s option '%s'", ambiguous ? "ambiguous" : "unknown", name);
    return near ? error_advise(error, "%s", near) : error;
}

/* Explains why getopt refused `word`. */
static struct error *refusal(const bound_option_vec *options, int code, const char *word)
{
    const struct bound_option *option = find_code(options, optopt);
    if (!option)
        return optopt ? error_usage("unknown option '-%c'", optopt) : unknown_option(options, word);
    AUTO(free) char *name = spelling(option->spec, optopt);
    if (code != ':')
        return error_usage("%s takes no value", name);
    AUTO(free) char *choices = option->spec->choices ? option_list_choices(option->spec->choices) : NULL;
    return error_usage("%s needs a value: %s", name, choices ?: option->spec->value);
}

typedef VEC(struct option) getopt_vec;

static void describe_to_getopt(const bound_option_vec *options, bool in_order, u8_vec *letters, getopt_vec *words)
{
    vec_append(letters, in_order ? "+:" : ":", in_order ? 2 : 1);
    vec_each (option, options) {
        const struct option_spec *spec = option->spec;
        int argument = !spec->value ? no_argument : spec->optional ? optional_argument : required_argument;
        int code = FIRST_LONG_CODE + (int)words->count;
        vec_push(words, {spec->name, argument, NULL, code});
        if (spec->letter) {
            vec_push(letters, (u8)spec->letter);
            vec_append(letters, "::", (size_t)argument);
        }
    }
    vec_push(letters, 0);
    vec_push(words, {0});
}

struct error *options_parse(const struct option_use *groups, bool in_order, int argc, char **argv, void *settings,
                            struct operands *operands, bool *help)
{
    AUTO(vec_free) bound_option_vec options = options_list(groups);
    AUTO(vec_free) u8_vec letters = {0};
    AUTO(vec_free) getopt_vec words = {0};
    describe_to_getopt(&options, in_order, &letters, &words);

    *help = false;
    optind = 0; /* Makes getopt forget any earlier command line. */
    for (int code; (code = getopt_long(argc, argv, (char *)letters.items, words.items, NULL)) != -1;) {
        const struct bound_option *option = find_code(&options, code);
        if (!option)
            return refusal(&options, code, argv[optind - 1]);
        if (option->spec == &help_option) {
            *help = true;
            return NULL;
        }
        struct error *error = store(option->spec, (u8 *)settings + option->offset, optarg);
        if (error) {
            AUTO(free) char *name = spelling(option->spec, code);
            error->usage = true;
            return error_context(error, "%s", name);
        }
    }
    *operands = (struct operands){argv + optind, (size_t)(argc - optind)};
    return NULL;
}

void options_release(const struct option_use *groups, void *settings)
{
    AUTO(vec_free) bound_option_vec options = options_list(groups);
    vec_each (option, &options)
        if (option->spec->type == OPTION_TEXTS || option->spec->type == OPTION_U32S)
            vec_free((u8 *)settings + option->offset);
}
