/* ELF symbols by address. One thread only. */
#pragma once

#include "symbols/image.h"
#include "symbols/spans.h"

enum symtab_kind {
    SYMTAB_CODE,
    SYMTAB_DATA,
};

struct symbol {
    const char *name; /* As stored. It lasts as long as its image. */
    u64 start, end;
    bool sized; /* Otherwise `end` is only where the next symbol starts. */
};

struct symtab;

struct symtab *symtab_new(enum symtab_kind kind);
void symtab_free(struct symtab *symtab);
DEFINE_CLEANUP(struct symtab, symtab_free)

/* Adds an image's fullest table. Add every image before the first look-up. They must outlive the table. */
void symtab_add(struct symtab *symtab, const struct image *image);

/* The symbol that covers an address. Of several names for one thing, the one that a programmer would write. */
bool symtab_find(struct symtab *symtab, u64 address, struct symbol *symbol);

/* Visits each symbol that has a size, in order of address. */
void symtab_each(struct symtab *symtab, void (*visit)(void *context, u64 address, u64 size, const char *name),
                 void *context);

/* Appends the span of each symbol whose name passes the test. Its value is for symtab_name. */
void symtab_select(struct symtab *symtab, bool (*wanted)(const char *name), span_index *selected);
const char *symtab_name(const struct symtab *symtab, u32 value);

/* The name of entry `index` in a symbol table section, or "". */
const char *symtab_entry_name(const struct image *image, const struct image_section *section, u64 index);
