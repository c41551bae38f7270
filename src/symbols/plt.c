#include "symbols/plt.h"

#include "base/cursor.h"

enum {
    X86_JUMP_THROUGH_SLOT = 0x25ff, /* jmp *disp32(%rip) */
    ARM64_ADRP_MASK = 0x9f00001f,
    ARM64_ADRP_X16 = 0x90000010,
    ARM64_LDR_MASK = 0xffc003ff,
    ARM64_LDR_X17 = 0xf9400211, /* ldr x17, [x16, #offset] */
    ARM64_BTI_C = 0xd503245f,
    ARM64_BR_X17 = 0xd61f0220,
    ARM64_LONGEST_STUB = 24,
};

void plt_free(struct plt *plt)
{
    map_free(&plt->slots);
}

static bool holds(const struct image_section *section, u64 address)
{
    return section && address - section->header.sh_addr < section->bytes.size;
}

static void read_relocations(struct plt *plt, const struct image_section *section)
{
    const struct image_section *symbols = image_linked_section(plt->image, section);
    const struct image_section *got = image_section(plt->image, ".got");
    bool all_slots = strcmp(section->name, ".rela.plt") == 0;
    for (struct cursor cursor = cursor_over(section->bytes); cursor_left(&cursor);) {
        Elf64_Rela relocation;
        cursor_copy(&cursor, &relocation, sizeof relocation);
        u64 type = ELF64_R_TYPE(relocation.r_info), index = ELF64_R_SYM(relocation.r_info);
        if (!all_slots && !holds(got, relocation.r_offset) && type != R_X86_64_IRELATIVE && type != R_AARCH64_IRELATIVE)
            continue;
        struct symbol local = {.name = ""};
        if (index && symbols)
            local.name = symtab_entry_name(plt->image, symbols, index);
        else if (!symtab_find(plt->symtab, (u64)relocation.r_addend, &local) || local.start != (u64)relocation.r_addend)
            continue;
        if (*local.name)
            *map_at(&plt->slots, relocation.r_offset) = local.name;
    }
}

const char *plt_slot_name(struct plt *plt, u64 slot)
{
    if (!plt->loaded && image_is_64_bit(plt->image))
        vec_each (section, &plt->image->sections)
            if (section->header.sh_type == SHT_RELA && (section->header.sh_flags & SHF_ALLOC))
                read_relocations(plt, section);
    plt->loaded = true;
    const char **name = map_find(&plt->slots, slot);
    return name ? *name : NULL;
}

static u32 word_at(const struct image_section *section, u64 address)
{
    struct cursor cursor = cursor_from(section->bytes, address - section->header.sh_addr);
    return cursor_u32(&cursor);
}

/* Linkers differ in what they put around the jump, so each stub is searched for it. */
static bool find_x86_64_stub(struct plt *plt, const struct image_section *section, u64 address, struct symbol *stub)
{
    u64 base = section->header.sh_addr;
    bool short_stubs = section->header.sh_entsize == 8 || ((u16)word_at(section, base) == X86_JUMP_THROUGH_SLOT &&
                                                           (u16)word_at(section, base + 8) == X86_JUMP_THROUGH_SLOT);
    u64 size = short_stubs ? 8 : 16;
    stub->start = address - (address - base) % size;
    stub->end = stub->start + size;
    for (u64 at = stub->start; at + 6 <= stub->end && !stub->name; at++)
        if ((u16)word_at(section, at) == X86_JUMP_THROUGH_SLOT)
            stub->name = plt_slot_name(plt, at + 6 + (u64)(i32)word_at(section, at + 2));
    return stub->name != NULL;
}

static bool find_arm64_stub(struct plt *plt, const struct image_section *section, u64 address, struct symbol *stub)
{
    u64 at = address & ~UINT64_C(3);
    if (word_at(section, at) == ARM64_BTI_C)
        at += 4;
    while ((word_at(section, at) & ARM64_ADRP_MASK) != ARM64_ADRP_X16)
        if (at -= 4, address - at > ARM64_LONGEST_STUB)
            return false;
    u32 adrp = word_at(section, at), load = word_at(section, at + 4);
    if ((load & ARM64_LDR_MASK) != ARM64_LDR_X17)
        return false;
    u64 pages = (u64)((i32)(adrp << 8) >> 13) << 2 | (adrp >> 29 & 3);
    stub->name = plt_slot_name(plt, (at & ~UINT64_C(0xfff)) + (pages << 12) + (u64)(load >> 10 & 0xfff) * 8);
    stub->start = word_at(section, at - 4) == ARM64_BTI_C ? at - 4 : at;
    stub->end = at + (word_at(section, at + 12) == ARM64_BR_X17 ? 16 : 20);
    return stub->name && address < stub->end;
}

bool plt_find(struct plt *plt, u64 address, struct symbol *stub)
{
    *stub = (struct symbol){.sized = true};
    vec_each (section, &plt->image->sections) {
        if (!holds(section, address) || (strncmp(section->name, ".plt", 4) != 0 && strcmp(section->name, ".iplt") != 0))
            continue;
        return plt->image->header.e_machine == EM_AARCH64 ? find_arm64_stub(plt, section, address, stub)
                                                          : find_x86_64_stub(plt, section, address, stub);
    }
    return false;
}
