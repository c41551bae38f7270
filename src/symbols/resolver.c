#include "symbols/resolver.h"

#include <inttypes.h>
#include <xxhash.h>

#include "profile/profile.h"
#include "symbols/debug_info.h"
#include "symbols/demangle.h"
#include "symbols/frame_info.h"
#include "symbols/plt.h"

enum {
    RUST_HASH_SHOWN = 6
};

/* The legacy Rust symbols that differ only in their hash. */
struct rust_stem {
    const char *first_hash;
    bool shared;
};

struct resolver {
    const struct binary_contents *binary;
    struct image debug_file, shared_file, mini_file;
    struct symtab *symtab;
    struct plt plt;
    struct debug_info *debug_info;
    struct frame_info *frame_info;
    struct strings strings;
    MAP(const char *, const char *) demangled;
    MAP(u64, struct rust_stem) rust_stems;
    symbol_notes notes;
};

/* A function's code, whatever is known of it. */
struct extent {
    const char *name; /* Or NULL. */
    u64 start, end;
};

static const char *keep(struct resolver *resolver, char *text)
{
    const char *kept = strings_text(&resolver->strings, strings_add(&resolver->strings, text));
    free(text);
    return kept;
}

static bool is_legacy_rust(const char *symbol)
{
    return demangle_rust_stem(symbol) != 0;
}

/* Two closures, or two instances of a generic function, have one name unless their hashes are shown. */
static bool needs_rust_hash(struct resolver *resolver, const char *symbol, size_t stem_length)
{
    if (!resolver->rust_stems.count) {
        AUTO(vec_free) span_index symbols = {0};
        symtab_select(resolver->symtab, is_legacy_rust, &symbols);
        vec_each (span, &symbols) {
            const char *name = symtab_name(resolver->symtab, span->value), *hash = name + demangle_rust_stem(name);
            struct rust_stem *stem = map_at(&resolver->rust_stems, XXH3_64bits(name, (size_t)(hash - name)));
            stem->first_hash = stem->first_hash ?: hash;
            stem->shared |= strncmp(stem->first_hash, hash, RUST_HASH_SHOWN) != 0;
        }
    }
    return map_at(&resolver->rust_stems, XXH3_64bits(symbol, stem_length))->shared;
}

static const char *source_name(void *context, const char *symbol)
{
    struct resolver *resolver = context;
    const char **known = map_at(&resolver->demangled, symbol);
    if (!*known) {
        AUTO(free) char *name = demangle(symbol);
        size_t stem = demangle_rust_stem(symbol);
        *known = keep(resolver, stem && needs_rust_hash(resolver, symbol, stem)
                                    ? text_format("%s#%.*s", name, RUST_HASH_SHOWN, symbol + stem)
                                    : TAKE(name));
    }
    return *known;
}

static const char *symbol_at(void *context, u64 address)
{
    struct resolver *resolver = context;
    struct symbol symbol;
    return symtab_find(resolver->symtab, address, &symbol) ? source_name(resolver, symbol.name) : NULL;
}

static void read_symbols(struct resolver *resolver, enum symtab_kind kind)
{
    const struct image *image = &resolver->binary->image;
    resolver->symtab = symtab_new(kind);
    resolver->plt = (struct plt){.image = image, .symtab = resolver->symtab};
    if (image_section_of_type(&resolver->debug_file, SHT_SYMTAB)) {
        symtab_add(resolver->symtab, &resolver->debug_file);
        return;
    }
    symtab_add(resolver->symtab, image);
    if (!image_section_of_type(image, SHT_SYMTAB) && image_open_mini_debug_info(&resolver->mini_file, image))
        symtab_add(resolver->symtab, &resolver->mini_file);
}

