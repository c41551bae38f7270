/*
 * Finds the source that a recording names. A recording may come from anyone, so a file is read out only if its contents
 * are those that were recorded; or if it lies, unhidden, under a folder that the user gave; or if it lies so under the
 * current folder and is named like source code.
 */
#pragma once

#include "profile/profile.h"

struct source_search {
    text_vec directories; /* --source-dir: ever shorter ends of the recorded path are tried under each. */
    text_vec remaps;      /* --source-map: "OLD=NEW" replaces the start of a path. */
};

enum source_state {
    SOURCE_MATCHES,   /* It is as it was when the program was recorded, and no newer than the program. */
    SOURCE_UNCHECKED, /* The recording has nothing to compare it with. */
    SOURCE_NEWER,     /* It is as it was when the program was recorded, but was modified after the build. */
    SOURCE_CHANGED,   /* It differs from what was recorded. */
    SOURCE_MISSING,   /* There are no lines. */
    SOURCE_REFUSED,   /* There are no lines: a file is there, but it is not safe to show. */
};

struct source_text {
    enum source_state state;
    char *path;        /* Where it was found, or NULL. */
    char *caveat;      /* A sentence that must be shown with it; NULL if it matches. */
    VEC(char *) lines; /* Line N is item N - 1: valid UTF-8, with tabs expanded and no line end. */
};

/* `file` is the text id of a path in one of `module`'s locations. Any thread may call it. */
struct source_text *source_text_load(const struct profile *profile, u32 module, u32 file,
                                     const struct source_search *search);
void source_text_free(struct source_text *source);
DEFINE_CLEANUP(struct source_text, source_text_free)
