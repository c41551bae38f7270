#include "profile/masked.h"

/* Parts of the names of functions that do nothing but turn interrupts back on. */
static const char *const unmasking_helpers[] = {"unlock_irq", "irq_restore", "irqrestore", "irq_enable"};
/* Where the scheduler's own section ends, in the task that it has switched to. */
static const char *const switch_enders[] = {"finish_task_switch", "finish_lock_switch"};
static const char *const tracers[] = {"bpf_prog_", "bpf_trace_", "__traceiter_", "perf_trace_"};
static const char *const interrupt_entries[] = {"asm_sysvec_", "asm_common_interrupt", "_64_irq"};

enum role {
    ROLE_NOT_ASKED,
    ROLE_USER, /* Or anything else that is not the kernel's. */
    ROLE_KERNEL,
    ROLE_TRACES,
    ROLE_UNLOCKS, /* It may or may not turn interrupts on. */
    ROLE_UNMASKS,
    ROLE_ENDS_SWITCH,
    ROLE_ENTERS_INTERRUPT,
};

struct idle_work {
    u64 ns, idle_ns;
    u32 thread;
};

struct charging {
    struct profile *profile;
    u8_vec roles;                         /* By function. */
    MAP(u32, u32) row_frames;             /* By the function whose section it was. */
    MAP(u32, u32) interrupt_processes;    /* By the idle tasks' process. */
    MAP(u32, struct idle_work) idle_work; /* By idle task. */
};

static bool has_any(const char *name, const char *const *parts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strstr(name, parts[i]))
            return true;
    return false;
}

static enum role role_by_name(const char *name)
{
    if (has_any(name, switch_enders, COUNT_OF(switch_enders)))
        return ROLE_ENDS_SWITCH;
    if (has_any(name, unmasking_helpers, COUNT_OF(unmasking_helpers)))
        return ROLE_UNMASKS;
    if (has_any(name, interrupt_entries, COUNT_OF(interrupt_entries)))
        return ROLE_ENTERS_INTERRUPT;
    if (has_any(name, tracers, COUNT_OF(tracers)))
        return ROLE_TRACES;
    return strstr(name, "unlock") ? ROLE_UNLOCKS : ROLE_KERNEL;
}

static u32 function_of(const struct profile *profile, u32 stack)
{
    return profile->locations.items[profile->frames.items[profile->stacks.items[stack].frame].location].function;
}

static enum role role_of(struct charging *charging, u32 stack)
{
    const struct profile *profile = charging->profile;
    u32 row = function_of(profile, stack);
    if (row >= charging->roles.count)
        vec_resize(&charging->roles, profile->functions.count);
    const struct function *function = &profile->functions.items[row];
    u8 *role = &charging->roles.items[row];
    if (!*role)
        *role = row && profile->modules.items[function->module].kind == MODULE_KERNEL
                    ? role_by_name(profile_text(profile, function->name))
                    : ROLE_USER;
    return *role;
}

/* Lateness alone may be the hypervisor's doing, and code that looks like unmasking may be chance. Two signs agree. */
static bool was_held_off(enum role role, u16 flags)
{
    int signs = !!(flags & SAMPLE_LATE) + !!(flags & SAMPLE_AFTER_UNMASK) + (role == ROLE_UNLOCKS);
    return role == ROLE_UNMASKS || role == ROLE_ENDS_SWITCH || (role != ROLE_USER && signs >= 2);
}

/* `owner` is 0 where there is no function to name, and `name` says what to call it. */
static u32 row_frame(struct charging *charging, u32 owner, const char *name, u32 module)
{
    struct profile *profile = charging->profile;
    u32 *frame = map_at(&charging->row_frames, owner);
    if (!*frame) {
        AUTO(free) char *row = text_format(ROW_INTERRUPTS_OFF "%s", name);
        u32 function = profile_function(
            profile, (struct function){profile_string(profile, row), module, .flags = FUNCTION_BRACKETED});
        /* No instruction has such an address. */
        *frame = profile_frame(profile, module, UINT64_MAX - function);
        profile->frames.items[*frame].location = profile_location(profile, (struct location){.function = function});
    }
    return *frame;
}

static u32 charge(struct charging *charging, u32 stack, bool keeps_callers)
{
    struct profile *profile = charging->profile;
    bool is_switch = false;
    for (enum role role; (role = role_of(charging, stack)) >= ROLE_UNLOCKS && role != ROLE_ENTERS_INTERRUPT;) {
        is_switch |= role == ROLE_ENDS_SWITCH;
        u32 caller = profile->stacks.items[stack].parent;
        if (role_of(charging, caller) == ROLE_USER)
            break;
        stack = caller;
    }
    u32 owner = function_of(profile, stack);
    struct function function = profile->functions.items[owner];
    u32 frame = is_switch ? row_frame(charging, 0, "context_switch", function.module)
                          : row_frame(charging, owner, profile_text(profile, function.name), function.module);
    return profile_stack(profile, keeps_callers ? stack : 0, frame);
}

