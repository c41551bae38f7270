/* Takes apart the names that runtimes give to generated code. */
#pragma once

#include "base/types.h"

struct jit_name {
    char *function;
    char *file; /* Or NULL. */
    u32 line;
};

/* Leaves out which compiler made the code, so that a function has one name however often it was optimised. */
struct jit_name jit_name_parse(const char *text);
void jit_name_free(struct jit_name *name);

/* A script's path, which V8 may give as a URL. */
const char *jit_name_path(const char *script);
