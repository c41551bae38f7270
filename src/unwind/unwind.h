/* Registers, stack bytes and CFI give addresses. Nothing here touches a file or a process. */
#pragma once

#include "arch/arch.h"
#include "base/vec.h"

/* A section's bytes, and the ELF address of the first. */
struct cfi_section {
    struct bytes bytes;
    u64 address;
};

/* What a file offers the unwinder. Any part may be empty. The bytes must outlive the `struct cfi`. */
struct cfi_input {
    enum arch arch;
    struct cfi_section eh_frame, eh_frame_hdr, debug_frame;
    struct cfi_section text; /* The executable segment, to check what is guessed where there is no CFI. */
    u64 entry;               /* The ELF header's entry point, or 0. Code there that has no CFI starts a stack. */
    /* Called at most once, when an address has no CFI in the sections above: a separate file's .debug_frame. */
    struct bytes (*find_debug_frame)(void *context);
    /* Whether the function at this ELF address starts a stack though its CFI does not say so (ld.so's entry, Go). */
    bool (*is_root)(void *context, u64 elf_address);
    void *context;
};

/* One file's unwind rules, compiled as they are needed and shared by every process that maps it. One thread only. */
struct cfi;
struct cfi *cfi_new(const struct cfi_input *input);
void cfi_free(struct cfi *cfi);

/* The ELF addresses [start, end) of the unwind entry that covers an address. */
bool cfi_function_bounds(struct cfi *cfi, u64 elf_address, u64 *start, u64 *end);

/* Visits the bounds of each entry in .eh_frame, in no order. */
void cfi_each_function(struct cfi *cfi, void (*visit)(void *context, u64 start, u64 end), void *context);

/* Whether CFI describes the stack at this address as that of a function which has just been called. */
bool cfi_is_entry(struct cfi *cfi, u64 elf_address);

/* Executable memory at the runtime addresses [start, end). */
struct code_region {
    u64 start, end;
    u64 bias;        /* Runtime address - ELF address. */
    struct cfi *cfi; /* NULL for JIT code and files that could not be read. */
};

/* Stack bytes from the runtime address `base` upwards. Pages that were absent read as zeros. */
struct stack_copy {
    u64 base;
    struct bytes bytes;
};

struct unwind_request {
    enum arch arch;
    const struct registers *registers;
    struct stack_copy stack;
    /* The region that holds a runtime address, or NULL. It must stay in place until the caller has read the frames. */
    const struct code_region *(*find_region)(void *context, u64 runtime_address);
    /* May be NULL. Sees each return address that is in no file, and where it was stored or 0; returns the true one. */
    u64 (*repair_return)(void *context, u64 return_address, u64 slot_address);
    void *context;
};

struct unwound_frame {
    /* A runtime address inside the instruction that was running: return addresses are stepped back into the call. */
    u64 address;
    const struct code_region *region; /* NULL only for a first frame that is in no known code. */
};
typedef VEC(struct unwound_frame) unwound_frames;

enum stack_end {
    STACK_COMPLETE,   /* It ends at a proven root. */
    STACK_COPY_ENDED, /* The next frame lies outside the bytes that were copied. */
    STACK_NO_RULE,    /* No CFI, and no frame pointer that holds up. */
    STACK_BAD_FRAME,  /* The rules led outside all code, or nowhere, or needed a register that is not known. */
    STACK_END_COUNT,
};

/* Holds the rule cache. One thread only. Every `struct cfi` that it has seen must outlive its last use. */
struct unwinder;
struct unwinder *unwinder_new(void);
void unwinder_free(struct unwinder *unwinder);

/* Replaces `frames` with the stack, innermost first. There is always at least one frame. */
enum stack_end unwind(struct unwinder *unwinder, const struct unwind_request *request, unwound_frames *frames);
