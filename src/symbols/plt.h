/* The stubs and slots through which a binary calls other files. One thread only. */
#pragma once

#include "base/map.h"
#include "symbols/symtab.h"

/* Set `image` and `symtab`, and leave the rest zero. */
struct plt {
    const struct image *image;
    struct symtab *symtab;
    MAP(u64, const char *) slots;
    bool loaded;
};

void plt_free(struct plt *plt);

/* The stub that covers an address, with the name of the function that it leads to. */
bool plt_find(struct plt *plt, u64 address, struct symbol *stub);

/* The function whose address the loader puts in this slot of the global offset table, or NULL. */
const char *plt_slot_name(struct plt *plt, u64 slot);
