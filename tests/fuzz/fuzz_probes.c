/* Plans probes for arbitrary machine code. The first bytes choose the CPU and where functions start. */
#include "record/probes/plan.h"

enum {
    FUNCTION_COUNT = 7,
    BASE = 0x1000,
};

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    if (size <= FUNCTION_COUNT)
        return 0;
    struct probe_module module = {.arch = data[0] & 1 ? ARCH_ARM64 : ARCH_X86_64};
    vec_push(&module.segments, {BASE, {data + FUNCTION_COUNT + 1, size - FUNCTION_COUNT - 1}, true});
    for (u64 i = 1, start = BASE; i <= FUNCTION_COUNT; start += data[i++] % 64 + 1)
        vec_push(&module.functions, {.start = start,
                                     .size = data[i] / 4,
                                     .name = data[0] >> i & 1 ? "f" : NULL,
                                     .wanted = true,
                                     .probe = data[i] & 1});

    AUTO(probe_plan_free) struct probe_plan plan;
    probe_plan_make(&plan, &module, 0);
    u64 end = BASE;
    vec_each (patch, &plan.patches) {
        if (patch->address < end)
            abort();
        end = patch->address + patch->size;
    }
    vec_each (fixup, &plan.fixups)
        if (fixup->offset + sizeof(u32) > plan.code.count)
            abort();
    vec_free(&module.segments);
    vec_free(&module.functions);
    return 0;
}
