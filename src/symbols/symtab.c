#include "symbols/symtab.h"

#include "base/cursor.h"

#define GO_1_18_TABLE 0xfffffff0
#define GO_1_20_TABLE 0xfffffff1

struct entry {
    const char *name;
    bool local, sized;
};

struct symtab {
    enum symtab_kind kind;
    VEC(struct entry) entries;
    span_index index;
    bool ready;
};

struct symtab *symtab_new(enum symtab_kind kind)
{
    struct symtab *symtab = NEW(struct symtab);
    symtab->kind = kind;
    return symtab;
}

void symtab_free(struct symtab *symtab)
{
    if (!symtab)
        return;
    vec_free(&symtab->entries);
    vec_free(&symtab->index);
    free(symtab);
}

static Elf64_Sym read_symbol(struct cursor *cursor, bool wide)
{
    Elf64_Sym symbol;
    if (wide) {
        cursor_copy(cursor, &symbol, sizeof symbol);
        return symbol;
    }
    Elf32_Sym narrow;
    cursor_copy(cursor, &narrow, sizeof narrow);
    return (Elf64_Sym){narrow.st_name,  narrow.st_info,  narrow.st_other,
                       narrow.st_shndx, narrow.st_value, narrow.st_size};
}

/* A table's strings, if every offset within them starts a string that ends. */
static struct bytes names_of(const struct image *image, const struct image_section *section)
{
    const struct image_section *names = image_linked_section(image, section);
    return names && names->bytes.size && !names->bytes.data[names->bytes.size - 1] ? names->bytes : (struct bytes){0};
}

const char *symtab_entry_name(const struct image *image, const struct image_section *section, u64 index)
{
    bool wide = image_is_64_bit(image);
    struct cursor cursor = cursor_from(section->bytes, index * (wide ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym)));
    struct cursor name = cursor_from(names_of(image, section), read_symbol(&cursor, wide).st_name);
    return cursor_text(&name);
}

static bool is_of_kind(enum symtab_kind kind, const Elf64_Sym *symbol, const Elf64_Shdr *home, const char *name)
{
    int type = ELF64_ST_TYPE(symbol->st_info);
    if (kind == SYMTAB_DATA)
        return type == STT_OBJECT && symbol->st_size;
    if (type == STT_FUNC || type == STT_GNU_IFUNC)
        return true;
    /* Assembly often gives no type. "$x" and ".L1" are marks for tools. */
    return type == STT_NOTYPE && (home->sh_flags & SHF_EXECINSTR) && *name != '$' && *name != '.';
}

/* Go's runtime needs its own table of functions, so stripping leaves it. This is its layout since Go 1.18. */
static void add_go_functions(struct symtab *symtab, const struct image *image)
{
    const struct image_section *table =
        image_section(image, ".gopclntab") ?: image_section(image, ".data.rel.ro.gopclntab");
    const struct image_section *text = image_section(image, ".text");
    struct {
        u32 magic, sizes;
        u64 count, file_count, text, names, units, files, counters, functions;
    } header;
    if (!table || !text || !image_is_64_bit(image))
        return;
    struct cursor cursor = cursor_over(table->bytes);
    cursor_copy(&cursor, &header, sizeof header);
    if (header.magic != GO_1_18_TABLE && header.magic != GO_1_20_TABLE)
        return;
    u64 base = header.text ?: text->header.sh_addr;
    cursor = cursor_from(table->bytes, header.functions);
    for (u64 start = cursor_u32(&cursor), end; header.count-- && !cursor.failed; start = end) {
        struct cursor function = cursor_from(table->bytes, header.functions + cursor_u32(&cursor) + sizeof(u32));
        struct cursor name = cursor_from(table->bytes, header.names + cursor_u32(&function));
        struct entry entry = {.name = cursor_text(&name), .sized = true};
        end = cursor_u32(&cursor);
        if (*entry.name && start < end)
            spans_add(&symtab->index, base + start, base + end, (u32)vec_push(&symtab->entries, entry));
    }
}

