#include "symbols/dwarf_unit.h"

#include <dwarf.h>

enum {
    NESTING_LIMIT = 500,
    REFERENCE_LIMIT = 16,
};

Dwarf_Die dwarf_follow(Dwarf_Die die, unsigned attribute)
{
    Dwarf_Attribute reference;
    Dwarf_Die next;
    for (int step = 0; step < REFERENCE_LIMIT && dwarf_formref_die(dwarf_attr(&die, attribute, &reference), &next);
         step++)
        die = next;
    return die;
}

void dwarf_add_ranges(Dwarf_Die *die, u32 value, span_index *index)
{
    Dwarf_Addr base, start, end;
    /* Linkers leave the functions that they discard at address 0 or 1. */
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (start > 1 && start < end)
            spans_add(index, start, end, value);
}

struct walk {
    struct dwarf_unit *unit;
    /* Sees an entry. Returns where its children end if it walked them, and otherwise NULL. */
    u8 *(*visit)(struct walk *walk, Dwarf_Die *die);
    u32 function, scope; /* Indexes of scopes. */
    int depth;
};

/*
 * Visits each child, and returns the end of the last. Asking libdw for the sibling of an entry whose children have
 * just been read would read them again, once for each level above them.
 */
static u8 *walk_children(struct walk walk, Dwarf_Die *parent) // NOLINT(misc-no-recursion)
{
    Dwarf_Die child, next;
    if (++walk.depth > NESTING_LIMIT || dwarf_child(parent, &child) != 0)
        return NULL;
    for (;; child = next) {
        u8 *end = walk.visit(&walk, &child);
        if (!end) {
            int result = dwarf_siblingof(&child, &next);
            if (result != 0)
                return result > 0 && next.addr ? (u8 *)next.addr + 1 : NULL;
        } else if (!dwarf_offdie(dwarf_cu_getdwarf(child.cu),
                                 dwarf_dieoffset(&child) + (size_t)(end - (u8 *)child.addr), &next) ||
                   next.cu != child.cu) {
            return NULL;
        } else if (!*end) {
            return end + 1;
        }
    }
}

static void add_function(struct dwarf_unit *unit, Dwarf_Die *die)
{
    size_t first = unit->functions.count;
    dwarf_add_ranges(die, (u32)unit->scopes.count, &unit->functions);
    if (unit->functions.count == first)
        return;
    vec_push(&unit->scopes, {.die = *die});
    if (dwarf_hasattr(die, DW_AT_abstract_origin))
        *map_at(&unit->addresses, dwarf_follow(*die, DW_AT_abstract_origin).addr) = unit->functions.items[first].start;
}

static u8 *visit_container(struct walk *walk, Dwarf_Die *die)
{
    struct dwarf_unit *unit = walk->unit;
    switch (dwarf_tag(die)) {
    case DW_TAG_subprogram:
        if (dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges))
            add_function(unit, die);
        else if (dwarf_hasattr(die, DW_AT_declaration))
            return NULL;
        break;
    case DW_TAG_namespace:
    case DW_TAG_module:
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
        break;
    case DW_TAG_lexical_block:
        return walk_children(*walk, die);
    default:
        return NULL;
    }
    if (dwarf_haschildren(die) <= 0)
        return NULL;
    size_t index = vec_push(&unit->containers, *die);
    spans_add(&unit->container_extents, (uintptr_t)die->addr + 1, 0, (u32)index);
    u8 *end = walk_children(*walk, die);
    unit->container_extents.items[index].end = (uintptr_t)end;
    return end;
}

static u8 *visit_inlined(struct walk *walk, Dwarf_Die *die)
{
    struct dwarf_unit *unit = walk->unit;
    struct walk inner = *walk;
    int tag = dwarf_tag(die);
    if (tag == DW_TAG_inlined_subroutine) {
        inner.scope = (u32)vec_push(&unit->scopes, {.die = *die, .caller = walk->scope + 1});
        dwarf_add_ranges(die, inner.scope, &unit->scopes.items[walk->function].inlined);
    } else if (tag != DW_TAG_lexical_block && tag != DW_TAG_try_block && tag != DW_TAG_catch_block) {
        return NULL;
    }
    return walk_children(inner, die);
}

struct dwarf_unit *dwarf_unit_new(Dwarf_Die *root)
{
    struct dwarf_unit *unit = NEW(struct dwarf_unit);
    unit->root = *root;
    walk_children((struct walk){.unit = unit, .visit = visit_container}, root);
    spans_finish(&unit->functions);
    spans_finish(&unit->container_extents);
    return unit;
}

void dwarf_unit_free(struct dwarf_unit *unit)
{
    vec_each (scope, &unit->scopes)
        vec_free(&scope->inlined);
    vec_free(&unit->scopes);
    vec_free(&unit->functions);
    vec_free(&unit->containers);
    vec_free(&unit->container_extents);
    map_free(&unit->addresses);
    free(unit);
}

const struct dwarf_scope *dwarf_unit_function(struct dwarf_unit *unit, u64 address)
{
    const struct address_span *span = spans_find(&unit->functions, address);
    if (!span)
        return NULL;
    u32 index = span->value;
    if (!unit->scopes.items[index].expanded) {
        Dwarf_Die die = unit->scopes.items[index].die;
        walk_children((struct walk){unit, visit_inlined, index, index, 0}, &die);
        unit->scopes.items[index].expanded = true;
        spans_finish(&unit->scopes.items[index].inlined);
    }
    return &unit->scopes.items[index];
}

Dwarf_Die *dwarf_unit_container(const struct dwarf_unit *unit, const Dwarf_Die *die)
{
    const struct address_span *span = spans_find(&unit->container_extents, (uintptr_t)die->addr);
    return span ? &unit->containers.items[span->value] : NULL;
}
