/* The runtimes that name their code only when they are asked to. */
#pragma once

#include "base/types.h"

struct jit_runtime {
    const char *pattern; /* For the name of a file that its processes map. */
    const char *advice;
    bool interprets; /* Unasked, it generates no code, so nothing in the profile shows what is missing. */
};

/* The runtime that a mapped file gives away, or NULL. */
const struct jit_runtime *jit_runtime_of(const char *path);
