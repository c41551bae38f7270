/* The man page, in roff. A group of options that several commands share is described once. */
#include "cli/help.h"

static void write_escaped(FILE *out, const char *text)
{
    fputs("\\&", out);
    for (; *text; text++)
        if (*text == '\n')
            fputs("\n.PP\n\\&", out);
        else if (strchr("\\-'`^~", *text))
            fprintf(out, "\\[char%d]", *text);
        else
            putc(*text, out);
}

static void write_line(FILE *out, const char *before, const char *text, const char *after)
{
    fputs(before, out);
    write_escaped(out, text);
    fprintf(out, "%s\n", after);
}

static void write_entry(FILE *out, const char *term, const char *meaning)
{
    write_line(out, ".TP\n\\fB", term, "\\fR");
    write_line(out, "", meaning, ".");
}

static void write_examples(FILE *out, const struct example *examples)
{
    for (const struct example *example = examples; example && example->line; example++) {
        AUTO(free) char *line = text_format("$ %s", example->line);
        write_entry(out, line, example->meaning);
    }
}

static void write_group(FILE *out, const struct option_group *group)
{
    for (const struct option_spec *spec = group->options; spec->name; spec++) {
        AUTO(free) char *forms = help_option_forms(spec);
        AUTO(free) char *meaning = help_option_meaning(spec);
        write_entry(out, forms, meaning);
    }
}

static bool uses(const struct command *command, const struct option_group *group)
{
    for (const struct option_use *use = command->groups; use && use->group; use++)
        if (use->group == group)
            return true;
    return false;
}

/* "a, b, c": the commands that use the group. NULL unless there are several. */
static char *sharers(const command_vec *commands, const struct option_group *group)
{
    AUTO(free) char *names = NULL;
    size_t count = 0;
    vec_each (command, commands)
        if (uses(*command, group)) {
            AUTO(free) char *before = names;
            names = count++ ? text_format("%s, %s", before, (*command)->name) : text_copy((*command)->name);
        }
    return count > 1 ? TAKE(names) : NULL;
}

static void write_command(FILE *out, const command_vec *commands, const struct command *command)
{
    AUTO(free) char *usage = help_usage(command);
    fprintf(out, ".SS spent %s ", command->name);
    write_line(out, "", usage, "");
    write_line(out, "", command->description ?: command->summary, "");
    for (const struct option_use *use = command->groups; use && use->group; use++) {
        AUTO(free) char *shared = sharers(commands, use->group);
        if (!shared)
            write_group(out, use->group);
    }
    write_examples(out, command->examples);
}

static void write_shared_groups(FILE *out, const command_vec *commands)
{
    vec_each (command, commands)
        for (const struct option_use *use = (*command)->groups; use && use->group; use++) {
            bool written = false;
            for (const struct command **earlier = commands->items; earlier < command; earlier++)
                written |= uses(*earlier, use->group);
            AUTO(free) char *shared = sharers(commands, use->group);
            if (written || !shared)
                continue;
            write_line(out, ".SS ", use->group->title, "");
            write_line(out, "For ", shared, ".");
            write_group(out, use->group);
        }
}

static void write_reference(FILE *out)
{
    fputs(".SH EXIT STATUS\nRecording passes on the status of the program, or 128+N if signal N ended it. Otherwise:\n",
          out);
    write_entry(out, "0", "Success");
    write_entry(out, "1", "A command other than record failed");
    write_entry(out, "2", "A command other than record was used wrongly");
    write_entry(out, "3", "diff --fail-if-slower found a regression");
    write_entry(out, "125", "spent could not record");
    write_entry(out, "126, 127", "The program could not be run, or was not found");
    fputs(".SH ENVIRONMENT\n", out);
    write_entry(out, "NO_COLOR", "Turns colour off");
    write_entry(out, "COLUMNS", "The width that text must fit. Without it, names are shortened only on a terminal");
    write_entry(out, "DEBUGINFOD_URLS", "Servers to ask for missing debug information");
    fputs(".SH SEE ALSO\n.BR perf (1),\n.BR perf_event_open (2)\n", out);
}

void manual_write(FILE *out)
{
    AUTO(vec_free) command_vec commands = command_list();
    fputs(".TH SPENT 1 \"\" \"spent " SPENT_VERSION "\" \"User Commands\"\n.nh\n.ad l\n", out);
    fprintf(out, ".SH NAME\nspent \\- %s\n", overview.summary);
    fputs(".SH SYNOPSIS\n.B spent\n[\\fIOPTIONS\\fR] [\\-\\-] \\fIPROGRAM\\fR [\\fIARGS\\fR]\n.br\n"
          ".B spent\n\\fICOMMAND\\fR [\\fIOPTIONS\\fR] [\\fIFILE\\fR...]\n",
          out);
    write_line(out, ".SH DESCRIPTION\n", overview.description, "");
    write_examples(out, overview.examples);
    fputs(".SH COMMANDS\n", out);
    vec_each (command, &commands)
        write_command(out, &commands, *command);
    fputs(".SH SHARED OPTIONS\n", out);
    write_shared_groups(out, &commands);
    write_reference(out);
}
