/* How to step out of the code at one address, boiled down to 16 bytes. */
#pragma once

#include "unwind/row.h"

enum rule_kind {
    RULE_PLAIN,   /* The offsets below, from CFI. */
    RULE_TRACED,  /* The offsets below, from following the code to its return. The result must be checked. */
    RULE_GENERAL, /* It takes the whole row. */
    RULE_SIGNAL,  /* The kernel's signal trampoline. */
    RULE_ROOT,
    RULE_NONE,    /* Only a frame pointer can help. */
    RULE_PLANTED, /* A return address that no call made, as at the bottom of a fiber. */
};

enum saved {
    SAVED_IN_PLACE, /* The register still holds it. */
    SAVED_ON_STACK,
    SAVED_NOWHERE,
};

/* The CFA is the caller's stack pointer. The other offsets count from it. */
struct rule {
    i32 cfa_offset, link_offset, fp_offset;
    u8 kind;
    bool from_fp; /* The CFA counts from the frame pointer, not the stack pointer. */
    u8 link, fp;  /* enum saved */
};

/* What an address is. */
enum site {
    SITE_RETURN,      /* One less than a return address. */
    SITE_INTERRUPTED, /* An instruction that was about to run. */
    SITE_DISTRUSTED,  /* The same, where the CFI led nowhere. */
};

struct rule rule_compile(struct cfi *cfi, u64 elf_address, enum site site);

/* Follows the machine code from this address to a return. Gives RULE_TRACED or RULE_NONE. */
struct rule rule_trace(struct cfi *cfi, u64 elf_address, enum site site);

/* Whether a return address that follows no call is still genuine: a signal trampoline, or the root of a stack. */
bool rule_is_planted_return(struct cfi *cfi, u64 elf_address);
