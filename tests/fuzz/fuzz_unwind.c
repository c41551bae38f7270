/* CFI, expressions, machine code and stacks, all from the input: four parts, each after a 16-bit size. */
#include "base/cursor.h"
#include "unwind/machine.h"

enum {
    TEXT = 0x1000,
    STACK = 0x8000,
};

static const struct code_region *find_region(void *context, u64 address)
{
    const struct code_region *region = context;
    return address >= region->start && address < region->end ? region : NULL;
}

/* A copy of its own, so that a read past its end is caught. */
static struct bytes next_part(struct cursor *input)
{
    size_t wanted = cursor_u16(input);
    struct bytes part = cursor_bytes(input, min_u64(wanted, cursor_left(input)));
    return (struct bytes){part.size ? memcpy(allocate(part.size, 1), part.data, part.size) : NULL, part.size};
}

static void visit(void *context, u64 start, UNUSED u64 end)
{
    cfi_is_entry(context, start);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    struct cursor input = cursor_over((struct bytes){data, size});
    u8 choices = cursor_u8(&input);
    struct registers registers = {.pc = TEXT + cursor_u8(&input), .known = UINT32_MAX};
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        registers.value[number] = STACK + 8 * (number % 7);
    struct bytes frames = next_part(&input), header = next_part(&input);
    struct bytes text = next_part(&input), stack = next_part(&input);

    struct cfi_input file = {choices & 1 ? ARCH_ARM64 : ARCH_X86_64, .eh_frame_hdr = {header, 0}, .text = {text, TEXT},
                             .entry = choices & 4 ? TEXT : 0};
    (choices & 2 ? &file.debug_frame : &file.eh_frame)->bytes = frames;
    struct code_region region = {TEXT, TEXT + 0x1000, 0, cfi_new(&file)};
    struct unwinder *unwinder = unwinder_new();
    AUTO(vec_free) unwound_frames found = {0};
    struct unwind_request request = {file.arch, &registers, {STACK, stack}, find_region, NULL, &region};
    if (unwind(unwinder, &request, &found) >= STACK_END_COUNT || !found.count)
        abort();
    cfi_each_function(region.cfi, visit, region.cfi);
    u64 result;
    expression_evaluate(&(struct machine){arch_facts(file.arch), registers, request.stack}, header, NULL, &result);

    unwinder_free(unwinder);
    cfi_free(region.cfi);
    const struct bytes parts[] = {frames, header, text, stack};
    for (size_t at = 0; at < COUNT_OF(parts); at++)
        free((void *)parts[at].data);
    return 0;
}
