/*
 * Left to itself, libdw inflates every debug section, slowly, and knows nothing of zstd. So it is given the outline of
 * an ELF file that lists only the sections which names and lines need, each pointed at bytes that are ready.
 */
#include "symbols/dwarf_file.h"

#include "base/parallel.h"

static const char *const needed[DWARF_SECTION_COUNT] = {"info", "abbrev", "str",      "line",       "line_str",
                                                        "addr", "ranges", "rnglists", "str_offsets"};

enum {
    NAMES_SECTION = 1,
    FIRST_DEBUG_SECTION = 2,
    WORTH_A_THREAD = 256 << 10, /* Compressed bytes. */
};

struct outline {
    Elf64_Ehdr header;
    Elf64_Shdr sections[FIRST_DEBUG_SECTION + DWARF_SECTION_COUNT];
    char names[DWARF_SECTION_COUNT + 1][32];
};

static struct outline *outline_new(const struct bytes *contents)
{
    struct outline *outline = NEW(struct outline);
    outline->header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_version = EV_CURRENT,
        .e_shoff = offsetof(struct outline, sections),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = COUNT_OF(outline->sections),
        .e_shstrndx = NAMES_SECTION,
    };
    outline->sections[NAMES_SECTION] = (Elf64_Shdr){
        .sh_type = SHT_STRTAB, .sh_offset = offsetof(struct outline, names), .sh_size = sizeof outline->names};
    for (size_t i = 0; i < DWARF_SECTION_COUNT; i++) {
        (void)snprintf(outline->names[i + 1], sizeof outline->names[0], ".debug_%s", needed[i]);
        outline->sections[FIRST_DEBUG_SECTION + i] =
            (Elf64_Shdr){.sh_name = (u32)((i + 1) * sizeof outline->names[0]),
                         .sh_type = contents[i].size ? SHT_PROGBITS : SHT_NOBITS,
                         .sh_size = 1};
    }
    return outline;
}

struct preparation {
    const struct image *image;
    struct bytes contents[DWARF_SECTION_COUNT];
    image_buffers buffers[DWARF_SECTION_COUNT];
};

static void prepare_section(void *context, size_t index, UNUSED unsigned worker)
{
    struct preparation *preparation = context;
    struct bytes contents = image_debug_section(preparation->image, needed[index], &preparation->buffers[index]);
    /* libdw trusts that the last string ends. */
    bool strings = index == DWARF_STR || index == DWARF_LINE_STR;
    while (strings && contents.size && contents.data[contents.size - 1])
        contents.size--;
    preparation->contents[index] = contents;
}

bool dwarf_file_open(struct dwarf_file *file, const struct image *image)
{
    *file = (struct dwarf_file){0};
    const struct image_section *info = image_section(image, ".debug_info");
    bool slow = info && (info->header.sh_flags & SHF_COMPRESSED) && info->bytes.size > WORTH_A_THREAD;
    struct preparation preparation = {.image = image};
    parallel_for(DWARF_SECTION_COUNT, slow ? 2 : 1, prepare_section, &preparation);

    for (size_t i = 0; i < DWARF_SECTION_COUNT; i++) {
        file->sections[i] = preparation.contents[i];
        vec_append(&file->buffers, preparation.buffers[i].items, preparation.buffers[i].count);
        vec_free(&preparation.buffers[i]);
    }
    return dwarf_file_begin(file);
}

bool dwarf_file_begin(struct dwarf_file *file)
{
    const struct bytes *contents = file->sections;
    file->outline = outline_new(contents);
    file->elf = elf_memory(file->outline, sizeof(struct outline));
    for (size_t i = 0; i < DWARF_SECTION_COUNT; i++) {
        Elf_Data *data = elf_getdata(elf_getscn(file->elf, FIRST_DEBUG_SECTION + i), NULL);
        if (data) {
            data->d_buf = (void *)contents[i].data;
            data->d_size = contents[i].size;
        }
    }
    file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    return file->dwarf != NULL;
}

void dwarf_file_close(struct dwarf_file *file)
{
    dwarf_end(file->dwarf);
    elf_end(file->elf);
    free(file->outline);
    image_buffers_free(&file->buffers);
    *file = (struct dwarf_file){0};
}
