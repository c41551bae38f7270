/* Hands an image's DWARF sections to libdw. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/image.h"
#include "symbols/line_table.h"

struct dwarf_file {
    Dwarf *dwarf;
    struct line_sections lines;
    Elf *elf;
    void *outline;
    image_buffers buffers;
};

/* The image must outlive the file. Close it even after a failure. */
bool dwarf_file_open(struct dwarf_file *file, const struct image *image);
void dwarf_file_close(struct dwarf_file *file);
