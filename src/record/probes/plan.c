#include "record/probes/planner.h"

enum {
    TRAMPOLINE_ALIGNMENT = 16
};

struct bytes planner_bytes(const struct planner *planner, u64 address)
{
    vec_each (segment, &planner->module->segments) {
        u64 at = address - segment->address;
        if (at < segment->bytes.size)
            return (struct bytes){segment->bytes.data + at, segment->bytes.size - at};
    }
    return (struct bytes){0};
}

static struct probe_function *function_at_or_before(const struct planner *planner, u64 address)
{
    size_t after = vec_partition(&planner->module->functions, function, function->start <= address);
    return after ? &planner->module->functions.items[after - 1] : NULL;
}

struct probe_function *planner_function(const struct planner *planner, u64 address)
{
    struct probe_function *function = function_at_or_before(planner, address);
    return function && address - function->start < function->size ? function : NULL;
}

void planner_watch(struct planner *planner, u64 address)
{
    u64 at = address - planner->text_start;
    if (at < planner->text_size)
        planner->watched[at / 8] |= 1 << at % 8;
}

/* The function whose patch a branch rules out, or NULL. */
static struct probe_function *branch_victim(const struct planner *planner, u64 from, u64 to, enum branch_kind kind,
                                            enum skip_reason *reason)
{
    struct probe_function *function = planner_is_watched(planner, to) ? function_at_or_before(planner, to) : NULL;
    if (!function || !function->wanted || function->skipped)
        return NULL;
    if (to != function->start)
        *reason = SKIP_BRANCH_INTO_PATCH;
    else if (kind != BRANCH_CALL && from - function->start < function->size)
        *reason = SKIP_LOOPS_TO_ENTRY;
    else if (kind == BRANCH_CONDITIONAL && !function->name)
        *reason = SKIP_NOT_CALLED_NORMALLY; /* The cold part of a function that has no frame. */
    else
        return NULL;
    return function;
}

bool planner_minds_branch(const struct planner *planner, u64 from, u64 to, enum branch_kind kind)
{
    enum skip_reason reason;
    return branch_victim(planner, from, to, kind, &reason);
}

void planner_see_branch(struct planner *planner, u64 from, u64 to, enum branch_kind kind)
{
    enum skip_reason reason;
    struct probe_function *function = branch_victim(planner, from, to, kind, &reason);
    if (function && reason == SKIP_NOT_CALLED_NORMALLY)
        function->wanted = false;
    else if (function)
        function->skipped = reason;
}

void planner_align(struct planner *planner, u32 remainder, u8 padding)
{
    while (planner_offset(planner) % TRAMPOLINE_ALIGNMENT != remainder)
        planner_emit(planner, &padding, 1);
}

void planner_step(struct planner *planner, enum step_kind kind, u64 original)
{
    vec_push(&planner->plan->steps, {original, planner_offset(planner), kind});
}

static void must_reach(struct probe_plan *plan, u64 address)
{
    plan->lowest = min_u64(plan->lowest, address);
    plan->highest = max_u64(plan->highest, address);
}

void planner_fixup(struct planner *planner, u32 offset, enum fixup_kind kind, u64 target)
{
    vec_push(&planner->plan->fixups, {offset, kind});
    if (kind != FIXUP_ARM64_PAGE) /* ADRP reaches 32 times as far as B. */
        must_reach(planner->plan, target);
}

/* The text is the first executable segment, and any others that follow within the trampolines' reach. */
static void find_text(struct planner *planner)
{
    vec_each (segment, &planner->module->segments) {
        if (!segment->executable)
            continue;
        if (!planner->text_size)
            planner->text_start = segment->address;
        u64 offset = segment->address - planner->text_start;
        if (offset < planner->plan->reach)
            planner->text_size = max_u64(planner->text_size, offset + segment->bytes.size);
    }
    planner->watched = allocate(planner->text_size / 8 + 1, 1);
}

static void plan_function(struct planner *planner, const struct probe_machine *machine, struct probe_function *function)
{
    struct bytes code = planner_bytes(planner, function->start);
    if (!code.size || function->start - planner->text_start >= planner->text_size) {
        function->skipped = SKIP_CANNOT_MOVE;
        return;
    }
    if (function != vec_last(&planner->module->functions))
        code.size = min_u64(code.size, function[1].start - function->start);

    if (function->probe == PROBE_TIME &&
        machine->reads_return_address((struct bytes){code.data, min_u64(code.size, function->size)}))
        function->probe = PROBE_RESTORE;

    struct probe_plan *plan = planner->plan, before = *plan;
    struct probe_patch patch = {.number = planner->first_number + (u32)(function - planner->module->functions.items)};
    function->skipped = machine->build(planner, function, code, &patch);
    if (function->skipped) {
        plan->code.count = before.code.count;
        plan->fixups.count = before.fixups.count;
        plan->steps.count = before.steps.count;
        return;
    }
    memcpy(patch.before, code.data + (patch.address - function->start), patch.size);
    vec_push(&plan->patches, patch);
    must_reach(plan, patch.address);
    planner_watch(planner, function->start);
}

/* Their trampolines stay behind, unreached. */
static void drop_ruled_out_patches(struct planner *planner)
{
    struct probe_plan *plan = planner->plan;
    size_t kept = 0;
    vec_each (patch, &plan->patches) {
        const struct probe_function *function =
            &planner->module->functions.items[patch->number - planner->first_number];
        if (function->wanted && !function->skipped)
            plan->patches.items[kept++] = *patch;
    }
    plan->patches.count = kept;
}

void probe_plan_make(struct probe_plan *plan, struct probe_module *module, u32 first_number)
{
    const struct probe_machine *machine = module->arch == ARCH_ARM64 ? &probe_machine_arm64 : &probe_machine_x86_64;
    *plan = (struct probe_plan){.lowest = UINT64_MAX, .reach = machine->reach};
    struct planner planner = {.plan = plan, .module = module, .first_number = first_number};
    find_text(&planner);

    vec_resize(&plan->code, sizeof(struct probe_addresses));
    if (machine->begin)
        machine->begin(&planner);
    vec_each (function, &module->functions)
        if (function->wanted && !function->skipped)
            plan_function(&planner, machine, function);

    vec_each (segment, &module->segments)
        if (plan->patches.count)
            machine->find_branches(&planner, segment);
    drop_ruled_out_patches(&planner);
    free(planner.watched);
}

void probe_plan_free(struct probe_plan *plan)
{
    vec_free(&plan->code);
    vec_free(&plan->fixups);
    vec_free(&plan->patches);
    vec_free(&plan->steps);
}

const struct probe_step *probe_plan_step(const struct probe_plan *plan, u64 offset)
{
    size_t after = vec_partition(&plan->steps, step, step->offset <= offset);
    return after && offset < plan->code.count ? &plan->steps.items[after - 1] : NULL;
}
