/*
 * Asks the kernel to name one address, through a BPF program that prints it with "%ps". That takes microseconds, where
 * reading /proc/kallsyms takes longer than all the rest of a short run.
 */
#pragma once

#include "base/types.h"

struct kernel_lookup;

/* NULL unless this user may load such a program. */
struct kernel_lookup *kernel_lookup_open(void);
void kernel_lookup_close(struct kernel_lookup *lookup);

/* The symbol that covers an address, until the next call; or NULL. */
const char *kernel_lookup_name(struct kernel_lookup *lookup, u64 address);
