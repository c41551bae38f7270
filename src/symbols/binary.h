/* The ELF files that profiled processes map: found, checked against what was mapped, and opened once each. */
#pragma once

#include "base/error.h"
#include "unwind/unwind.h"

/* Where to look for files and debug info, beyond the usual places. */
struct symbol_paths {
    text_vec debug_dirs;
    const char *sysroot; /* Or NULL. */
};

/* What the kernel said about a mapped file. Whatever is not known is zero. */
struct mapped_file {
    const char *path; /* In the process's own mount namespace; "[vdso]" for the vDSO. */
    u32 pid;          /* A process that may still have it mapped at [start, end). 0 if the recording is not live. */
    u64 start, end;
    int root_fd; /* The process's root directory, which outlives the process; or -1 for our own. */
    u64 device, inode, generation;
    struct bytes build_id;
    u64 time; /* The timestamp at which it was mapped. */
};

struct binary_identity {
    const char *path;
    struct bytes build_id;
    u64 size, modified_ns;
    const char *problem; /* NULL, or why the file that was mapped cannot be read. It then has no CFI and no names. */
};

/* The set of binaries. It and its members are used from the recording thread, unless a function says otherwise. */
struct binaries;
struct binary;

struct binaries *binaries_new(const struct symbol_paths *paths);
void binaries_free(struct binaries *binaries);

/*
 * Never NULL, and the same pointer for the same file. Cheap for a known file. A new one is mapped into memory, so that
 * it survives being deleted and holds no descriptor, but is not parsed until it is needed.
 */
struct binary *binaries_open(struct binaries *binaries, const struct mapped_file *file);

const struct binary_identity *binary_identity(const struct binary *binary);

/*
 * Runtime address - ELF address, for an executable mapping of `file_offset` at `start`, from the PT_LOAD that it maps.
 * For a binary with a problem, file offsets stand in for ELF addresses.
 */
u64 binary_bias(const struct binary *binary, u64 start, u64 file_offset);

/* Whether any PT_LOAD, data included, covers the ELF address. */
bool binary_covers(const struct binary *binary, u64 elf_address);

/* NULL for a binary with a problem. */
struct cfi *binary_cfi(struct binary *binary);

/* The variable that covers an ELF address: its demangled name, which the caller frees, and the offset. Or NULL. */
char *binary_variable(struct binary *binary, u64 elf_address, u64 *offset);

/* The whole file. Empty for a binary with a problem. */
struct bytes binary_bytes(const struct binary *binary);

/*
 * Visits each function symbol that has a size, aliases included, in order of address, from the fullest table on this
 * machine. Names are as stored (see symbols/demangle.h), and last as long as the binary.
 */
typedef void function_visitor(void *context, u64 elf_address, u64 size, const char *name);
void binary_each_function(struct binary *binary, function_visitor *visit, void *context);
