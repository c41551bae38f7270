/* Tables of options. One table drives the parser, --help, the man page and the shells' completion. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

/* What an option stores. FIELD() picks it from the C type of the member. */
enum option_type {
    OPTION_FLAG,    /* bool, set when the option is given. */
    OPTION_TEXT,    /* const char *, borrowed from the command line. */
    OPTION_TEXTS,   /* text_vec: the option may be repeated. */
    OPTION_U32,     /* u32 */
    OPTION_U32S,    /* u32_vec: the option may be repeated, and takes "1,2,3". */
    OPTION_U64,     /* u64 */
    OPTION_REAL,    /* double */
    OPTION_SECONDS, /* u64, in nanoseconds. Takes "1.5", "200ms", "2m". */
    OPTION_CUSTOM,  /* Anything, stored by `parse`. */
};

/*
 *   {"output", 'o', "FILE", "Write here", FIELD(struct settings, output)}
 *   {"by", 0, "KEY", "Group by this", FIELD(struct settings, by), .choices = CHOICES("function", "module")}
 *   {"delay", 0, "SECONDS", "Start late", SECONDS_FIELD(struct settings, delay_ns)}
 *   {"time", 0, "FROM:TO", "Keep this span", CUSTOM_FIELD(struct settings, span, parse_span)}
 */
struct option_spec {
    const char *name;  /* The long form. */
    char letter;       /* The short form, or 0. */
    const char *value; /* As in --help; NULL if it takes none. Shells complete FILE, PATH, DIR and PID. */
    const char *help;  /* Starts with a capital and has no final full stop. Any choices are appended. */
    enum option_type type;
    size_t offset;

    const char *const *choices; /* The values allowed. Text gets the word, and a u32 or an enum gets its index. */
    u64 minimum, maximum;       /* For whole numbers and nanoseconds. A maximum of 0 is the type's. */
    bool optional;              /* The value may be left out, and is then NULL. Otherwise it follows an "=". */
    /* Its error becomes a usage error, with the option's name in front. */
    struct error *(*parse)(void *field, const char *value);
};

// clang-format off
#define FIELD(settings, member)                                                                                  \
    .offset = offsetof(settings, member),                                                                        \
    .type = _Generic(((settings *)0)->member, bool: OPTION_FLAG, const char *: OPTION_TEXT,                      \
                     text_vec: OPTION_TEXTS, u32: OPTION_U32, u32_vec: OPTION_U32S, u64: OPTION_U64,             \
                     double: OPTION_REAL)
#define SECONDS_FIELD(settings, member) \
    .offset = offsetof(settings, member), .type = _Generic(((settings *)0)->member, u64: OPTION_SECONDS)
// clang-format on
#define CUSTOM_FIELD(settings, member, function) \
    .offset = offsetof(settings, member), .type = OPTION_CUSTOM, .parse = function
#define CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Options that fill one struct, under one heading in --help. Commands may share a group. */
struct option_group {
    const char *title;                 /* Such as "Filters". */
    const struct option_spec *options; /* Ends with {0}. */
};
#define OPTIONS(...) ((const struct option_spec[]){__VA_ARGS__, {0}})

/* A group, and where its struct lies in a command's settings. */
struct option_use {
    const struct option_group *group;
    size_t offset;
};
#define GROUPS(...) ((const struct option_use[]){__VA_ARGS__, {0}})

/* Words that are not options. `items[count]` is NULL. */
struct operands {
    char **items;
    size_t count;
};

/*
 * Fills `settings` from argv[1...], which it may reorder. If `in_order`, options end at the first operand. Stops at
 * -h or --help, and sets `help`.
 */
MUST_USE struct error *options_parse(const struct option_use *groups, bool in_order, int argc, char **argv,
                                     void *settings, struct operands *operands, bool *help);

/* Frees the vectors that options_parse() filled. */
void options_release(const struct option_use *groups, void *settings);

/* For custom parsers. */
MUST_USE struct error *option_parse_seconds(const char *text, u64 *ns);
MUST_USE struct error *option_parse_number(const char *text, u64 minimum, u64 maximum, u64 *number);
MUST_USE struct error *option_parse_choice(const char *text, const char *const *choices, u32 *index);

/* "a, b or c". The caller frees it. */
char *option_list_choices(const char *const *choices);

/* Every command has it. */
extern const struct option_spec help_option;

struct bound_option {
    const struct option_spec *spec;
    size_t offset; /* In the command's settings. */
};
typedef VEC(struct bound_option) bound_option_vec;

/* The options of all the groups, and then --help. The caller frees the vector. */
bound_option_vec options_list(const struct option_use *groups);
