#include "symbols/debug_info.h"

#include <dwarf.h>

#include "symbols/dwarf_split.h"
#include "symbols/dwarf_unit.h"
#include "symbols/line_table.h"
#include "symbols/locate.h"
#include "symbols/path.h"

enum {
    QUALIFIER_LIMIT = 32
};

/* With split DWARF, the skeleton in the binary has the lines, and the body in the .dwo file has the rest. */
struct compilation {
    Dwarf_Die skeleton, body;
    bool opened;
};

struct unit_lines {
    struct line_table table;
    const char *directory;
    const char **paths; /* By file, as they are asked for. */
};

struct debug_info {
    struct debug_info_host host;
    struct dwarf_file file, shared;
    VEC(struct dwarf_file) split_files;
    VEC(struct compilation) compilations;
    span_index index; /* Values index `compilations`. */
    MAP(Dwarf_CU *, struct dwarf_unit *) units;
    MAP(void *, struct position) declarations; /* By the function's entry. */
    MAP(Dwarf_CU *, struct unit_lines *) lines;
    bool missed_split_file;
};

struct debug_info *debug_info_new(const struct image *image, const struct image *shared,
                                  const struct debug_info_host *host)
{
    struct debug_info *info = NEW(struct debug_info);
    info->host = *host;
    if (!dwarf_file_open(&info->file, image)) {
        debug_info_free(info);
        return NULL;
    }
    if (shared->file.size && dwarf_file_open(&info->shared, shared))
        dwarf_setalt(info->file.dwarf, info->shared.dwarf);
    /* Each unit's own ranges are used, since .debug_aranges leaves out whatever clang compiled. */
    Dwarf_Die root;
    u8 type;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(info->file.dwarf, unit, &unit, NULL, &type, &root, NULL) == 0;)
        if (type == DW_UT_compile || type == DW_UT_skeleton)
            dwarf_add_ranges(&root, (u32)vec_push(&info->compilations, {root, root, type == DW_UT_compile}),
                             &info->index);
    spans_finish(&info->index);
    return info;
}

void debug_info_free(struct debug_info *info)
{
    if (!info)
        return;
    map_each (slot, &info->units)
        dwarf_unit_free(slot->value);
    map_free(&info->units);
    map_free(&info->declarations);
    map_each (slot, &info->lines) {
        line_table_free(&slot->value->table);
        free(slot->value->paths);
        free(slot->value);
    }
    map_free(&info->lines);
    vec_free(&info->compilations);
    vec_free(&info->index);
    vec_each (file, &info->split_files)
        dwarf_file_close(file);
    vec_free(&info->split_files);
    dwarf_file_close(&info->file);
    dwarf_file_close(&info->shared);
    free(info);
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static u32 number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) == 0 ? (u32)number : 0;
}

static const char *keep(struct debug_info *info, const char *text)
{
    return strings_text(info->host.strings, strings_add(info->host.strings, text));
}

static bool try_split_file(struct debug_info *info, struct compilation *compilation, int root_fd, const char *directory,
                           const char *name)
{
    AUTO(free) char *path = path_resolve(directory, name);
    AUTO(close) int fd = locate_in_root(root_fd, path);
    return fd >= 0 && dwarf_split_open(vec_extend(&info->split_files, 1), &info->file, &compilation->skeleton, fd,
                                       &compilation->body);
}

static void open_split_file(struct debug_info *info, struct compilation *compilation)
{
    const struct binary_contents *binary = info->host.binary;
    Dwarf_Die *skeleton = &compilation->skeleton;
    const char *name = text_of(skeleton, DW_AT_dwo_name) ?: text_of(skeleton, DW_AT_GNU_dwo_name) ?: "";
    AUTO(free) char *beside = path_resolve(binary->identity.path, "..");
    if (try_split_file(info, compilation, binary->root_fd, text_of(skeleton, DW_AT_comp_dir), name) ||
        try_split_file(info, compilation, binary->root_fd, beside, basename(name)))
        return;
    vec_each (directory, &binary->search->paths.debug_dirs)
        if (try_split_file(info, compilation, -1, *directory, name) ||
            try_split_file(info, compilation, -1, *directory, basename(name)))
            return;
    if (!info->missed_split_file)
        vec_push(info->host.notes,
                 text_format("Inlined functions are missing from %s: found no %s from the same build.",
                             basename(binary->identity.path), name));
    info->missed_split_file = true;
}

