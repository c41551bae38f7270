#include "symbols/jit_name.h"

#include <string.h>

#include "base/memory.h"
#include "symbols/demangle.h"

static const char *after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

const char *jit_name_path(const char *script)
{
    return after(script, "file://") ?: script;
}

/* Cuts ":NUMBER" from the end. */
static u32 cut_number(char *text)
{
    char *colon = strrchr(text, ':');
    if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")])
        return 0;
    *colon = '\0';
    return (u32)strtoul(colon + 1, NULL, 10);
}

/* "*NAME FILE:LINE:COLUMN". The name may be empty, and both it and the file may hold spaces. */
static struct jit_name parse_v8(const char *text)
{
    struct jit_name name = {.function = text_copy(text + (*text && strchr("*^~+", *text)))};
    char *space = strstr(name.function, " /") ?: strstr(name.function, " file://") ?: strrchr(name.function, ' ');
    if (space) {
        *space = '\0';
        name.file = text_copy(jit_name_path(space + 1));
        u32 column = cut_number(name.file);
        name.line = cut_number(name.file) ?: column;
    }
    if (!*name.function) {
        free(name.function);
        name.function = text_format("(anonymous at line %u)", name.line);
    }
    return name;
}

/* "NAME:FILE" */
static struct jit_name parse_python(const char *text)
{
    const char *colon = strchrnul(text, ':');
    return (struct jit_name){text_format("%.*s", (int)(colon - text), text), *colon ? text_copy(colon + 1) : NULL, 0};
}

struct jit_name jit_name_parse(const char *text)
{
    const char *rest = after(text, "JS:") ?: after(text, "LazyCompile:") ?: after(text, "InterpretedFunction:");
    if (rest || (rest = after(text, "Function:") ?: after(text, "Script:") ?: after(text, "Eval:")))
        return parse_v8(rest);
    if ((rest = after(text, "py::")))
        return parse_python(rest);
    return (struct jit_name){.function = *text == '_' ? demangle(text) : text_copy(text)};
}

void jit_name_free(struct jit_name *name)
{
    free(name->function);
    free(name->file);
}