static void read_debug_info(struct resolver *resolver)
{
    const struct image *image = resolver->debug_file.file.size ? &resolver->debug_file : &resolver->binary->image;
    if (!image_has_debug_section(image, "info"))
        return;
    const char *name = basename(resolver->binary->identity.path);
    if (image_section(image, ".gnu_debugaltlink") &&
        !debug_file_find_shared(&resolver->shared_file, resolver->binary, image, &resolver->notes))
        vec_push(&resolver->notes,
                 text_format("Some inlined functions in %s have no name: its dwz file is missing.", name));
    struct debug_info_host host = {resolver->binary, &resolver->strings, &resolver->notes,
                                   source_name,      symbol_at,          resolver};
    resolver->debug_info = debug_info_new(image, &resolver->shared_file, &host);
    if (!resolver->debug_info)
        vec_push(&resolver->notes, text_format("There are no lines for %s: its debug info is damaged.", name));
}

struct resolver *resolver_new(const struct binary *binary, enum resolver_purpose purpose)
{
    struct resolver *resolver = NEW(struct resolver);
    const struct binary_contents *contents = resolver->binary = binary_contents(binary);
    bool complete =
        image_has_debug_section(&contents->image, "info") && image_section_of_type(&contents->image, SHT_SYMTAB);
    if (!complete && !debug_file_find(&resolver->debug_file, contents, &resolver->notes) && purpose == RESOLVE_CODE)
        debug_file_download(&resolver->debug_file, contents->search, contents->identity.build_id, &resolver->notes);
    read_symbols(resolver, purpose == RESOLVE_VARIABLES ? SYMTAB_DATA : SYMTAB_CODE);
    if (purpose == RESOLVE_CODE)
        read_debug_info(resolver);
    return resolver;
}

void resolver_free(struct resolver *resolver)
{
    if (!resolver)
        return;
    debug_info_free(resolver->debug_info);
    frame_info_free(resolver->frame_info);
    plt_free(&resolver->plt);
    symtab_free(resolver->symtab);
    image_close(&resolver->debug_file);
    image_close(&resolver->shared_file);
    image_close(&resolver->mini_file);
    map_free(&resolver->demangled);
    map_free(&resolver->rust_stems);
    strings_free(&resolver->strings);
    vec_each (note, &resolver->notes)
        free(*note);
    vec_free(&resolver->notes);
    free(resolver);
}

/* The unwinder's own tables belong to the recording thread, so this has a set to itself. */
static bool find_unwind_entry(struct resolver *resolver, u64 address, struct extent *entry)
{
    if (!resolver->frame_info)
        resolver->frame_info = frame_info_new(resolver->binary);
    struct cfi *cfi = frame_info_cfi(resolver->frame_info);
    *entry = (struct extent){0};
    return cfi && cfi_function_bounds(cfi, address, &entry->start, &entry->end);
}

struct jump_search {
    struct resolver *resolver;
    struct extent *target;
};

static void check_for_jump(void *context, u64 address, u64 size, UNUSED const char *name)
{
    struct jump_search *search = context;
    const struct image *image = &search->resolver->binary->image;
    struct instruction instruction = {.flow = FLOW_PADDING};
    u64 at = address;
    while (instruction.flow == FLOW_PADDING) {
        at += instruction.size;
        if (!arch_facts(ARCH_NATIVE)->decode(image_read(image, at, address + size - at), &instruction))
            return;
    }
    if (instruction.flow == FLOW_JUMP && at + (u64)instruction.distance == search->target->start)
        search->target->name = symbol_at(search->resolver, address);
}

static void name_unwind_entry(struct resolver *resolver, struct extent *entry)
{
    struct symbol symbol;
    if (symtab_find(resolver->symtab, entry->start, &symbol) && symbol.start == entry->start && !symbol.sized)
        entry->name = source_name(resolver, symbol.name);
    /* The vDSO is stripped, and many kernels' clock_gettime is one jump to the function that does the work. */
    else if (strcmp(resolver->binary->identity.path, "[vdso]") == 0)
        symtab_each(resolver->symtab, check_for_jump, &(struct jump_search){resolver, entry});
}

static const char *stub_name(struct resolver *resolver, const struct symbol *stub)
{
    return keep(resolver, text_format("%s@plt", source_name(resolver, stub->name)));
}

