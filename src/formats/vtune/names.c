/* Functions, files and tasks in VTune's words. */
#include <inttypes.h>

#include "base/text.h"
#include "formats/vtune/reports.h"

#define UNKNOWN "[Unknown]"

const char *const vtune_key_names[] = {"function", "module",     "source-file", "source-line", "process",
                                       "thread",   "process-id", "thread-id",   "cpuid",       NULL};

static PRINTF_LIKE(2, 3) const char *keep(struct vtune_result *result, const char *format, ...)
{
    AUTO(free) char *text = FORMATTED(format);
    return strings_text(&result->strings, strings_add(&result->strings, text));
}

/* The parameters are the last brackets, if nothing but qualifiers follows them. */
static int length_without_parameters(const char *name)
{
    const char *at = strrchr(name, ')');
    if (!at || at[1 + strspn(at + 1, " &abcdefghijklmnopqrstuvwxyz")])
        return (int)strlen(name);
    for (int depth = 0; at > name; at--)
        if (!(depth += (*at == ')') - (*at == '(')))
            return (int)(at - name);
    return (int)strlen(name);
}

void vtune_result_open(struct vtune_result *result, const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    *result = (struct vtune_result){selection, .functions = NEW_ARRAY(struct vtune_function, profile->functions.count)};
    /* Of a function in several parts, the longest is its body. */
    AUTO(free) struct code *bodies = NEW_ARRAY(struct code, profile->functions.count);
    vec_each (code, &profile->codes)
        if (strings_bytes(&profile->strings, code->bytes).size >
            strings_bytes(&profile->strings, bodies[code->function].bytes).size)
            bodies[code->function] = *code;
    for (u32 id = 0; id < profile->functions.count; id++) {
        const char *name = function_name(profile, id);
        const char *offset = profile->functions.items[id].flags & FUNCTION_NAMELESS ? strrchr(name, '+') : NULL;
        result->functions[id] = (struct vtune_function){
            offset ? keep(result, "func@%s", offset + 1) : keep(result, "%.*s", length_without_parameters(name), name),
            offset ? offset + 1 : keep(result, "%#" PRIx64, bodies[id].address),
        };
    }
}

void vtune_result_close(struct vtune_result *result)
{
    strings_free(&result->strings);
    free(result->functions);
}

const char *vtune_function_name(const struct vtune_result *result, u32 function)
{
    return result->functions[function].name;
}

static const char *file_name(const struct profile *profile, u32 path)
{
    return path ? basename(profile_text(profile, path)) : UNKNOWN;
}

const char *vtune_module_name(const struct profile *profile, u32 function)
{
    const struct module *module = &profile->modules.items[profile->functions.items[function].module];
    return module->name && module->kind != MODULE_NONE ? profile_text(profile, module->name) : UNKNOWN;
}

const char *vtune_key_text(struct vtune_result *result, enum vtune_key key, struct vtune_place place)
{
    const struct profile *profile = result->selection->profile;
    const struct location *location = &profile->locations.items[place.location];
    const struct thread *thread = &profile->threads.items[place.thread];
    switch (key) {
    case KEY_FUNCTION:
        return vtune_function_name(result, location->function);
    case KEY_MODULE:
        return vtune_module_name(profile, location->function);
    case KEY_SOURCE_FILE:
        return file_name(profile, location->file);
    case KEY_SOURCE_LINE:
        return location->line ? keep(result, "%u", location->line) : UNKNOWN;
    case KEY_PROCESS:
        return profile_text(profile, thread_process(profile, place.thread)->name);
    case KEY_THREAD:
        return keep(result, "%s (TID: %u)", profile_text(profile, thread->name), thread->tid);
    case KEY_PID:
        return keep(result, "%u", thread_process(profile, place.thread)->pid);
    case KEY_TID:
        return keep(result, "%u", thread->tid);
    default:
        return place.cpu == NO_CPU ? UNKNOWN : keep(result, "cpu_%u", place.cpu);
    }
}

void vtune_add_function_columns(struct table *table)
{
    const char *const names[] = {"Module", "Function (Full)", "Source File", "Start Address"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        table_add_column(table, (struct column){.name = names[i], .type = COLUMN_TEXT});
}

void vtune_add_function_cells(struct table *table, struct vtune_result *result, u32 function)
{
    const struct profile *profile = result->selection->profile;
    bool nameless = profile->functions.items[function].flags & FUNCTION_NAMELESS;
    table_add_text(table, vtune_module_name(profile, function));
    table_add_text(table, nameless ? vtune_function_name(result, function) : function_name(profile, function));
    table_add_text(table, file_name(profile, profile->functions.items[function].file));
    table_add_text(table, result->functions[function].start);
}
