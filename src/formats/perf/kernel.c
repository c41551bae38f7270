#include "formats/perf/kernel.h"

#include "base/file.h"

#define KERNEL_PATH "[kernel.kallsyms]"

static bool is_running_build(struct bytes build_id)
{
    AUTO(vec_free) u8_vec notes = {0};
    return file_read(&notes, "/sys/kernel/notes") && memmem(notes.items, notes.count, build_id.data, build_id.size);
}

/* The symbols that perf goes by are near the top of the list. */
static u64 running_address(const char *symbol)
{
    AUTO(fclose) FILE *list = fopen("/proc/kallsyms", "re");
    for (char line[1024]; list && fgets(line, sizeof line, list);) {
        line[strcspn(line, "\n")] = '\0';
        const char *name = strrchr(line, ' ');
        if (name && strcmp(name + 1, symbol) == 0)
            return strtoull(line, NULL, 16);
    }
    return 0;
}

/* The path ends with a symbol's name, and the offset is that symbol's address. */
void perf_kernel_map(struct perf_kernel *kernel, const struct raw_map *map, bool same_release)
{
    if (strncmp(map->file.path, KERNEL_PATH, strlen(KERNEL_PATH)) != 0 || kernel->end)
        return;
    kernel->start = map->file.start;
    kernel->end = map->file.end;
    bool same = map->file.build_id.size ? is_running_build(map->file.build_id) : same_release;
    u64 address = same && map->file_offset ? running_address(map->file.path + strlen(KERNEL_PATH)) : 0;
    kernel->moved_by = address - map->file_offset;
    kernel->is_running = address && (map->file.build_id.size || !kernel->moved_by);
}

bool perf_kernel_translate(struct perf_kernel *kernel, struct raw_stack *stack)
{
    if (!stack->kernel_depth || (kernel->is_running && !kernel->moved_by))
        return true;
    /* Modules are placed anew at each boot, so only the kernel's own code can be followed. */
    kernel->chain.count = 0;
    for (u32 i = 0; kernel->is_running && i < stack->kernel_depth; i++)
        if (stack->kernel_chain[i] >= kernel->start && stack->kernel_chain[i] < kernel->end)
            vec_push(&kernel->chain, stack->kernel_chain[i] + kernel->moved_by);
    stack->kernel_chain = kernel->chain.items;
    if (kernel->chain.count == stack->kernel_depth)
        return true;
    stack->kernel_depth = 0;
    stack->in_hidden_kernel = true;
    return false;
}
