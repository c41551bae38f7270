/* Puts an embedded agent where the dynamic loader can read it. */
#pragma once

#include "record/instrument.h"

/*
 * Gives the path of a file that holds `library`, for the caller to free. Every user may read it, only this one may
 * replace it, and it has no space or colon. The file is named for its content and is kept: a program that outlives the
 * recording goes on passing the path to its children.
 */
MUST_USE struct error *agent_library_store(const char *name, struct bytes library, char **path);

/* Adds the library to LD_PRELOAD, ahead of whatever is there. */
void agent_library_preload(const char *path, environment *variables);
