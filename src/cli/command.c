#include "cli/command.h"

#include "base/text.h"
#include "cli/help.h"
#include "cli/terminal.h"

DECLARE_REGISTRY(command);

const struct command *command_find(const char *name)
{
    registry_each (command, command)
        if (!strcmp((*command)->name, name))
            return *command;
    return NULL;
}

static int compare_commands(const void *left, const void *right)
{
    const struct command *a = *(const struct command *const *)left, *b = *(const struct command *const *)right;
    if (a->section != b->section)
        return COMPARE(a->section, b->section);
    return a->runs_program != b->runs_program ? COMPARE(b->runs_program, a->runs_program) : strcmp(a->name, b->name);
}

command_vec command_list(void)
{
    command_vec commands = {0};
    registry_each (command, command)
        if ((*command)->section != SECTION_HIDDEN)
            vec_push(&commands, *command);
    vec_sort(&commands, compare_commands);
    return commands;
}

struct error *command_suggest(struct error *error, const char *word)
{
    AUTO(vec_free) command_vec commands = command_list();
    AUTO(vec_free) text_vec names = {0};
    vec_each (command, &commands)
        vec_push(&names, (*command)->name);
    AUTO(free) char *near = text_suggest(word, names.items, names.count);
    return near ? error_advise(error, "%s", near) : error;
}

static struct error *check_operands(const struct command *command, const struct operands *operands)
{
    if (operands->count < command->min_operands)
        return error_usage("%s needs %s", command->name, command->operands);
    if (operands->count > command->max_operands && !command->runs_program)
        return error_usage("unexpected '%s': %s takes %s", operands->items[command->max_operands], command->name,
                           command->operands ?: "only options");
    return NULL;
}

static struct error *invoke(const struct command *command, int argc, char **argv, struct invocation *invocation)
{
    bool help;
    TRY(options_parse(command->groups, command->runs_program, argc, argv, invocation->settings, &invocation->operands,
                      &help));
    if (help) {
        help_write_command(stdout, command);
    } else {
        TRY(check_operands(command, &invocation->operands));
        TRY(command->run(invocation));
    }
    return fflush(stdout) || ferror(stdout) ? error_errno("cannot write the output") : NULL;
}

static void report_failure(const struct command *command, struct invocation *invocation, struct error *error)
{
    print_error(error);
    if (error->usage)
        fprintf(stderr, "Try 'spent %s --help'.\n", command->name);
    if (!invocation->status)
        invocation->status = command->runs_program ? STATUS_RECORDER_FAILURE
                             : error->usage        ? STATUS_USAGE
                                                   : STATUS_FAILURE;
    error_free(error);
}

int command_run(const struct command *command, int argc, char **argv)
{
    AUTO(free) void *settings = allocate(1, command->settings_size);
    if (command->defaults)
        memcpy(settings, command->defaults, command->settings_size);
    struct invocation invocation = {.settings = settings};
    struct error *error = invoke(command, argc, argv, &invocation);
    if (error)
        report_failure(command, &invocation, error);
    options_release(command->groups, settings);
    return invocation.status;
}
