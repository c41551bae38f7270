#include "symbols/demangle.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>

#include "base/vec.h"

enum {
    /* libiberty works on the stack, in proportion to the symbol; and a short symbol can stand for a vast name. */
    SYMBOL_LIMIT = 16 << 10,
    NAME_LIMIT = 256 << 10,
    RUST_HASH_DIGITS = 16,
};

static bool is_clone_word(const char *word, size_t length)
{
    static const char *const words[] = {"cold", "constprop", "isra",   "part",        "lto_priv", "localalias", "llvm",
                                        "abi0", "clone",     "__uniq", "specialized", "argprom",  "__part",     "warm"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strlen(words[i]) == length && memcmp(words[i], word, length) == 0)
            return true;
    return false;
}

static bool is_unnumbered_word(const char *word)
{
    return strcmp(word, "cold") == 0 || strcmp(word, "localalias") == 0 || strcmp(word, "abi0") == 0;
}

/* Cuts from the end, so that Go's "pkg.part.Method" and OpenMP's "main._omp_fn.0", which are functions, stay whole. */
static void cut_clone_suffixes(char *name)
{
    for (char *end = name + strlen(name), *dot; (dot = memrchr(name, '.', (size_t)(end - name))) && dot > name;
         end = dot) {
        size_t length = (size_t)(end - dot - 1);
        bool numbered = *end == '.';
        if (is_clone_word(dot + 1, length) && (numbered || is_unnumbered_word(dot + 1)))
            *dot = '\0';
        else if (strspn(dot + 1, "0123456789") < length)
            return;
    }
}

struct output {
    u8_vec text;
    jmp_buf too_long;
};

static void append(const char *piece, size_t size, void *context)
{
    struct output *output = context;
    if (output->text.count + size > NAME_LIMIT)
        longjmp(output->too_long, 1);
    vec_append(&output->text, piece, size);
}

static bool demangle_into(struct output *output, const char *symbol)
{
    if (setjmp(output->too_long))
        return false;
    if (symbol[1] == 'R' || demangle_rust_stem(symbol))
        return rust_demangle_callback(symbol, 0, append, output);
    return cplus_demangle_v3_callback(symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP | DMGL_NO_RECURSE_LIMIT, append,
                                      output);
}

static char *demangled(const char *symbol)
{
    if (symbol[0] != '_' || strlen(symbol) > SYMBOL_LIMIT)
        return NULL;
    if (symbol[1] == 'D' && isdigit((u8)symbol[2]))
        return dlang_demangle(symbol, DMGL_DLANG);
    if (symbol[1] != 'Z' && symbol[1] != 'R')
        return NULL;
    struct output output = {0};
    if (demangle_into(&output, symbol))
        vec_push(&output.text, '\0');
    else
        vec_free(&output.text);
    return (char *)output.text.items;
}

char *demangle(const char *symbol)
{
    AUTO(free) char *bare = text_copy(symbol);
    char *version = strchr(bare, '@');
    if (version && version > bare && !strchr(bare, '/'))
        *version = '\0';
    cut_clone_suffixes(bare);
    char *name = demangled(bare);
    return name ? name : TAKE(bare);
}

size_t demangle_rust_stem(const char *symbol)
{
    if (strncmp(symbol, "_ZN", 3) != 0)
        return 0;
    for (const char *mark = symbol; (mark = strstr(mark, "17h")); mark++) {
        const char *hash = mark + 3;
        if (strspn(hash, "0123456789abcdef") == RUST_HASH_DIGITS && hash[RUST_HASH_DIGITS] == 'E' &&
            (!hash[RUST_HASH_DIGITS + 1] || hash[RUST_HASH_DIGITS + 1] == '.'))
            return (size_t)(hash - symbol);
    }
    return 0;
}
