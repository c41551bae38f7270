/* Command lines as a shell would need them typed. */
#pragma once

#include "base/types.h"

/* From NUL-separated words, or from a NULL-terminated array. The caller frees the result. */
char *command_line_from_bytes(struct bytes words);
char *command_line_from_words(char *const *words);