static bool find_extent(struct resolver *resolver, u64 address, struct extent *extent)
{
    struct symbol symbol;
    if (plt_find(&resolver->plt, address, &symbol)) {
        *extent = (struct extent){stub_name(resolver, &symbol), symbol.start, symbol.end};
        return true;
    }
    bool found = symtab_find(resolver->symtab, address, &symbol);
    /* An unwind entry knows where a function ends better than a symbol with no size does. */
    if (!(found && symbol.sized) && find_unwind_entry(resolver, address, extent) &&
        !(found && symbol.start >= extent->start)) {
        name_unwind_entry(resolver, extent);
        return true;
    }
    *extent =
        found ? (struct extent){source_name(resolver, symbol.name), symbol.start, symbol.end} : (struct extent){0};
    return found;
}

static const char *nameless(struct resolver *resolver, u64 start)
{
    return keep(resolver, text_format("%s+0x%" PRIx64, basename(resolver->binary->identity.path), start));
}

void resolver_find(struct resolver *resolver, u64 address, position_vec *chain)
{
    size_t first = chain->count;
    if (resolver->debug_info)
        debug_info_find(resolver->debug_info, address, chain);
    if (chain->count == first)
        vec_push(chain, {.function = "", .declared_file = "", .file = ""});
    struct position *outer = &chain->items[first];
    struct extent extent;
    bool bounded = find_extent(resolver, address, &extent);
    if (extent.name && *extent.name) {
        outer->function = extent.name;
    } else if (!*outer->function) {
        outer->function = bounded ? nameless(resolver, extent.start) : ROW_UNKNOWN;
        outer->flags = bounded ? FUNCTION_NAMELESS : FUNCTION_BRACKETED;
    }
    for (struct position *inlined = outer + 1; inlined <= vec_last(chain); inlined++)
        if (!*inlined->function)
            *inlined = (struct position){ROW_UNKNOWN, "", inlined->file, 0, inlined->line, FUNCTION_BRACKETED};
}

bool resolver_bounds(struct resolver *resolver, u64 address, u64 *start, u64 *end)
{
    struct extent extent;
    bool found = find_extent(resolver, address, &extent);
    *start = extent.start;
    *end = extent.end;
    return found;
}

static int compare_addresses(const void *a, const void *b)
{
    return COMPARE(*(const u64 *)a, *(const u64 *)b);
}

void resolver_boundaries(struct resolver *resolver, u64 start, u64 end, u64_vec *addresses)
{
    addresses->count = 0;
    vec_push(addresses, start);
    if (resolver->debug_info)
        debug_info_boundaries(resolver->debug_info, start, end, addresses);
    vec_sort(addresses, compare_addresses);
    size_t kept = 1;
    vec_each (address, addresses)
        if (*address != addresses->items[kept - 1])
            addresses->items[kept++] = *address;
    addresses->count = kept;
}

const char *resolver_entry_name(struct resolver *resolver, u64 address)
{
    struct symbol symbol;
    if (plt_find(&resolver->plt, address, &symbol))
        return symbol.start == address ? stub_name(resolver, &symbol) : NULL;
    return symtab_find(resolver->symtab, address, &symbol) && symbol.start == address
               ? source_name(resolver, symbol.name)
               : NULL;
}

const char *resolver_slot_name(struct resolver *resolver, u64 slot)
{
    const char *symbol = plt_slot_name(&resolver->plt, slot);
    return symbol ? source_name(resolver, symbol) : NULL;
}

const char *resolver_variable(struct resolver *resolver, u64 address, u64 *offset)
{
    struct symbol symbol;
    if (!symtab_find(resolver->symtab, address, &symbol))
        return NULL;
    *offset = address - symbol.start;
    return source_name(resolver, symbol.name);
}

struct symtab *resolver_symtab(const struct resolver *resolver)
{
    return resolver->symtab;
}

void resolver_take_notes(struct resolver *resolver, symbol_notes *notes)
{
    vec_append(notes, resolver->notes.items, resolver->notes.count);
    resolver->notes.count = 0;
}
