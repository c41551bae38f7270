/* --help and the man page, both drawn from the commands' own tables. */
#pragma once

#include "cli/command.h"

/* What is said of spent as a whole. It is not registered, and has no options. */
extern const struct command overview;

void help_write_overview(FILE *out);
void help_write_command(FILE *out, const struct command *command);
void manual_write(FILE *out);

/* The caller frees these. */
char *help_usage(const struct command *command);           /* "[OPTIONS] FUNCTION [FILE...]" */
char *help_option_forms(const struct option_spec *spec);   /* "-o, --output FILE" */
char *help_option_meaning(const struct option_spec *spec); /* Its help, with any choices. */
