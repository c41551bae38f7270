#include "symbols/image.h"

#include <gelf.h>
#include <libdeflate.h>
#include <lzma.h>
#include <zstd.h>

#include "base/cursor.h"
#include "base/file.h"

enum {
    COMPRESSED_WITH_ZSTD = 2,
    MOST_INFLATION = 1000, /* A section that claims to grow more than this many times is taken to be damaged. */
    MINI_DEBUG_INFO_LIMIT = 256 << 20,
};

static struct bytes slice(struct bytes bytes, u64 offset, u64 size)
{
    struct cursor cursor = cursor_from(bytes, offset);
    return cursor_bytes(&cursor, size);
}

struct bytes image_find_build_id(struct bytes notes)
{
    struct cursor cursor = cursor_over(notes);
    while (cursor_left(&cursor)) {
        u64 name_size = cursor_u32(&cursor), size = cursor_u32(&cursor), type = cursor_u32(&cursor);
        struct bytes name = cursor_bytes(&cursor, (name_size + 3) & ~UINT64_C(3));
        struct bytes contents = cursor_bytes(&cursor, size);
        if (type == NT_GNU_BUILD_ID && same_bytes(name, (struct bytes){(const u8 *)"GNU", 4}))
            return contents;
        cursor_bytes(&cursor, -size & 3);
    }
    return (struct bytes){0};
}

static void read_segments(struct image *image, Elf *elf)
{
    Elf64_Phdr segment;
    for (int i = 0; i < image->header.e_phnum && gelf_getphdr(elf, i, &segment); i++) {
        vec_push(&image->segments, segment);
        if (segment.p_type == PT_NOTE && !image->build_id.size)
            image->build_id = image_find_build_id(slice(image->file, segment.p_offset, segment.p_filesz));
    }
}

static void read_sections(struct image *image, Elf *elf)
{
    Elf64_Shdr header;
    for (size_t i = 0; gelf_getshdr(elf_getscn(elf, i), &header); i++) {
        struct bytes bytes = slice(image->file, header.sh_offset, header.sh_type == SHT_NOBITS ? 0 : header.sh_size);
        vec_push(&image->sections, {"", header, bytes});
        if (header.sh_type == SHT_NOTE && !image->build_id.size)
            image->build_id = image_find_build_id(bytes);
    }
    size_t index;
    if (elf_getshdrstrndx(elf, &index) != 0 || index >= image->sections.count)
        return;
    struct bytes names = image->sections.items[index].bytes;
    if (!names.size)
        return;
    image->section_names = memcpy(allocate(names.size + 1, 1), names.data, names.size);
    vec_each (section, &image->sections)
        section->name = image->section_names + min_u64(section->header.sh_name, names.size);
}

bool image_parse(struct image *image, struct bytes file)
{
    *image = (struct image){.file = file};
    if (file.size < sizeof(Elf64_Ehdr) || memcmp(file.data, ELFMAG, SELFMAG) != 0 || file.data[EI_DATA] != ELFDATA2LSB)
        return false;
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory((char *)file.data, file.size);
    bool parsed = elf && gelf_getehdr(elf, &image->header);
    if (parsed) {
        read_segments(image, elf);
        read_sections(image, elf);
    }
    elf_end(elf);
    return parsed;
}

bool image_open(struct image *image, int fd)
{
    struct bytes file;
    *image = (struct image){0};
    if (!file_map(fd, &file))
        return false;
    bool parsed = image_parse(image, file);
    image->storage = IMAGE_MAPPED;
    if (!parsed)
        image_close(image);
    return parsed;
}

void image_close(struct image *image)
{
    if (image->storage == IMAGE_MAPPED)
        file_unmap(&image->file);
    else if (image->storage == IMAGE_ALLOCATED)
        free((void *)image->file.data);
    vec_free(&image->segments);
    vec_free(&image->sections);
    free(image->section_names);
    *image = (struct image){0};
}

const struct image_section *image_section(const struct image *image, const char *name)
{
    vec_each (section, &image->sections)
        if (section->bytes.size && strcmp(section->name, name) == 0)
            return section;
    return NULL;
}

const struct image_section *image_section_of_type(const struct image *image, u32 type)
{
    vec_each (section, &image->sections)
        if (section->bytes.size && section->header.sh_type == type)
            return section;
    return NULL;
}

