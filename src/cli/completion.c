/*
 * Completion for bash, zsh and fish. Each shell's script only passes the words to `spent completion --words`, which
 * answers from the option tables: a line that says what else the shell should offer, then "WORD<tab>MEANING" lines.
 */
#include "base/embedded.h"
#include "cli/command.h"

struct settings {
    bool words;
};

/* What the words before the cursor add up to. */
struct position {
    const struct command *command;
    bound_option_vec options;
    const struct option_spec *awaited; /* The option whose value comes next. */
    size_t operands;
    bool options_ended;
};

static const struct option_spec *find_long(const struct position *position, const char *word)
{
    size_t size = strcspn(word + 2, "=");
    vec_each (option, &position->options)
        if (strlen(option->spec->name) == size && !strncmp(option->spec->name, word + 2, size))
            return option->spec;
    return NULL;
}

/* The option that `word` leaves waiting for a value, if any. */
static const struct option_spec *left_waiting(const struct position *position, const char *word)
{
    if (word[1] == '-') {
        const struct option_spec *spec = find_long(position, word);
        return spec && spec->value && !spec->optional && !strchr(word, '=') ? spec : NULL;
    }
    for (const char *letter = word + 1; *letter; letter++)
        vec_each (option, &position->options)
            if (option->spec->letter == *letter && option->spec->value)
                return letter[1] || option->spec->optional ? NULL : option->spec;
    return NULL;
}

static void step_over(struct position *position, const char *word)
{
    if (position->awaited) {
        if (strcmp(word, "=") != 0) /* bash makes it a word of its own. */
            position->awaited = NULL;
    } else if (position->options_ended || word[0] != '-') {
        position->operands++;
        position->options_ended |= position->command->runs_program;
    } else if (!strcmp(word, "--")) {
        position->options_ended = true;
    } else {
        position->awaited = left_waiting(position, word);
    }
}

static void offer(const char *typed, const char *before, const char *word, const char *meaning)
{
    AUTO(free) char *whole = text_format("%s%s", before, word);
    if (!strncmp(whole, typed, strlen(typed)))
        printf("%s\t%s\n", whole, meaning);
}

static void offer_commands(const char *typed)
{
    AUTO(vec_free) command_vec commands = command_list();
    vec_each (command, &commands)
        offer(typed, "", (*command)->name, (*command)->summary);
}

static void offer_choices(const char *typed, const char *before, const char *const *choices)
{
    for (; choices && *choices; choices++)
        offer(typed, before, *choices, "");
}

static void offer_values(const struct option_spec *spec, const char *typed, const char *before)
{
    const char *value = spec && spec->value ? spec->value : "";
    bool file = !strcmp(value, "FILE") || !strcmp(value, "PATH") || !strcmp(value, "OUT");
    puts(file ? "files" : !strcmp(value, "DIR") ? "folders" : !strcmp(value, "PID") ? "processes" : "nothing");
    offer_choices(typed, before, spec ? spec->choices : NULL);
}

static void offer_operands(const struct position *position, const char *typed, bool first_word)
{
    const struct command *command = position->command;
    const char *operands = command->operands ?: "";
    if (command->runs_program) {
        bool everything = first_word && !*typed; /* Every program would bury the commands. */
        puts(position->operands ? "files" : everything ? "nothing" : "programs");
    } else {
        puts(command->section != SECTION_MACHINE && *operands ? "files" : "nothing");
    }
    if (first_word || strstr(operands, "COMMAND"))
        offer_commands(typed);
    if (!position->operands)
        offer_choices(typed, "", command->operand_choices);
}

/* The last of the words, which follow "spent", is the one being typed. */
static void complete(char *const *words, size_t count)
{
    const struct command *named = count > 1 ? command_find(words[0]) : NULL;
    struct position position = {.command = named ?: command_find("record")};
    position.options = options_list(position.command->groups);
    for (size_t i = named ? 1 : 0; i + 1 < count; i++)
        step_over(&position, words[i]);

    const char *typed = words[count - 1], *equals = strchr(typed, '=');
    if (position.awaited) {
        offer_values(position.awaited, typed, "");
    } else if (position.options_ended || typed[0] != '-') {
        offer_operands(&position, typed, count == 1);
    } else if (equals && typed[1] == '-') {
        AUTO(free) char *before = text_format("%.*s=", (int)(equals - typed), typed);
        offer_values(find_long(&position, typed), typed, before);
    } else {
        puts("nothing");
        vec_each (option, &position.options)
            offer(typed, "--", option->spec->name, option->spec->help);
    }
    vec_free(&position.options);
}

static const char *const shells[] = {"bash", "zsh", "fish", NULL};

static struct error *run(struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    if (settings->words) {
        complete(invocation->operands.items, invocation->operands.count);
        return NULL;
    }
    u32 shell;
    TRY(option_parse_choice(invocation->operands.items[0], shells, &shell));
    const struct bytes scripts[] = {EMBEDDED(completion_bash), EMBEDDED(completion_zsh), EMBEDDED(completion_fish)};
    fwrite(scripts[shell].data, 1, scripts[shell].size, stdout);
    return NULL;
}

static const struct option_group options = {
    "Options",
    OPTIONS({"words", 0, NULL, "Complete the words that follow instead, as the scripts ask",
             FIELD(struct settings, words)}),
};

static const struct command completion = {
    .name = "completion",
    .section = SECTION_MACHINE,
    .summary = "Print a shell's completion script",
    .description = "Prints the script that lets bash, zsh or fish complete spent's commands, options and values. "
                   "Installing spent puts these scripts where the shells look for them.",
    .operands = "SHELL",
    .operand_choices = shells,
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .examples = EXAMPLES({"source <(spent completion bash)", "Turn completion on in this shell"}),
    .groups = GROUPS({&options, 0}),
    SETTINGS(struct settings),
    .run = run,
};
REGISTER(command, completion);
