/*
 * A command is one file in this folder:
 *
 *   struct settings { struct filters filters; u32 depth; };
 *   static const struct option_group own = {"Options", OPTIONS({"depth", 0, "N", "Stop here", FIELD(...)})};
 *   static const struct command tree = {
 *       .name = "tree", .section = SECTION_READING, .operands = "[FILE...]", .max_operands = ANY_NUMBER,
 *       .summary = "Show the call tree", .description = "...",
 *       .examples = EXAMPLES({"spent tree --depth 3", "The top of the newest recording's tree"}),
 *       .groups = GROUPS({&own, 0}, {&filter_options, offsetof(struct settings, filters)}),
 *       SETTINGS(struct settings, .depth = 20), .run = run,
 *   };
 *   REGISTER(command, tree);
 */
#pragma once

#include "base/registry.h"
#include "cli/options.h"

enum {
    STATUS_FAILURE = 1,
    STATUS_USAGE = 2,
    STATUS_REGRESSION = 3,
    STATUS_RECORDER_FAILURE = 125,
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
};

struct invocation {
    void *settings; /* The command's own struct: its defaults, then what the options said. */
    struct operands operands;
    int status; /* The exit status. If `run` fails and leaves this 0, it follows from the error. */
};

struct example {
    const char *line, *meaning;
};
#define EXAMPLES(...) ((const struct example[]){__VA_ARGS__, {0}})

/* Where --help lists a command. */
enum command_section {
    SECTION_RECORDING,
    SECTION_READING,
    SECTION_CONVERTING,
    SECTION_MACHINE,
    SECTION_HIDDEN,
};

#define ANY_NUMBER UINT32_MAX

struct command {
    const char *name;
    enum command_section section;
    const char *summary;     /* One short line, with no final full stop. */
    const char *description; /* Plain sentences, which are wrapped to fit. "\n" ends a paragraph. */
    const char *operands;    /* As in the usage line, such as "FUNCTION [FILE...]"; or NULL. */
    u32 min_operands, max_operands;
    const char *const *operand_choices; /* What a shell offers for the first operand; or NULL. */
    bool runs_program;                  /* Options end at the first operand, and spent's own failures exit 125. */
    const struct example *examples;
    const struct option_use *groups; /* Or NULL. */
    const void *defaults;
    size_t settings_size;
    /* The caller prints the error, and checks that standard output was written. */
    struct error *(*run)(struct invocation *invocation);
};

/* SETTINGS(struct settings, .limit = 20), or SETTINGS(struct settings) if every default is zero. */
#define SETTINGS(type, ...) .defaults = &(const type){__VA_ARGS__}, .settings_size = sizeof(type)

/* Another tool's command line. Each one that is registered is asked when the first word is no command. */
struct dialect {
    bool (*claims)(int argc, char **argv); /* As main() got them. */
    int (*run)(int argc, char **argv);     /* Returns the exit status. */
};

/* NULL if there is none. */
const struct command *command_find(const char *name);

/* Every command that is not hidden, by section and then by name. The caller frees the vector. */
typedef VEC(const struct command *) command_vec;
command_vec command_list(void);

/* Parses argv[1...], runs the command, prints any error, and returns the exit status. */
int command_run(const struct command *command, int argc, char **argv);

/* Adds to `error` the commands that `word` may be a slip for. */
MUST_USE struct error *command_suggest(struct error *error, const char *word);
