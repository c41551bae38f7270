#include "record/calls/functions.h"

#include "symbols/demangle.h"

struct finder {
    const regex_t *pattern;
    struct probe_module *module;
    size_t named_count;
};

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool has_text_relocations(const struct image *image)
{
    const Elf64_Phdr *segment = image_segment(image, PT_DYNAMIC);
    struct bytes bytes = segment ? image_read(image, segment->p_vaddr, segment->p_filesz) : (struct bytes){0};
    for (size_t at = 0; at + sizeof(Elf64_Dyn) <= bytes.size; at += sizeof(Elf64_Dyn)) {
        Elf64_Dyn entry;
        memcpy(&entry, bytes.data + at, sizeof entry);
        if (entry.d_tag == DT_TEXTREL || (entry.d_tag == DT_FLAGS && entry.d_un.d_val & DF_TEXTREL))
            return true;
    }
    return false;
}

const char *image_patch_obstacle(const struct image *image)
{
    if (!image_is_64_bit(image) || image->header.e_machine != arch_facts(ARCH_NATIVE)->elf_machine)
        return "is built for another CPU";
    if (image_section(image, ".go.buildinfo") || image_section(image, ".gopclntab"))
        return "holds Go code, whose stacks are too small for a probe";
    return has_text_relocations(image) ? "has text relocations" : NULL;
}

bool module_walks_stack(const struct probe_module *module)
{
    vec_each (function, &module->functions)
        if (function->name &&
            (starts_with(function->name, "_ZN2v88internal") || starts_with(function->name, "caml_call_gc")))
            return true;
    return false;
}

bool symbol_is_part(const char *symbol)
{
    return symbol && strstr(symbol, ".part.");
}

static bool matches(const regex_t *pattern, const char *symbol)
{
    AUTO(free) char *name = pattern ? demangle(symbol) : NULL;
    return !pattern || regexec(pattern, name, 0, NULL, 0) == 0;
}

/* These have ordinary CFI, but are jumped to in the middle of a function, or returned to. */
static bool has_own_convention(const char *symbol)
{
    static const char *const prefixes[] = {"__x86_indirect_thunk", "__x86_return_thunk", "__llvm_retpoline",
                                           "OUTLINED_FUNCTION",    "__morestack",        "__start_context"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (starts_with(symbol, prefixes[i]))
            return true;
    return false;
}

static void add_symbol(void *context, u64 address, u64 size, const char *name)
{
    struct finder *finder = context;
    __auto_type functions = &finder->module->functions;
    if (functions->count && address < vec_last(functions)->start)
        return;
    if (!functions->count || address != vec_last(functions)->start)
        vec_push(functions, {.start = address, .name = name});
    struct probe_function *function = vec_last(functions);
    function->size = max_u64(function->size, size);
    function->wanted = function->wanted || (!strstr(name, ".cold") && matches(finder->pattern, name));
    if (has_own_convention(name))
        function->skipped = SKIP_NOT_CALLED_NORMALLY;
}

static void add_unwind_entry(void *context, u64 start, u64 end)
{
    struct finder *finder = context;
    struct {
        const struct probe_function *items;
        size_t count;
    } named = {finder->module->functions.items, finder->named_count};
    size_t after = vec_partition(&named, function, function->start <= start);
    if (start < end && !(after && start - named.items[after - 1].start < named.items[after - 1].size))
        vec_push(&finder->module->functions, {.start = start, .size = end - start, .wanted = !finder->pattern});
}

static int compare_starts(const void *left, const void *right)
{
    return COMPARE(((const struct probe_function *)left)->start, ((const struct probe_function *)right)->start);
}

static void sort_functions(struct probe_module *module)
{
    vec_sort(&module->functions, compare_starts);
    size_t kept = 0;
    vec_each (function, &module->functions)
        if (!kept || function->start != module->functions.items[kept - 1].start)
            module->functions.items[kept++] = *function;
    module->functions.count = kept;
}

static void leave_out_linkage_tables(const struct image *image, struct probe_module *module)
{
    vec_each (section, &image->sections) {
        if (!starts_with(section->name, ".plt") && !starts_with(section->name, ".iplt"))
            continue;
        u64 start = section->header.sh_addr;
        for (size_t at = vec_partition(&module->functions, function, function->start < start);
             at < module->functions.count && module->functions.items[at].start - start < section->header.sh_size; at++)
            module->functions.items[at].wanted = false;
    }
}

/* A probe takes the top of the stack for a return address. Code with a symbol and no CFI gets the benefit of doubt. */
static void check_entry(struct cfi *cfi, const struct image *image, struct probe_function *function)
{
    u64 start, end;
    bool is_entry = function->start != image->header.e_entry &&
                    (cfi_is_entry(cfi, function->start) || !cfi_function_bounds(cfi, function->start, &start, &end));
    if (!is_entry && function->name)
        function->skipped = SKIP_NOT_CALLED_NORMALLY;
    else if (!is_entry)
        function->wanted = false;
}

void find_functions(struct binary *binary, const struct image *image, const regex_t *pattern,
                    struct probe_module *module)
{
    *module = (struct probe_module){.arch = ARCH_NATIVE};
    vec_each (segment, &image->segments)
        if (segment->p_type == PT_LOAD)
            vec_push(&module->segments, {segment->p_vaddr, image_read(image, segment->p_vaddr, segment->p_filesz),
                                         segment->p_flags & PF_X});

    struct finder finder = {.pattern = pattern, .module = module};
    binary_each_function(binary, add_symbol, &finder);
    finder.named_count = module->functions.count;
    struct cfi *cfi = binary_cfi(binary);
    cfi_each_function(cfi, add_unwind_entry, &finder);
    sort_functions(module);

    leave_out_linkage_tables(image, module);
    vec_each (function, &module->functions)
        if (function->wanted)
            check_entry(cfi, image, function);
}
