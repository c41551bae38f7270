/* Gathers what a binary offers the unwinder: its CFI, wherever that is kept, and the functions that start stacks. */
#pragma once

#include "symbols/binary_contents.h"

/* One thread only. The binary must outlive it. */
struct frame_info;

struct frame_info *frame_info_new(const struct binary_contents *binary);
void frame_info_free(struct frame_info *info);

/* NULL for a CPU that spent cannot unwind. */
struct cfi *frame_info_cfi(const struct frame_info *info);

/* The binary's CPU, or 0 for one that spent does not know. */
enum arch frame_info_arch(const struct image *image);