static struct compilation *compilation_at(struct debug_info *info, u64 address)
{
    const struct address_span *span = spans_find(&info->index, address);
    if (!span)
        return NULL;
    struct compilation *compilation = &info->compilations.items[span->value];
    if (!compilation->opened)
        open_split_file(info, compilation);
    compilation->opened = true;
    return compilation;
}

static struct dwarf_unit *unit_of(struct debug_info *info, Dwarf_Die *die)
{
    struct dwarf_unit **unit = map_at(&info->units, die->cu);
    Dwarf_Die root = *die;
    if (!*unit)
        *unit = dwarf_unit_new(dwarf_diecu(die, &root, NULL, NULL) ?: die);
    return *unit;
}

static struct unit_lines *lines_of(struct debug_info *info, struct compilation *compilation, Dwarf_CU *unit)
{
    unit = unit == compilation->body.cu ? compilation->skeleton.cu : unit;
    struct unit_lines **known = map_at(&info->lines, unit);
    if (*known)
        return *known;
    struct unit_lines *lines = *known = NEW(struct unit_lines);
    Dwarf_Die root;
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    if (!dwarf_cu_die(unit, &root, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_formudata(dwarf_attr(&root, DW_AT_stmt_list, &attribute), &offset) != 0)
        return lines;
    const struct dwarf_file *file = dwarf_cu_getdwarf(unit) == info->shared.dwarf ? &info->shared : &info->file;
    struct line_sections sections = {file->sections[DWARF_LINE], file->sections[DWARF_LINE_STR],
                                     file->sections[DWARF_STR]};
    line_table_read(&lines->table, &sections, offset);
    lines->paths = NEW_ARRAY(const char *, lines->table.files.count);
    /* dwz's shared units may have no folder of their own. */
    lines->directory = text_of(&root, DW_AT_comp_dir) ?: text_of(&compilation->skeleton, DW_AT_comp_dir);
    return lines;
}

static const char *path_of(struct debug_info *info, struct unit_lines *lines, u64 number)
{
    if (number >= lines->table.files.count || !*lines->table.files.items[number].name)
        return "";
    if (!lines->paths[number]) {
        const struct line_file *file = &lines->table.files.items[number];
        AUTO(free) char *within_unit = path_resolve(file->directory, file->name);
        AUTO(free) char *path = path_resolve(lines->directory, within_unit);
        lines->paths[number] = keep(info, path);
    }
    return lines->paths[number];
}

/* The path that DW_AT_decl_file or DW_AT_call_file gives, which counts in the unit that holds the attribute. */
static const char *file_of(struct debug_info *info, struct compilation *compilation, Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    if (dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) != 0)
        return "";
    return path_of(info, lines_of(info, compilation, attribute.cu), number);
}

static const char *linkage_name_of(Dwarf_Die *die)
{
    const char *name = text_of(die, DW_AT_linkage_name) ?: text_of(die, DW_AT_MIPS_linkage_name);
    /* In C it is an alias for the assembler, such as __GI_memcpy. */
    return name && name[0] == '_' && name[1] != '_' ? name : NULL;
}

/* "outer::inner::name", for the functions to which a compiler gives no linkage name: local ones, and lambdas. */
static const char *qualified_name(struct debug_info *info, Dwarf_Die die)
{
    AUTO(free) char *name = text_copy(dwarf_diename(&die) ?: "");
    for (int depth = 0; *name && depth < QUALIFIER_LIMIT; depth++) {
        Dwarf_Die declaration = dwarf_follow(dwarf_follow(die, DW_AT_abstract_origin), DW_AT_specification);
        Dwarf_Die *container = dwarf_unit_container(unit_of(info, &declaration), &declaration);
        if (!container)
            break;
        die = *container;
        bool is_namespace = dwarf_tag(&die) == DW_TAG_namespace;
        const char *linkage_name = dwarf_tag(&die) == DW_TAG_subprogram ? linkage_name_of(&die) : NULL;
        const char *qualifier =
            linkage_name ? info->host.demangle(info->host.context, linkage_name) : dwarf_diename(&die);
        AUTO(free) char *inner = name;
        if (qualifier || is_namespace)
            name = text_format("%s::%s", qualifier ?: "(anonymous namespace)", inner);
        else if (strncmp(inner, "operator()", strlen("operator()")) == 0)
            name = text_format("{lambda at line %u}::%s",
                               number_of(&declaration, DW_AT_decl_line) ?: number_of(&die, DW_AT_decl_line), inner);
        else
            name = text_format("{unnamed type}::%s", inner);
        if (linkage_name)
            break;
    }
    return keep(info, name);
}

