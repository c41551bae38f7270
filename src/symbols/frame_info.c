#include "symbols/frame_info.h"

#include "base/cursor.h"
#include "symbols/debug_file.h"
#include "symbols/symtab.h"

enum {
    /* How far entry code that has neither CFI nor a size is taken to reach. The loader's last call is within this. */
    X86_64_ENTRY_SIZE = 64,
    ARM64_ENTRY_SIZE = 128,
};

struct frame_info {
    const struct binary_contents *binary;
    struct cfi_input input;
    struct cfi *cfi;
    struct image debug_file;
    image_buffers buffers;
    spans roots;
    bool roots_known;
};

enum arch frame_info_arch(const struct image *image)
{
    if (!image_is_64_bit(image))
        return 0;
    return image->header.e_machine == EM_X86_64 ? ARCH_X86_64 : image->header.e_machine == EM_AARCH64 ? ARCH_ARM64 : 0;
}

static struct bytes find_debug_frame(void *context)
{
    struct frame_info *info = context;
    if (!debug_file_find(&info->debug_file, info->binary, NULL))
        return (struct bytes){0};
    return image_debug_section(&info->debug_file, "frame", &info->buffers);
}

static bool needs_libraries(const struct image *image)
{
    const Elf64_Phdr *dynamic = image_segment(image, PT_DYNAMIC);
    struct cursor cursor =
        cursor_over(dynamic ? image_read(image, dynamic->p_vaddr, dynamic->p_filesz) : (struct bytes){0});
    for (u64 tag; (tag = cursor_u64(&cursor)) != DT_NULL; cursor_u64(&cursor))
        if (tag == DT_NEEDED)
            return true;
    return false;
}

static void add_entry_function(struct frame_info *info)
{
    const struct image *image = &info->binary->image;
    u64 entry = image->header.e_entry, start, end;
    /* Some linkers give a plain library an entry point, which is merely its first function. */
    if (!entry || (image->header.e_type != ET_EXEC && !image_segment(image, PT_INTERP) && needs_libraries(image)))
        return;
    struct cfi *cfi = cfi_new(&info->input);
    if (!cfi_function_bounds(cfi, entry, &start, &end)) {
        u64 limit = entry + (info->input.arch == ARCH_ARM64 ? ARM64_ENTRY_SIZE : X86_64_ENTRY_SIZE), ignored;
        end = entry + 4;
        while (end < limit && !cfi_function_bounds(cfi, end, &start, &ignored))
            end += 4;
    }
    cfi_free(cfi);
    spans_add(&info->roots, entry, end, 0);
}

static bool starts_stacks(const char *name)
{
    static const char *const roots[] = {"runtime.goexit", "runtime.mstart",  "runtime.rt0_go",
                                        "runtime.clone",  "__start_context", "__startcontext"};
    for (size_t i = 0; i < COUNT_OF(roots); i++) {
        size_t length = strlen(roots[i]);
        if (strncmp(name, roots[i], length) == 0 && (!name[length] || strcmp(name + length, ".abi0") == 0))
            return true;
    }
    return false;
}

/* Only a Go program or a C library holds such functions, and other files' symbols can take long to read. */
static void add_runtime_roots(struct frame_info *info)
{
    const struct image *image = &info->binary->image;
    if (!image_section(image, ".go.buildinfo") && !image_section(image, "__libc_freeres_fn"))
        return;
    AUTO(symtab_free) struct symtab *symtab = symtab_new(SYMTAB_CODE);
    symtab_add(symtab, image);
    symtab_select(symtab, starts_stacks, &info->roots);
}

static bool is_root(void *context, u64 elf_address)
{
    struct frame_info *info = context;
    if (!info->roots_known) {
        info->roots_known = true;
        add_entry_function(info);
        add_runtime_roots(info);
        spans_finish(&info->roots);
    }
    return spans_find(&info->roots, elf_address) != NULL;
}

static struct cfi_section segment_contents(const struct image *image, const Elf64_Phdr *segment)
{
    if (!segment)
        return (struct cfi_section){0};
    return (struct cfi_section){image_read(image, segment->p_vaddr, segment->p_filesz), segment->p_vaddr};
}

static struct cfi_section find_eh_frame(const struct image *image, struct cfi_section header)
{
    const struct image_section *section = image_section(image, ".eh_frame");
    if (section)
        return (struct cfi_section){section->bytes, section->header.sh_addr};
    /* With no section headers, the index says where it starts: every linker writes a 32-bit offset from the field. */
    struct cursor cursor = cursor_over(header.bytes);
    if ((cursor_u32(&cursor) & 0xffff) != 0x1b01)
        return (struct cfi_section){0};
    u64 address = header.address + 4 + (u64)(i32)cursor_u32(&cursor);
    return (struct cfi_section){image_read(image, address, UINT64_MAX), address};
}

static const Elf64_Phdr *largest_code_segment(const struct image *image)
{
    const Elf64_Phdr *largest = NULL;
    vec_each (segment, &image->segments)
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
            (!largest || segment->p_filesz > largest->p_filesz))
            largest = segment;
    return largest;
}

struct frame_info *frame_info_new(const struct binary_contents *binary)
{
    struct frame_info *info = NEW(struct frame_info);
    const struct image *image = &binary->image;
    info->binary = binary;
    if (!frame_info_arch(image))
        return info;
    struct cfi_section header = segment_contents(image, image_segment(image, PT_GNU_EH_FRAME));
    info->input = (struct cfi_input){
        .arch = frame_info_arch(image),
        .eh_frame = find_eh_frame(image, header),
        .eh_frame_hdr = header,
        .debug_frame = {image_debug_section(image, "frame", &info->buffers)},
        .text = segment_contents(image, largest_code_segment(image)),
    };
    struct cfi_input input = info->input;
    input.find_debug_frame = input.debug_frame.bytes.size ? NULL : find_debug_frame;
    input.is_root = is_root;
    input.context = info;
    info->cfi = cfi_new(&input);
    return info;
}

void frame_info_free(struct frame_info *info)
{
    if (!info)
        return;
    if (info->cfi)
        cfi_free(info->cfi);
    image_close(&info->debug_file);
    image_buffers_free(&info->buffers);
    vec_free(&info->roots);
    free(info);
}

struct cfi *frame_info_cfi(const struct frame_info *info)
{
    return info->cfi;
}