const Elf64_Phdr *image_segment(const struct image *image, u32 type)
{
    vec_each (segment, &image->segments)
        if (segment->p_filesz && segment->p_type == type)
            return segment;
    return NULL;
}

const struct image_section *image_linked_section(const struct image *image, const struct image_section *section)
{
    return section->header.sh_link < image->sections.count ? &image->sections.items[section->header.sh_link] : NULL;
}

struct bytes image_read(const struct image *image, u64 address, u64 size)
{
    vec_each (segment, &image->segments) {
        u64 offset = address - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && offset < segment->p_filesz)
            return slice(image->file, segment->p_offset + offset, min_u64(size, segment->p_filesz - offset));
    }
    return (struct bytes){0};
}

void image_buffers_free(image_buffers *buffers)
{
    vec_each (buffer, buffers)
        free(*buffer);
    vec_free(buffers);
}

static bool inflate_zlib(struct bytes packed, u8 *out, size_t size)
{
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool whole = inflater &&
                 libdeflate_zlib_decompress(inflater, packed.data, packed.size, out, size, NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return whole;
}

static struct bytes inflate_rest(struct cursor *cursor, u32 method, u64 size, image_buffers *buffers)
{
    struct bytes packed = cursor_bytes(cursor, cursor_left(cursor));
    if (!size || size / MOST_INFLATION > packed.size)
        return (struct bytes){0};
    AUTO(free) u8 *out = malloc(size);
    bool whole = out && (method == COMPRESSED_WITH_ZSTD ? ZSTD_decompress(out, size, packed.data, packed.size) == size
                                                        : inflate_zlib(packed, out, size));
    if (!whole)
        return (struct bytes){0};
    vec_push(buffers, TAKE(out));
    return (struct bytes){*vec_last(buffers), size};
}

static const struct image_section *find_debug_section(const struct image *image, const char *name)
{
    char full[64];
    (void)snprintf(full, sizeof full, ".debug_%s", name);
    const struct image_section *section = image_section(image, full);
    (void)snprintf(full, sizeof full, ".zdebug_%s", name);
    return section ? section : image_section(image, full);
}

bool image_has_debug_section(const struct image *image, const char *name)
{
    return find_debug_section(image, name) != NULL;
}

struct bytes image_debug_section(const struct image *image, const char *name, image_buffers *buffers)
{
    const struct image_section *section = find_debug_section(image, name);
    if (!section)
        return (struct bytes){0};
    struct cursor cursor = cursor_over(section->bytes);
    if (section->name[1] == 'z') {
        cursor_bytes(&cursor, strlen("ZLIB"));
        return inflate_rest(&cursor, ELFCOMPRESS_ZLIB, __builtin_bswap64(cursor_u64(&cursor)), buffers);
    }
    if (!(section->header.sh_flags & SHF_COMPRESSED))
        return section->bytes;
    if (image_is_64_bit(image)) {
        Elf64_Chdr header;
        cursor_copy(&cursor, &header, sizeof header);
        return inflate_rest(&cursor, header.ch_type, header.ch_size, buffers);
    }
    Elf32_Chdr header;
    cursor_copy(&cursor, &header, sizeof header);
    return inflate_rest(&cursor, header.ch_type, header.ch_size, buffers);
}

bool image_open_mini_debug_info(struct image *mini, const struct image *image)
{
    const struct image_section *section = image_section(image, ".gnu_debugdata");
    lzma_stream stream = LZMA_STREAM_INIT;
    if (!section || lzma_stream_decoder(&stream, MINI_DEBUG_INFO_LIMIT, 0) != LZMA_OK)
        return false;
    stream.next_in = section->bytes.data;
    stream.avail_in = section->bytes.size;
    u8_vec file = {0};
    lzma_ret result = LZMA_OK;
    while (result == LZMA_OK && file.count < MINI_DEBUG_INFO_LIMIT) {
        stream.avail_out = max_u64(file.count, 64 << 10);
        stream.next_out = vec_extend(&file, stream.avail_out);
        result = lzma_code(&stream, LZMA_FINISH);
        file.count -= stream.avail_out;
    }
    lzma_end(&stream);
    bool parsed = image_parse(mini, (struct bytes){file.items, file.count}) && result == LZMA_STREAM_END;
    mini->storage = IMAGE_ALLOCATED;
    if (!parsed)
        image_close(mini);
    return parsed;
}
