/*
 * Gives frames their functions, lines and inline chains. The work is done on a background thread, once for each file
 * and address, while the program runs. These functions are called from the recording thread.
 */
#pragma once

#include "profile/writer.h"
#include "symbols/binary.h"

struct naming;

struct naming *naming_new(struct profile *profile, struct writer *writer);
void naming_free(struct naming *naming);

/* The module row of a binary. Its frames will be named from it. */
u32 naming_module(struct naming *naming, struct binary *binary);

/* The frame for an address in the running kernel, whichever kernel module holds it. It never waits for kallsyms. */
u32 naming_kernel_frame(struct naming *naming, u64 address);

/* Says that a sample landed in this frame, so that its function's machine code is kept. Cheap to repeat. */
void naming_keep_code(struct naming *naming, u32 frame);

/*
 * For a finished recording, with `writer` NULL if it is not to be changed: asks again about every frame whose module
 * has a binary in this array. A name is replaced only by a better one. Follow it with naming_wait.
 */
void naming_revise(struct naming *naming, struct binary *const *binaries);

/* Hands over the frames that are new, and stores the names that are ready, with any notes for `run`. Never waits. */
void naming_update(struct naming *naming, u32 run);

/* Waits up to `timeout_ms` and stores what is ready. Returns how many frames still have no name. */
size_t naming_wait(struct naming *naming, u32 run, int timeout_ms);
