/* The input is read as a perf map and as a jitdump, in two pieces each, and whatever it announces is looked up. */
#include "symbols/jit_code.h"
#include "symbols/jit_name.h"

static void exercise(struct bytes input, size_t (*parse)(struct jit_code *, struct bytes))
{
    struct jit_code code = {0};
    size_t used = parse(&code, (struct bytes){input.data, input.size / 2});
    if (used + parse(&code, (struct bytes){input.data + used, input.size - used}) > input.size)
        abort();
    vec_each (function, &code.functions) {
        if (!jit_code_find(&code, function->start, function->time) ||
            (function->code_offset && function->code_offset + function->size > input.size))
            abort();
        jit_code_line(&code, function, function->size / 2);
        struct jit_name name = jit_name_parse(strings_text(&code.strings, function->name));
        jit_name_free(&name);
    }
    jit_code_free(&code);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    exercise((struct bytes){data, size}, jit_code_read_map);
    exercise((struct bytes){data, size}, jit_code_read_dump);
    return 0;
}
