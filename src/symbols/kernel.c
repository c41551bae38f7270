#include "symbols/kernel.h"

#include "base/file.h"
#include "symbols/demangle.h"
#include "symbols/image.h"
#include "symbols/kernel_lookup.h"

enum {
    MOST_TRUE_ZEROS = 32,
    LAST_SYMBOL_SIZE = 4096,
    LONGEST_FUNCTION = 1 << 20,
};

struct kernel_symbols {
    struct kernel_lookup *lookup; /* Or NULL, and then the rest is filled in. */
    u8_vec kallsyms;
    span_index index; /* Values are offsets of names in `kallsyms`. */
    struct strings names;
};

u64 kernel_base(void)
{
    AUTO(fclose) FILE *kallsyms = fopen("/proc/kallsyms", "re");
    char line[1024];
    /* Per-CPU offsets may come first, and the first few of those are truly 0. */
    for (int zeros = 0; kallsyms && zeros < MOST_TRUE_ZEROS && fgets(line, sizeof line, kallsyms);) {
        u64 address = strtoull(line, NULL, 16);
        if (address > INT64_MAX)
            return address;
        zeros += !address;
    }
    return 0;
}

struct bytes kernel_build_id(const char *module, u8_vec *storage)
{
    bool found = module ? file_read(storage, "/sys/module/%s/notes/.note.gnu.build-id", module)
                        : file_read(storage, "/sys/kernel/notes");
    return image_find_build_id((struct bytes){storage->items, found ? storage->count : 0});
}

void kernel_modules_read(struct kernel_modules *modules)
{
    AUTO(vec_free) u8_vec text = {0};
    if (!file_read(&text, "/proc/modules"))
        return;
    /* NAME SIZE USERS DEPENDENTS STATE ADDRESS */
    for (char *rest = (char *)text.items, *line; (line = strsep(&rest, "\n"));) {
        const char *name = strsep(&line, " "), *address = line ? strstr(line, " 0x") : NULL;
        u64 start = address ? strtoull(address, NULL, 16) : 0;
        if (start)
            spans_add(&modules->index, start, start + strtoull(line, NULL, 10), strings_add(&modules->names, name));
    }
    spans_finish(&modules->index);
}

void kernel_modules_free(struct kernel_modules *modules)
{
    vec_free(&modules->index);
    strings_free(&modules->names);
}

/* Lines are "ADDRESS TYPE NAME", with a tab and "[MODULE]" after some. A function reaches to the next symbol. */
static void index_kallsyms(struct kernel_symbols *symbols)
{
    char *text = (char *)symbols->kallsyms.items;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        u64 address = strtoull(line, &line, 16);
        if (!address || strnlen(line, 4) < 4)
            continue;
        char *name = line + 3;
        *strchrnul(name, '\t') = '\0';
        bool code = strchr("tTwW", line[1]) && strcmp(name, "_etext") != 0 && strcmp(name, "_einittext") != 0;
        spans_add(&symbols->index, address, 0, code ? (u32)(name - text) : 0);
    }
    spans_sort(&symbols->index);
    size_t kept = 0;
    for (size_t i = 0, next = 0; i < symbols->index.count; i++) {
        struct address_span span = symbols->index.items[i];
        while (next < symbols->index.count && symbols->index.items[next].start <= span.start)
            next++;
        u64 size = next < symbols->index.count ? symbols->index.items[next].start - span.start : UINT64_MAX;
        span.end = span.start + (size > LONGEST_FUNCTION ? LAST_SYMBOL_SIZE : size);
        /* Of several names for one address, the kernel itself prints the first. */
        if (span.value && !(kept && symbols->index.items[kept - 1].start == span.start))
            symbols->index.items[kept++] = span;
    }
    symbols->index.count = kept;
    spans_link(&symbols->index);
}

struct kernel_symbols *kernel_symbols_new(const char *kallsyms)
{
    struct kernel_symbols *symbols = NEW(struct kernel_symbols);
    if (kallsyms)
        vec_append(&symbols->kallsyms, kallsyms, strlen(kallsyms) + 1);
    else if ((symbols->lookup = kernel_lookup_open()) || !file_read(&symbols->kallsyms, "/proc/kallsyms"))
        return symbols;
    index_kallsyms(symbols);
    return symbols;
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
    if (!symbols)
        return;
    kernel_lookup_close(symbols->lookup);
    vec_free(&symbols->kallsyms);
    vec_free(&symbols->index);
    strings_free(&symbols->names);
    free(symbols);
}

const char *kernel_symbols_find(struct kernel_symbols *symbols, u64 address)
{
    const struct address_span *span = spans_find(&symbols->index, address);
    const char *symbol = span              ? (const char *)symbols->kallsyms.items + span->value
                         : symbols->lookup ? kernel_lookup_name(symbols->lookup, address)
                                           : NULL;
    if (!symbol)
        return NULL;
    AUTO(free) char *name = demangle(symbol);
    return strings_text(&symbols->names, strings_add(&symbols->names, name));
}