static const char *function_name(struct debug_info *info, struct dwarf_unit *unit, Dwarf_Die *origin)
{
    const char *linkage_name = linkage_name_of(origin);
    if (linkage_name)
        return info->host.demangle(info->host.context, linkage_name);
    /* Inlined copies must go by the same name as the function's own code, which its symbol names. */
    const u64 *address = map_find(&unit->addresses, origin->addr);
    const char *symbol = address ? info->host.symbol_at(info->host.context, *address) : NULL;
    /* A linker may have folded that code into another function's. Template arguments are spelt in different ways. */
    const char *plain = dwarf_diename(origin) ?: "";
    plain += strspn(plain, "_");
    return symbol && memmem(symbol, strlen(symbol), plain, strcspn(plain, "<")) ? symbol
                                                                                : qualified_name(info, *origin);
}

static struct position declaration_of(struct debug_info *info, struct compilation *compilation, Dwarf_Die die)
{
    const struct position *known = map_find(&info->declarations, die.addr);
    if (known)
        return *known;
    Dwarf_Die origin = dwarf_follow(die, DW_AT_abstract_origin);
    known = map_find(&info->declarations, origin.addr);
    struct position position = known ? *known
                                     : (struct position){
                                           .function = function_name(info, unit_of(info, &die), &origin),
                                           .declared_file = file_of(info, compilation, &origin, DW_AT_decl_file),
                                           .declared_line = number_of(&origin, DW_AT_decl_line),
                                       };
    *map_at(&info->declarations, origin.addr) = position;
    *map_at(&info->declarations, die.addr) = position;
    return position;
}

static void reverse(struct position *first, struct position *last)
{
    for (; first < last; first++, last--) {
        struct position swapped = *first;
        *first = *last;
        *last = swapped;
    }
}

void debug_info_find(struct debug_info *info, u64 address, position_vec *chain)
{
    struct compilation *compilation = compilation_at(info, address);
    if (!compilation)
        return;
    struct unit_lines *lines = lines_of(info, compilation, compilation->skeleton.cu);
    size_t following;
    const struct line_row *row = line_table_find(&lines->table, address, &following);
    const char *file = row ? path_of(info, lines, row->file) : "";
    u32 line = row ? row->line : 0;

    struct dwarf_unit *unit = unit_of(info, &compilation->body);
    const struct dwarf_scope *scope = dwarf_unit_function(unit, address);
    if (!scope) {
        vec_push(chain, {.function = "", .declared_file = "", .file = file, .line = line});
        return;
    }
    const struct address_span *inlined = spans_find(&scope->inlined, address);
    size_t first = chain->count;
    for (scope = inlined ? &unit->scopes.items[inlined->value] : scope;;
         scope = &unit->scopes.items[scope->caller - 1]) {
        Dwarf_Die die = scope->die;
        struct position position = declaration_of(info, compilation, die);
        position.file = file;
        position.line = line;
        vec_push(chain, position);
        if (!scope->caller)
            break;
        file = file_of(info, compilation, &die, DW_AT_call_file);
        line = number_of(&die, DW_AT_call_line);
    }
    reverse(&chain->items[first], vec_last(chain));
}

static void add_within(u64_vec *addresses, u64 address, u64 start, u64 end)
{
    if (start < address && address < end)
        vec_push(addresses, address);
}

void debug_info_boundaries(struct debug_info *info, u64 start, u64 end, u64_vec *addresses)
{
    struct compilation *compilation = compilation_at(info, start);
    if (!compilation)
        return;
    size_t following = 0;
    const struct line_row *row =
        line_table_find(&lines_of(info, compilation, compilation->skeleton.cu)->table, start, &following);
    for (; following && row[1].address < end; following--)
        vec_push(addresses, (++row)->address);
    const struct dwarf_scope *function = dwarf_unit_function(unit_of(info, &compilation->body), start);
    if (!function)
        return;
    vec_each (span, &function->inlined) {
        add_within(addresses, span->start, start, end);
        add_within(addresses, span->end, start, end);
    }
}
