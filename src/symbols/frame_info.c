#include "symbols/frame_info.h"

#include "base/cursor.h"
#include "symbols/debug_file.h"
#include "symbols/symtab.h"

struct frame_info {
    const struct binary_contents *binary;
    struct cfi *cfi;
    struct image debug_file;
    image_buffers buffers;
    span_index roots;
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

static struct cfi_section segment_contents(const struct image *image, const Elf64_Phdr *segment)
{
    if (!segment)
        return (struct cfi_section){0};
    return (struct cfi_section){image_read(image, segment->p_vaddr, segment->p_filesz), segment->p_vaddr};
}

static bool needs_libraries(const struct image *image)
{
    struct cursor cursor = cursor_over(segment_contents(image, image_segment(image, PT_DYNAMIC)).bytes);
    for (u64 tag; (tag = cursor_u64(&cursor)) != DT_NULL; cursor_u64(&cursor))
        if (tag == DT_NEEDED)
            return true;
    return false;
}

/* Some linkers give a plain library an entry point, which is merely its first function. */
static u64 true_entry(const struct image *image)
{
    bool program = image->header.e_type == ET_EXEC || image_segment(image, PT_INTERP) || !needs_libraries(image);
    return program ? image->header.e_entry : 0;
}

static bool starts_stacks(const char *name)
{
    static const char *const roots[] = {"_start",           "_dl_start_user", "__clone",        "thread_start",
                                        "__start_context",  "__startcontext", "runtime.goexit", "runtime.mstart",
                                        "runtime.mstart0",  "runtime.rt0_go", "runtime.clone",  "runtime.mcall",
                                        "runtime.morestack"};
    size_t length = strlen(name);
    if (length > strlen(".abi0") && strcmp(name + length - strlen(".abi0"), ".abi0") == 0)
        length -= strlen(".abi0");
    for (size_t i = 0; i < COUNT_OF(roots); i++)
        if (strlen(roots[i]) == length && memcmp(name, roots[i], length) == 0)
            return true;
    return false;
}

/* Only a program that holds its own runtime, or a C library, has such functions. Other symbols can take long to read.
 */
static bool may_have_roots(const struct binary_contents *binary)
{
    return image_section(&binary->image, ".go.buildinfo") || !needs_libraries(&binary->image) ||
           strncmp(basename(binary->identity.path), "libc.so", strlen("libc.so")) == 0;
}

static bool is_root(void *context, u64 elf_address)
{
    struct frame_info *info = context;
    if (!info->roots_known && may_have_roots(info->binary)) {
        AUTO(symtab_free) struct symtab *symtab = symtab_new(SYMTAB_CODE);
        symtab_add(symtab, &info->binary->image);
        symtab_select(symtab, starts_stacks, &info->roots);
        spans_finish(&info->roots);
    }
    info->roots_known = true;
    return spans_find(&info->roots, elf_address) != NULL;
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
    struct bytes debug_frame = image_debug_section(image, "frame", &info->buffers);
    struct cfi_input input = {
        .arch = frame_info_arch(image),
        .eh_frame = find_eh_frame(image, header),
        .eh_frame_hdr = header,
        .debug_frame.bytes = debug_frame,
        .text = segment_contents(image, largest_code_segment(image)),
        .entry = true_entry(image),
        .find_debug_frame = debug_frame.size ? NULL : find_debug_frame,
        .is_root = is_root,
        .context = info,
    };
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