void symtab_add(struct symtab *symtab, const struct image *image)
{
    const struct image_section *full = image_section_of_type(image, SHT_SYMTAB);
    const struct image_section *section = full ? full : image_section_of_type(image, SHT_DYNSYM);
    if (!full && symtab->kind == SYMTAB_CODE)
        add_go_functions(symtab, image);
    if (!section)
        return;
    struct bytes names = names_of(image, section);
    for (struct cursor cursor = cursor_over(section->bytes); cursor_left(&cursor);) {
        Elf64_Sym symbol = read_symbol(&cursor, image_is_64_bit(image));
        if (!symbol.st_name || symbol.st_name >= names.size || symbol.st_shndx == SHN_UNDEF ||
            symbol.st_shndx >= image->sections.count)
            continue;
        const Elf64_Shdr *home = &image->sections.items[symbol.st_shndx].header;
        const char *name = (const char *)names.data + symbol.st_name;
        /* Among exports alone, the next symbol says nothing of where one with no size ends. */
        u64 end = symbol.st_size ? symbol.st_value + symbol.st_size
                  : full         ? home->sh_addr + home->sh_size
                                 : symbol.st_value + 1;
        if (end <= symbol.st_value || !is_of_kind(symtab->kind, &symbol, home, name))
            continue;
        struct entry entry = {name, ELF64_ST_BIND(symbol.st_info) == STB_LOCAL, symbol.st_size != 0};
        spans_add(&symtab->index, symbol.st_value, end, (u32)vec_push(&symtab->entries, entry));
    }
}

/* A symbol with no size reaches to the next one; inside a function that has a size, it is only a label. */
static void bound_sizeless_symbols(struct symtab *symtab)
{
    struct address_span *items = symtab->index.items;
    size_t count = symtab->index.count, kept = 0;
    u64 sized_end = 0;
    for (size_t first = 0, next; first < count; first = next) {
        for (next = first; next < count && items[next].start == items[first].start; next++)
            if (symtab->entries.items[items[next].value].sized)
                sized_end = max_u64(sized_end, items[next].end);
        for (size_t i = first; i < next; i++) {
            bool sized = symtab->entries.items[items[i].value].sized;
            if (!sized && next < count)
                items[i].end = min_u64(items[i].end, items[next].start);
            if (sized || items[i].start >= sized_end)
                items[kept++] = items[i];
        }
    }
    symtab->index.count = kept;
}

static void prepare(struct symtab *symtab)
{
    if (symtab->ready)
        return;
    symtab->ready = true;
    spans_sort(&symtab->index);
    bound_sizeless_symbols(symtab);
    spans_link(&symtab->index);
}

/* The lower the better: `write` over `__write`, an export over a local alias, `free` over `cfree`. */
static u64 obscurity(const struct entry *entry)
{
    u64 underscores = strncmp(entry->name, "_Z", 2) == 0 ? 0 : strspn(entry->name, "_");
    return underscores << 33 | (u64)entry->local << 32 | (u32)strcspn(entry->name, "@");
}

static bool is_better(const struct entry *entry, const struct entry *than)
{
    int order = COMPARE(obscurity(entry), obscurity(than));
    return (order ? order : strcmp(entry->name, than->name)) < 0;
}

bool symtab_find(struct symtab *symtab, u64 address, struct symbol *symbol)
{
    prepare(symtab);
    const struct address_span *best = spans_find(&symtab->index, address);
    if (!best)
        return false;
    const struct entry *entries = symtab->entries.items;
    for (const struct address_span *alias = best; alias > symtab->index.items && (--alias)->start == best->start;)
        if (alias->end > address && is_better(&entries[alias->value], &entries[best->value]))
            best = alias;
    *symbol = (struct symbol){entries[best->value].name, best->start, best->end, entries[best->value].sized};
    return true;
}

void symtab_each(struct symtab *symtab, void (*visit)(void *context, u64 address, u64 size, const char *name),
                 void *context)
{
    prepare(symtab);
    vec_each (span, &symtab->index)
        if (symtab->entries.items[span->value].sized)
            visit(context, span->start, span->end - span->start, symtab_name(symtab, span->value));
}

void symtab_select(struct symtab *symtab, bool (*wanted)(const char *name), span_index *selected)
{
    prepare(symtab);
    vec_each (span, &symtab->index)
        if (wanted(symtab_name(symtab, span->value)))
            vec_push(selected, *span);
}

const char *symtab_name(const struct symtab *symtab, u32 value)
{
    return symtab->entries.items[value].name;
}
