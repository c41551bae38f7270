#include "record/state.h"

/* The process and the moment that a stack comes from. */
struct scene {
    struct recorder *recorder;
    struct live_process *process;
    u64 time;
    u32 diverted_from; /* A frame that stands for an instrument's code, or 0. */
};

static const struct code_region *find_region(void *context, u64 address)
{
    const struct scene *scene = context;
    struct mapping *mapping = space_find(scene->process->space, scene->time, address);
    if (mapping && mapping->binary && !mapping->module) {
        /* Most mapped files are never sampled, so they are not parsed until now. */
        mapping->module = naming_module(scene->recorder->recording->naming, mapping->binary);
        mapping->region.cfi = binary_cfi(mapping->binary);
    }
    return mapping ? &mapping->region : NULL;
}

static u64 repair_return(void *context, u64 address, u64 slot)
{
    const struct scene *scene = context;
    vec_each (instrument, &scene->recorder->instruments)
        if (instrument->kind->repair_return)
            address =
                instrument->kind->repair_return(instrument->self, scene->process->row, scene->time, address, slot);
    return address;
}

static u32 frame_in(const struct scene *scene, const struct code_region *region, u64 address)
{
    struct recorder *recorder = scene->recorder;
    const struct mapping *mapping = (const struct mapping *)region;
    if (!region || !region->cfi) {
        vec_each (instrument, &recorder->instruments) {
            const struct instrument *kind = instrument->kind;
            u32 frame = kind->place ? kind->place(instrument->self, scene->process->row, scene->time, address) : 0;
            if (frame)
                return frame;
        }
    }
    if (!mapping || !mapping->binary)
        return recorder_bracketed(recorder, &recorder->unknown_frame, ROW_UNKNOWN);
    const u32 *folded = map_find(&recorder->folded, mapping->binary);
    return folded ? *folded : profile_frame(recorder->profile, mapping->module, address - region->bias);
}

/* A run of one bracketed frame says no more than the first does. */
static u32 push(struct profile *profile, u32 stack, u32 frame)
{
    bool repeats = profile->stacks.items[stack].frame == frame &&
                   profile->modules.items[profile->frames.items[frame].module].kind == MODULE_NONE;
    return repeats ? stack : profile_stack(profile, stack, frame);
}

static void follow_chain(const struct scene *scene, const u64 *chain, u32 depth)
{
    unwound_frames *frames = &scene->recorder->frames;
    frames->count = 0;
    for (u32 i = 0; i < depth; i++) {
        u64 address = chain[i] - (i > 0);
        const struct code_region *region = find_region((void *)scene, address);
        if (i && !region)
            break;
        vec_push(frames, {address, region});
    }
}

/* The unwinder knows one without looking at any stack. */
static bool is_root(const struct scene *scene, u64 address)
{
    enum arch arch = run_row(scene->recorder)->arch;
    struct registers registers = {address, .known = 1U << arch_facts(arch)->sp};
    struct unwind_request request = {arch, &registers, .find_region = find_region, .context = (void *)scene};
    AUTO(vec_free) unwound_frames frames = {0};
    return unwind(scene->recorder->recording->unwinder, &request, &frames) == STACK_COMPLETE;
}

static u32 divert(const struct scene *scene, struct registers *registers)
{
    u32 frame = 0;
    vec_each (instrument, &scene->recorder->instruments)
        if (instrument->kind->divert && !frame)
            frame = instrument->kind->divert(instrument->self, scene->process->row, scene->time, registers);
    return frame;
}

/* Fills the recorder's frames. Returns whether they are known to reach a root, or need not. */
static bool find_frames(struct scene *scene, const struct raw_stack *stack, enum stack_end *end)
{
    struct recorder *recorder = scene->recorder;
    const struct run *run = run_row(recorder);
    recorder->frames.count = 0;
    if (!stack->registers || stack->user_depth > 1) {
        follow_chain(scene, stack->user_chain, stack->user_depth);
        return !recorder->frames.count || !(run->flags & RUN_STACKS) ||
               is_root(scene, vec_last(&recorder->frames)->address);
    }
    struct registers registers = *stack->registers;
    const struct code_region *region = find_region((void *)scene, registers.pc);
    if (scene->process->before_exec || (scene->process->loading && !region && stack->kernel_depth))
        return true;
    scene->process->loading = false;
    if (!region)
        programs_rescan(recorder, scene->process, scene->time);
    if (!region || !region->cfi)
        scene->diverted_from = divert(scene, &registers);
    if (!(run->flags & RUN_STACKS) && !stack->copy.bytes.size) {
        follow_chain(scene, &registers.pc, 1);
        return true;
    }
    struct unwind_request request = {run->arch, &registers, stack->copy, find_region, repair_return, (void *)scene};
    *end = unwind(recorder->recording->unwinder, &request, &recorder->frames);
    return *end == STACK_COMPLETE;
}

