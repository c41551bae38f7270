/* What VTune's actions do here. A result is a folder that holds a recording, or one for each MPI rank. */
#pragma once

#include "cli/vtune/line.h"

#define RESULT_STEM "recording"
#define RESULT_FILE RESULT_STEM ".spent"

/* Makes the folder for a new result. `kind` is the analysis's short name, as in "r000hs". */
MUST_USE struct error *vtune_result_create(struct vtune_line *line, const char *kind, const char **folder);

/* The folder that `name` means, which may be a pattern such as "r@@@{at}". NULL means the latest of those. */
MUST_USE struct error *vtune_result_find(struct vtune_line *line, const char *name, const char **folder);

/* Appends the paths of the folder's recordings, of which there is at least one. */
MUST_USE struct error *vtune_result_files(struct vtune_line *line, const char *folder, text_vec *paths);

/* Each of these sets `status` if it ran one of spent's commands, which reports its own errors. */
MUST_USE struct error *vtune_collect(struct vtune_line *line, const char *name, int *status);
MUST_USE struct error *vtune_control(struct vtune_line *line, int *status);
MUST_USE struct error *vtune_import(struct vtune_line *line, int *status);

/* Writes the report `name` of the results in these folders. */
MUST_USE struct error *vtune_report(struct vtune_line *line, const char *name, const text_vec *folders);
