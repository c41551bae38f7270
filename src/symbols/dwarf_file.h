/* Hands an image's DWARF sections to libdw. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/image.h"

/* The sections that names and lines need. */
enum dwarf_section {
    DWARF_INFO,
    DWARF_ABBREV,
    DWARF_STR,
    DWARF_LINE,
    DWARF_LINE_STR,
    DWARF_ADDR,
    DWARF_RANGES,
    DWARF_RNGLISTS,
    DWARF_STR_OFFSETS,
    DWARF_SECTION_COUNT,
};

struct dwarf_file {
    struct bytes sections[DWARF_SECTION_COUNT];
    image_buffers buffers;
    Dwarf *dwarf;
    Elf *elf;
    void *outline;
};

/* The image must outlive the file. Close it even after a failure. */
bool dwarf_file_open(struct dwarf_file *file, const struct image *image);

/* Likewise, for a file whose `sections` and `buffers` the caller has filled in. */
bool dwarf_file_begin(struct dwarf_file *file);

void dwarf_file_close(struct dwarf_file *file);