/* How many frames from the root are those of the thread's last stack. Code outside files can change under an address.
 */
static size_t shared_depth(const struct live_thread *thread, const unwound_frames *frames)
{
    size_t depth = 0, limit = min_u64(thread->last_stack.count, frames->count);
    for (const struct unwound_frame *frame = vec_last(frames); depth < limit; depth++, frame--)
        if (thread->last_stack.items[depth].address != frame->address || !frame->region || !frame->region->cfi)
            break;
    return depth;
}

static u32 intern_frames(const struct scene *scene, struct live_thread *thread, bool complete)
{
    struct recorder *recorder = scene->recorder;
    const unwound_frames *frames = &recorder->frames;
    if (!frames->count)
        return 0;
    size_t depth = 0;
    u32 stack = 0;
    if (!complete) {
        stack = push(recorder->profile, 0, recorder_bracketed(recorder, &recorder->truncated_frame, ROW_TRUNCATED));
        thread = NULL;
    } else if (thread) {
        depth = thread->last_stack_version == scene->process->map_version ? shared_depth(thread, frames) : 0;
        stack = depth ? thread->last_stack.items[depth - 1].stack : 0;
        thread->last_stack.count = depth;
        thread->last_stack_version = scene->process->map_version;
    }
    for (; depth < frames->count; depth++) {
        const struct unwound_frame *frame = &frames->items[frames->count - 1 - depth];
        stack = push(recorder->profile, stack, frame_in(scene, frame->region, frame->address));
        if (thread)
            vec_push(&thread->last_stack, {frame->address, stack});
    }
    return stack;
}

u64 stacks_kernel_link(const struct raw_stack *stack)
{
    /* The upper bits may hold a signature, and the whole may be scratch data. Code lies within a branch's reach. */
    const u64 address_bits = (UINT64_C(1) << 39) - 1, reach = UINT64_C(1) << 31;
    if (!stack->kernel_link || stack->kernel_depth < 2)
        return 0;
    u64 pc = stack->kernel_chain[0], link = (pc & ~address_bits) | (stack->kernel_link & address_bits);
    return link % 4 == 0 && link - pc + reach < 2 * reach && link != stack->kernel_chain[1] ? link : 0;
}

u32 stacks_intern(struct recorder *recorder, struct live_process *process, struct live_thread *thread, u64 time,
                  const struct raw_stack *raw, enum stack_end *end)
{
    struct scene scene = {recorder, process, .time = time};
    u32 stack = process ? intern_frames(&scene, thread, find_frames(&scene, raw, end)) : 0;
    if (scene.diverted_from)
        stack = push(recorder->profile, stack, scene.diverted_from);
    struct naming *naming = recorder->recording->naming;
    for (u32 i = raw->kernel_depth; i-- > 0;) {
        if (!i && stacks_kernel_link(raw))
            stack = push(recorder->profile, stack, naming_kernel_frame(naming, stacks_kernel_link(raw) - 1));
        stack = push(recorder->profile, stack, naming_kernel_frame(naming, raw->kernel_chain[i] - (i > 0)));
    }
    if (raw->in_hidden_kernel || !stack)
        stack = push(recorder->profile, stack, recorder_bracketed(recorder, &recorder->kernel_frame, ROW_KERNEL));
    return stack;
}

u32 recorder_stack(struct recorder *recorder, u32 process, u64 time, const struct raw_stack *stack)
{
    enum stack_end end;
    return stacks_intern(recorder, tasks_process(recorder, process), NULL, time, stack, &end);
}

u32 recorder_frame(struct recorder *recorder, u32 process, u64 time, u64 address)
{
    struct scene scene = {recorder, tasks_process(recorder, process), .time = time};
    if (!scene.process)
        return recorder_bracketed(recorder, &recorder->unknown_frame, ROW_UNKNOWN);
    return frame_in(&scene, find_region(&scene, address), address);
}

struct binary *recorder_binary(struct recorder *recorder, u32 process, u64 time, u64 address, u64 *elf_address)
{
    const struct live_process *live = tasks_process(recorder, process);
    const struct mapping *mapping = live ? space_find_data(live->space, time, address) : NULL;
    if (!mapping)
        return NULL;
    *elf_address = address - mapping->region.bias;
    return mapping->binary;
}

void recorder_fold(struct recorder *recorder, struct binary *binary, const char *row)
{
    *map_at(&recorder->folded, binary) = profile_bracketed_frame(recorder->profile, row);
}
