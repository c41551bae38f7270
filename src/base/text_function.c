/* Shortens demangled names. Each step rewrites the name in place, and none makes it longer. */
#include <ctype.h>

#include "base/text.h"

#define DEEPEST_SHOWN 6

/* Walks a name so that the brackets in "operator<<" and "->" do not count as nesting. */
struct scanner {
    char *at, *next; /* The token, and what follows it. */
    size_t depth;    /* Of the brackets around the token. A bracket is outside itself. */
    bool opens, closes, is_operator;
};

static size_t operator_size(const char *word)
{
    static const char *const symbols[] = {"()", "[]", "<=>", "<<=", ">>=", "->*", "<<",
                                          ">>", "<=", ">=",  "->",  "<",   ">"};
    size_t size = strlen("operator");
    for (size_t i = 0; i < COUNT_OF(symbols); i++)
        if (!strncmp(word + size, symbols[i], strlen(symbols[i])))
            return size + strlen(symbols[i]);
    return size;
}

static bool scan(struct scanner *scanner)
{
    char *at = scanner->at = scanner->next;
    if (!*at)
        return false;
    size_t size = 0;
    while (isalnum((u8)at[size]) || at[size] == '_')
        size++;
    scanner->is_operator = size == strlen("operator") && !strncmp(at, "operator", size);
    if (scanner->is_operator)
        size = operator_size(at);
    else if (!size)
        size = !strncmp(at, "->", 2) || !strncmp(at, "::", 2) ? 2 : 1;
    scanner->next = at + size;
    scanner->depth += scanner->opens;
    scanner->opens = strchr("<({[", *at);
    scanner->closes = strchr(">)}]", *at) && scanner->depth;
    scanner->depth -= scanner->closes;
    return true;
}

static void erase(char *from, const char *to)
{
    memmove(from, to, strlen(to) + 1);
}

static void drop_noise(char *name)
{
    static const char *const noise[] = {"(anonymous namespace)::", "__cxx11::", "__1::", "[abi:cxx11]"};
    char *out = name;
    for (const char *in = name; *in;) {
        size_t skip = 0;
        for (size_t i = 0; i < COUNT_OF(noise) && !skip; i++)
            if (!strncmp(in, noise[i], strlen(noise[i])))
                skip = strlen(noise[i]);
        if (skip)
            in += skip;
        else
            *out++ = *in++;
    }
    *out = 0;
}

/* Only a template's name includes its return type. */
static void drop_return_type(char *name)
{
    const char *start = name;
    bool in_operator = false;
    for (struct scanner scanner = {.next = name}; scan(&scanner);) {
        if (scanner.depth)
            continue;
        in_operator |= scanner.is_operator;
        if (*scanner.at == ' ' && !in_operator)
            start = scanner.next;
        if (*scanner.at == '(' && scanner.at > name && scanner.at[-1] == '>') {
            erase(name, start);
            return;
        }
    }
}

/*
 * Replaces with "..." what is inside each `bracket` at `depth`, or drops the brackets too. Rust's leading
 * "<Type as Trait>" is no argument list.
 */
static void collapse(char *name, char bracket, size_t depth, bool drop)
{
    char *out = name, *inside = NULL;
    for (struct scanner scanner = {.next = name}; scan(&scanner);) {
        if (inside && scanner.closes && scanner.depth == depth) {
            char *start = TAKE(inside);
            if (drop) {
                out = start - 1;
                continue;
            }
            if (out - start > 3)
                out = mempcpy(start, "...", 3);
        }
        bool starts = *scanner.at == bracket && scanner.depth == depth && scanner.at > name;
        size_t size = (size_t)(scanner.next - scanner.at);
        out = (char *)memmove(out, scanner.at, size) + size;
        if (starts)
            inside = out;
    }
    *out = 0;
}

/* "<Type as Trait>::method" becomes "Type::method". */
static void drop_trait(char *name)
{
    if (*name != '<')
        return;
    char *trait = NULL;
    for (struct scanner scanner = {.next = name}; scan(&scanner);) {
        if (scanner.depth == 1 && !trait && !strncmp(scanner.at, " as ", 4))
            trait = scanner.at;
        if (scanner.closes && !scanner.depth) {
            erase(trait ? trait : scanner.at, scanner.next);
            erase(name, name + 1);
            return;
        }
    }
}

/* Keeps the longest run of inner scopes that fits after "...", or else the last name alone. */
static void drop_scopes(char *name, size_t width)
{
    size_t total = text_width(name);
    char *last = NULL;
    for (struct scanner scanner = {.next = name}; scan(&scanner);) {
        if (scanner.depth || strncmp(scanner.at, "::", 2) != 0)
            continue;
        last = scanner.next;
        /* Each byte dropped is at most a column, so this can only err towards keeping, which the check catches. */
        if (total + 3 <= width + (size_t)(last - name) && text_width(last) + 3 <= width) {
            erase(mempcpy(name, "...", 3), last);
            return;
        }
    }
    if (last)
        erase(name, last);
}

/* Only the address tells a module's nameless functions apart. NULL if there is none, or no room for it. */
static char *keep_address(const char *text, size_t width)
{
    const char *address = strstr(text, "+0x");
    if (!address || text_width(address) + strlen("...") > width)
        return NULL;
    AUTO(free) char *module = text_format("%.*s", (int)(address - text), text);
    AUTO(free) char *brief = text_shorten(module, width - text_width(address));
    return text_format("%s%s", brief, address);
}

char *text_shorten_function(const char *name, size_t width)
{
    AUTO(free) char *text = text_clean(name);
    if (text_width(text) > width)
        drop_noise(text);
    if (text_width(text) > width)
        drop_return_type(text);
    for (size_t depth = DEEPEST_SHOWN; depth > 0 && text_width(text) > width; depth--)
        collapse(text, '<', depth, false);
    if (text_width(text) > width)
        drop_trait(text);
    if (text_width(text) > width)
        collapse(text, '<', 0, false);
    if (text_width(text) > width)
        collapse(text, '(', 0, false);
    if (text_width(text) > width) {
        collapse(text, '(', 0, true);
        collapse(text, '<', 0, true);
    }
    if (text_width(text) > width)
        drop_scopes(text, width);
    return keep_address(text, width) ?: text_shorten(text, width);
}
