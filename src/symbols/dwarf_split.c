/*
 * libdw opens whatever path a skeleton names: outside the program's container, and even if it is a FIFO or a device. So
 * it is never asked about the real skeleton, but about a stand-in that names a file which is already open.
 */
#include "symbols/dwarf_split.h"

#include <dwarf.h>

struct stand_in {
    u8_vec info, abbreviations;
};

static void put_number(u8_vec *bytes, u64 number, size_t size)
{
    vec_append(bytes, &number, size);
}

/* Names are under 2^14, and are written in two bytes whatever their size. */
static void declare(struct stand_in *unit, unsigned name, u8 form)
{
    vec_append(&unit->abbreviations, ((u8[]){name | 0x80, name >> 7, form}), 3);
}

static void copy_offset(struct stand_in *unit, Dwarf_Die *skeleton, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    if (dwarf_formudata(dwarf_attr(skeleton, name, &attribute), &offset) != 0)
        return;
    declare(unit, name, DW_FORM_sec_offset);
    put_number(&unit->info, offset, sizeof(u32));
}

static void put_header(struct stand_in *unit, Dwarf_Half version, u64 id)
{
    put_number(&unit->info, 0, sizeof(u32)); /* The length. */
    put_number(&unit->info, version, sizeof version);
    if (version >= 5) {
        vec_append(&unit->info, ((u8[]){DW_UT_skeleton, sizeof(u64), 0, 0, 0, 0}), 6);
        put_number(&unit->info, id, sizeof id);
    } else {
        vec_append(&unit->info, ((u8[]){0, 0, 0, 0, sizeof(u64)}), 5);
    }
    vec_push(&unit->info, 1);
    vec_append(&unit->abbreviations, ((u8[]){1, DW_TAG_compile_unit, DW_CHILDREN_no}), 3);
}

static void describe(struct stand_in *unit, Dwarf_Die *skeleton, int fd)
{
    Dwarf_Half version = 0;
    Dwarf_Addr base = 0;
    u64 id = 0;
    dwarf_cu_info(skeleton->cu, &version, NULL, NULL, NULL, &id, NULL, NULL);
    dwarf_lowpc(skeleton, &base);
    put_header(unit, version, id);
    AUTO(free) char *path = text_format("/proc/self/fd/%d", fd);
    declare(unit, version >= 5 ? DW_AT_dwo_name : DW_AT_GNU_dwo_name, DW_FORM_string);
    vec_append(&unit->info, path, strlen(path) + 1);
    declare(unit, DW_AT_GNU_dwo_id, DW_FORM_data8);
    put_number(&unit->info, id, sizeof id);
    declare(unit, DW_AT_low_pc, DW_FORM_addr);
    put_number(&unit->info, base, sizeof base);
    copy_offset(unit, skeleton, version >= 5 ? DW_AT_addr_base : DW_AT_GNU_addr_base);
    copy_offset(unit, skeleton, version >= 5 ? DW_AT_rnglists_base : DW_AT_GNU_ranges_base);
    put_number(&unit->abbreviations, 0, 3);
    u32 length = (u32)(unit->info.count - sizeof length);
    memcpy(unit->info.items, &length, sizeof length);
}

bool dwarf_split_open(struct dwarf_file *holder, const struct dwarf_file *file, Dwarf_Die *skeleton, int fd,
                      Dwarf_Die *body)
{
    struct stand_in unit = {0};
    describe(&unit, skeleton, fd);
    *holder = (struct dwarf_file){0};
    memcpy(holder->sections, file->sections, sizeof file->sections);
    holder->sections[DWARF_INFO] = (struct bytes){unit.info.items, unit.info.count};
    holder->sections[DWARF_ABBREV] = (struct bytes){unit.abbreviations.items, unit.abbreviations.count};
    vec_push(&holder->buffers, unit.info.items);
    vec_push(&holder->buffers, unit.abbreviations.items);
    Dwarf_CU *only;
    Dwarf_Die found = {0};
    if (!dwarf_file_begin(holder) || dwarf_get_units(holder->dwarf, NULL, &only, NULL, NULL, NULL, &found) != 0 ||
        !found.addr)
        return false;
    *body = found;
    return true;
}
