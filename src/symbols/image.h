/* An ELF file in memory, with its headers checked. It never changes once parsed, so any thread may read it. */
#pragma once

#include <elf.h>

#include "base/vec.h"

struct image_section {
    const char *name;
    Elf64_Shdr header;
    struct bytes bytes; /* As stored. Empty if the file does not hold them. */
};

struct image {
    struct bytes file;
    Elf64_Ehdr header; /* Headers of 32-bit files are widened. */
    VEC(Elf64_Phdr) segments;
    VEC(struct image_section) sections;
    struct bytes build_id;
    char *section_names;
    enum {
        IMAGE_BORROWED,
        IMAGE_MAPPED,
        IMAGE_ALLOCATED
    } storage; /* What image_close does with `file`. */
};

/* Fails, leaving only `file` set, unless the bytes are a little-endian ELF file. */
bool image_parse(struct image *image, struct bytes file);

/* Maps and parses a file. On failure the image is empty. */
bool image_open(struct image *image, int fd);
void image_close(struct image *image);

static inline void cleanup_image_close(struct image *image)
{
    image_close(image);
}

static inline bool image_is_64_bit(const struct image *image)
{
    return image->header.e_ident[EI_CLASS] == ELFCLASS64;
}

/* Each gives the first that matches and has bytes, or NULL. */
const struct image_section *image_section(const struct image *image, const char *name);
const struct image_section *image_section_of_type(const struct image *image, u32 type);
const Elf64_Phdr *image_segment(const struct image *image, u32 type);

/* The section that `section` names in sh_link, or NULL. */
const struct image_section *image_linked_section(const struct image *image, const struct image_section *section);

/* The bytes from an ELF address on: `size` of them, or as many as its segment has in the file. */
struct bytes image_read(const struct image *image, u64 address, u64 size);

/* The build-id among some ELF notes, or nothing. */
struct bytes image_find_build_id(struct bytes notes);

/* Buffers that hold inflated sections. */
typedef VEC(u8 *) image_buffers;
void image_buffers_free(image_buffers *buffers);

/* The contents of ".debug_NAME", inflated into `buffers` if need be. Empty if it is missing or damaged. */
struct bytes image_debug_section(const struct image *image, const char *name, image_buffers *buffers);
bool image_has_debug_section(const struct image *image, const char *name);

/* Opens the small symbol file that .gnu_debugdata holds. */
bool image_open_mini_debug_info(struct image *mini, const struct image *image);

static inline bool same_bytes(struct bytes a, struct bytes b)
{
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}
