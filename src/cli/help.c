#include "cli/help.h"

#include "base/text.h"
#include "cli/terminal.h"

enum {
    WIDEST_HELP = 100,
    COMMAND_COLUMN = 14,
    OPTION_COLUMN = 28,
    EXAMPLE_COLUMN = 6
};

const struct command overview = {
    .name = "spent",
    .summary = "Show where a program's time went",
    .description =
        "spent runs a program, follows its threads and children, and shows where their time went. It needs no "
        "rebuild, no frame pointers and no privileges. Each run leaves one recording, which the other "
        "commands read; they take the newest in the folder unless you name one.",
    .examples = EXAMPLES({"spent ./program arg", "Profile a program, and print a summary"},
                         {"spent -p 1234 -d 10", "Watch a running process for ten seconds"},
                         {"spent view", "Explore the newest recording in a browser"},
                         {"spent -- diff a b", "Profile a program that has the name of a command"}),
};

struct page {
    FILE *out;
    struct style style;
};

char *help_usage(const struct command *command)
{
    return text_format("[OPTIONS]%s%s", command->operands ? " " : "", command->operands ?: "");
}

char *help_option_forms(const struct option_spec *spec)
{
    char letter[] = {'-', spec->letter, ',', ' ', 0};
    const char *before = !spec->value ? "" : spec->optional ? "[=" : " ";
    return text_format("%s--%s%s%s%s", spec->letter ? letter : "", spec->name, before, spec->value ?: "",
                       spec->optional ? "]" : "");
}

char *help_option_meaning(const struct option_spec *spec)
{
    if (!spec->choices)
        return text_copy(spec->help);
    AUTO(free) char *choices = option_list_choices(spec->choices);
    return text_format("%s: %s", spec->help, choices);
}

static struct page page_on(FILE *out)
{
    struct page page = {out, terminal_style(out)};
    page.style.width = (u32)min_u64(page.style.width ?: WIDEST_HELP, WIDEST_HELP);
    return page;
}

static void write_heading(const struct page *page, const char *title, const char *after)
{
    fprintf(page->out, "%s%s:%s%s", style_ink(&page->style, INK_BOLD), title, style_ink(&page->style, INK_PLAIN),
            after);
}

static void start_section(const struct page *page, const char *title)
{
    putc('\n', page->out);
    write_heading(page, title, "\n");
}

static void write_paragraphs(const struct page *page, const char *text)
{
    AUTO(free) char *copy = text_copy(text);
    for (char *rest = copy, *paragraph; (paragraph = strsep(&rest, "\n"));)
        if (*paragraph) {
            putc('\n', page->out);
            style_write_wrapped(page->out, &page->style, paragraph, 0);
        }
}

/* The meaning starts at `column`, on the next line if the term is in the way. */
static void write_entry(const struct page *page, u32 indent, const char *term, u32 column, const char *meaning)
{
    fprintf(page->out, "%*s%s%s%s", (int)indent, "", style_ink(&page->style, INK_BAR), term,
            style_ink(&page->style, INK_PLAIN));
    size_t used = indent + text_width(term);
    if (used + 2 > column) {
        putc('\n', page->out);
        used = 0;
    }
    fprintf(page->out, "%*s", (int)(column - used), "");
    style_write_wrapped(page->out, &page->style, meaning, column);
}

static void write_examples(const struct page *page, const struct example *examples)
{
    if (examples)
        start_section(page, "Examples");
    for (const struct example *example = examples; example && example->line; example++)
        write_entry(page, 2, example->line, EXAMPLE_COLUMN, example->meaning);
}

static void write_group(const struct page *page, const struct option_group *group)
{
    for (const struct option_spec *spec = group->options; spec->name; spec++) {
        AUTO(free) char *forms = help_option_forms(spec);
        AUTO(free) char *meaning = help_option_meaning(spec);
        write_entry(page, spec->letter ? 2 : 6, forms, OPTION_COLUMN, meaning);
    }
}

void help_write_command(FILE *out, const struct command *command)
{
    struct page page = page_on(out);
    AUTO(free) char *usage = help_usage(command);
    write_heading(&page, "Usage", " ");
    fprintf(out, command->runs_program ? "spent [%s] %s\n" : "spent %s %s\n", command->name, usage);
    write_paragraphs(&page, command->description ?: command->summary);
    const char *title = "";
    for (const struct option_use *use = command->groups; use && use->group; use++) {
        if (strcmp(title, use->group->title) != 0)
            start_section(&page, title = use->group->title);
        write_group(&page, use->group);
    }
    write_examples(&page, command->examples);
}

void help_write_overview(FILE *out)
{
    static const char *const sections[] = {
        [SECTION_RECORDING] = "Record",
        [SECTION_READING] = "Read a recording",
        [SECTION_CONVERTING] = "Work with other tools",
        [SECTION_MACHINE] = "Set up",
    };
    struct page page = page_on(out);
    write_heading(&page, "Usage", " spent [OPTIONS] [--] PROGRAM [ARGS]\n       spent COMMAND [OPTIONS] [FILE...]\n");
    write_paragraphs(&page, overview.description);
    AUTO(vec_free) command_vec commands = command_list();
    vec_each (command, &commands) {
        if (command == commands.items || command[-1]->section != (*command)->section)
            start_section(&page, sections[(*command)->section]);
        write_entry(&page, 2, (*command)->name, COMMAND_COLUMN, (*command)->summary);
    }
    write_examples(&page, overview.examples);
    write_paragraphs(&page,
                     "'spent record --help' lists the options for recording, and 'spent COMMAND --help' those of "
                     "any other command. 'spent --version' prints the version.");
}

struct settings {
    bool manual;
};

static struct error *run(struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    const char *name = invocation->operands.items[0];
    const struct command *command = name ? command_find(name) : NULL;
    if (name && !command)
        return command_suggest(error_usage("there is no command '%s'", name), name);
    if (settings->manual)
        manual_write(stdout);
    else if (command)
        help_write_command(stdout, command);
    else
        help_write_overview(stdout);
    return NULL;
}

static const struct option_group options = {
    "Options",
    OPTIONS({"man", 0, NULL, "Write the whole manual page, in roff", FIELD(struct settings, manual)}),
};

static const struct command help = {
    .name = "help",
    .section = SECTION_MACHINE,
    .summary = "Explain a command",
    .description = "Lists the commands, or explains one with its options and examples.",
    .operands = "[COMMAND]",
    .max_operands = 1,
    .examples = EXAMPLES({"spent help report", "Explain the report command"},
                         {"spent help --man | man -l -", "Read the manual page without installing it"}),
    .groups = GROUPS({&options, 0}),
    SETTINGS(struct settings),
    .run = run,
};
REGISTER(command, help);
