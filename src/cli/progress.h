/*
 * A line on standard error that says what a long step is doing. It appears only once the step has taken a moment,
 * and is erased at the end. A thread of its own draws it, so the step may block. Print nothing else while it runs.
 */
#pragma once

#include "base/memory.h"

struct progress;

/* NULL unless standard error is a terminal. The other functions accept NULL. */
PRINTF_LIKE(1, 2) struct progress *progress_start(const char *format, ...);
/* Changes the text. Any thread may call it. */
PRINTF_LIKE(2, 3) void progress_update(struct progress *progress, const char *format, ...);
void progress_finish(struct progress *progress);
DEFINE_CLEANUP(struct progress, progress_finish)