static u32 flags_of_run(const struct profile *profile, u32 thread)
{
    return profile->runs.items[profile->processes.items[profile->threads.items[thread].process].run].flags;
}

/* A stack that was taken at a tracepoint ends in the code that took it. */
static u32 without_tracing(struct charging *charging, u32 stack)
{
    while (role_of(charging, stack) == ROLE_TRACES && charging->profile->stacks.items[stack].parent)
        stack = charging->profile->stacks.items[stack].parent;
    return stack;
}

static void charge_sample(struct charging *charging, struct sample *sample)
{
    struct profile *profile = charging->profile;
    u32 run_flags = flags_of_run(profile, sample->thread);
    struct stack leaf = profile->stacks.items[sample->stack];
    if (sample->flags & SAMPLE_LINK_FRAME && function_of(profile, leaf.parent) == function_of(profile, sample->stack))
        sample->stack = profile_stack(profile, profile->stacks.items[leaf.parent].parent, leaf.frame);
    if (sample->event)
        sample->stack = without_tracing(charging, sample->stack);
    if (sample->event || run_flags & RUN_NMI)
        return;
    if (was_held_off(role_of(charging, sample->stack), sample->flags)) {
        sample->stack = charge(charging, sample->stack, run_flags & RUN_STACKS);
        return;
    }
    /* The CPU was stolen, and the thread's clock leaves that time out. */
    if (sample->flags & SAMPLE_LATE)
        sample->periods = 1;
    if (!(run_flags & RUN_STACKS))
        sample->stack = profile_stack(profile, 0, profile->stacks.items[sample->stack].frame);
}

/* The part of a stack that is an interrupt's, or 0. */
static u32 interrupt_part(struct charging *charging, u32 stack)
{
    struct profile *profile = charging->profile;
    u32 frames[128], count = 0;
    for (; count < COUNT_OF(frames) && role_of(charging, stack) != ROLE_USER;
         stack = profile->stacks.items[stack].parent) {
        frames[count++] = profile->stacks.items[stack].frame;
        if (role_of(charging, stack) != ROLE_ENTERS_INTERRUPT)
            continue;
        u32 part = 0;
        while (count)
            part = profile_stack(profile, part, frames[--count]);
        return part;
    }
    return 0;
}

/* An interrupt wakes a thread on the stack of whichever task it happened to find. */
static void excuse_interrupted_waker(struct charging *charging, struct wait *wait)
{
    wait->waker_stack = without_tracing(charging, wait->waker_stack);
    u32 part = interrupt_part(charging, wait->waker_stack);
    if (part) {
        wait->waker = 0;
        wait->waker_stack = part;
    }
}

/* A CPU that handles an interrupt is not idle. The sample moves to a thread that stands for such work on that CPU. */
static void take_from_idle(struct charging *charging, struct sample *sample)
{
    struct profile *profile = charging->profile;
    struct thread idle = profile->threads.items[sample->thread];
    struct process process = profile->processes.items[idle.process];
    u32 part = process.flags & PROCESS_IDLE && !sample->event ? interrupt_part(charging, sample->stack) : 0;
    if (!part)
        return;
    struct idle_work *work = map_at(&charging->idle_work, sample->thread);
    if (!work->thread) {
        u32 *row = map_at(&charging->interrupt_processes, idle.process);
        process.name = profile_string(profile, ROW_INTERRUPTS);
        process.flags = PROCESS_KERNEL;
        idle.process = *row ? *row : (*row = (u32)vec_push(&profile->processes, process));
        AUTO(free) char *name = text_format("interrupts/%u", sample->cpu);
        idle.name = profile_string(profile, name);
        work->thread = (u32)vec_push(&profile->threads, idle);
    }
    work->ns += sample->periods * profile->runs.items[process.run].period_ns;
    sample->thread = work->thread;
    sample->stack = part;
}

/* No clock counts that work, so its samples are worth a period each, which the idle task's clock gives up. */
static void shorten_idle_clocks(struct charging *charging)
{
    struct profile *profile = charging->profile;
    for (size_t at = profile->clocks.count; charging->idle_work.count && at-- > 0;) {
        struct clock *clock = &profile->clocks.items[at];
        struct idle_work *work = map_find(&charging->idle_work, clock->thread);
        if (!work || !clock->cpu_ns)
            continue;
        work->idle_ns = max_u64(work->idle_ns, clock->cpu_ns);
        clock->cpu_ns = scale_u64(clock->cpu_ns, excess(work->idle_ns, work->ns), work->idle_ns);
    }
}

void profile_charge_masked_time(struct profile *profile)
{
    struct charging charging = {.profile = profile};
    vec_each (sample, &profile->samples) {
        if (sample->flags) {
            charge_sample(&charging, sample);
            take_from_idle(&charging, sample);
        }
    }
    shorten_idle_clocks(&charging);
    vec_each (wait, &profile->waits)
        if (wait->waker_stack)
            excuse_interrupted_waker(&charging, wait);
    vec_free(&charging.roles);
    map_free(&charging.row_frames);
    map_free(&charging.interrupt_processes);
    map_free(&charging.idle_work);
}
