#include "query/stacks.h"

#include "query/analysis.h"

static void reverse_from(u32_vec *ids, size_t first)
{
    for (size_t end = ids->count; first + 1 < end; first++, end--) {
        u32 id = ids->items[first];
        ids->items[first] = ids->items[end - 1];
        ids->items[end - 1] = id;
    }
}

void frame_append_functions(const struct profile *profile, u32 frame, bool no_inline, u32_vec *functions)
{
    size_t first = functions->count;
    frame_each_location (location, profile, frame, no_inline)
        vec_push(functions, profile->locations.items[location].function);
    reverse_from(functions, first);
}

void stack_locations(const struct profile *profile, u32 stack, bool no_inline, u32_vec *locations)
{
    locations->count = 0;
    for (; stack; stack = profile->stacks.items[stack].parent)
        frame_each_location (location, profile, profile->stacks.items[stack].frame, no_inline)
            vec_push(locations, location);
    reverse_from(locations, 0);
}

void stack_functions(const struct profile *profile, u32 stack, bool no_inline, u32_vec *functions)
{
    stack_locations(profile, stack, no_inline, functions);
    vec_each (id, functions)
        *id = profile->locations.items[*id].function;
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

struct bytes qualified_name(const char *name)
{
    const char *start = name, *at = name;
    for (int depth = 0; *at; at++) {
        if (!depth && starts_with(at, "operator") && (at == start || at[-1] == ':')) {
            at += starts_with(at, "operator()") ? strlen("operator()") : strcspn(at, "(");
            break;
        }
        /* A Go method's receiver, and an anonymous namespace, are in brackets too. */
        if (!depth && *at == '(' && at > start && at[-1] != '.' && at[-1] != ':')
            break;
        if (!depth && *at == ' ' && *name != '[')
            start = at + 1;
        depth += !!strchr("(<{[", *at) - (depth && strchr(")>}]", *at));
    }
    return (struct bytes){(const u8 *)start, (size_t)(at - start)};
}

static bool ends_with_scope(const char *text, size_t size, const char *name)
{
    size_t length = strlen(name);
    if (length > size || memcmp(text + size - length, name, length) != 0)
        return false;
    return length == size || text[size - length - 1] == ':';
}

bool function_is_named(const struct profile *profile, u32 function, const char *name)
{
    const char *whole = function_name(profile, function);
    if (!strstr(whole, name) || !*name)
        return false;
    if (strcmp(whole, name) == 0)
        return true;
    struct bytes qualified = qualified_name(whole);
    const char *text = (const char *)qualified.data;
    if (ends_with_scope(text, qualified.size, name))
        return true;
    size_t size = qualified.size;
    for (int depth = 0; size && (depth || text[size - 1] == '>'); size--)
        depth += (text[size - 1] == '>') - (text[size - 1] == '<');
    return ends_with_scope(text, size, name);
}
