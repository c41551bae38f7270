/* Names in the running kernel. */
#pragma once

#include "base/strings.h"
#include "symbols/spans.h"

/* Where the kernel's code starts, or 0 if this user is not shown kernel addresses. Quick. */
u64 kernel_base(void);

/* The build-id of a kernel module, or with NULL of the kernel itself. It lies in `storage`. */
struct bytes kernel_build_id(const char *module, u8_vec *storage);

/* The loaded kernel modules. Values of `index` are ids in `names`. */
struct kernel_modules {
    span_index index;
    struct strings names;
};

void kernel_modules_read(struct kernel_modules *modules);
void kernel_modules_free(struct kernel_modules *modules);

/* Used by any one thread at a time. */
struct kernel_symbols;

/* With `kallsyms` NULL, asks the running kernel. Otherwise takes the symbols from that text, which it copies. */
struct kernel_symbols *kernel_symbols_new(const char *kallsyms);
void kernel_symbols_free(struct kernel_symbols *symbols);

/* The function that covers an address, or NULL. The name stays in place until the symbols are freed. */
const char *kernel_symbols_find(struct kernel_symbols *symbols, u64 address);
