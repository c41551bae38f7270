#include "query/kinds.h"

#include "query/stacks.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const char *const *const runtime_modules = WORDS("libgomp", "libomp", "libiomp", "libtbb");
static const char *const *const runtime_names =
    WORDS("gomp_", "GOMP_", "__kmp", "tbb::detail::", "rayon_core::", "crossbeam_", "runtime.schedule",
          "runtime.findRunnable");
static const char *const *const system_modules =
    WORDS("libc.so", "libc-", "libpthread", "librt.", "libm.so", "libdl", "ld-", "ld.so", "libstdc++", "libc++",
          "libgcc_s", "libstd-", "[vdso]", "linux-vdso", "libspent");
/* For what is linked statically or inlined. */
static const char *const *const system_names = WORDS(
    "std::", "<std::", "core::", "<core::", "alloc::", "<alloc::", "__gnu_cxx::", "__gthread_", "__libcpp_", "runtime.",
    "runtime/", "sync.", "syscall.", "internal/", "time.Sleep", "os.", "pthread_", "__pthread_", "___pthread_", "__GI_",
    "__lll_", "lll_", "__futex_", "__libc_", "__new_sem_", "__syscall_cancel", "_IO_", "parking_lot");
static const char *const *const system_folders =
    WORDS("/include/c++/", "/include/x86_64-", "/include/aarch64-", "/rustc/", "/sysdeps/", "/nptl/");
static const char *const *const spin_words = WORDS(
    "spin_lock", "spinlock::lock", "SpinLock::lock", "SpinLock::Lock", "osq_lock", "optimistic_spin", "spin_on_owner",
    "pthread_mutex_lock", "pthread_mutex_timedlock", "pthread_rwlock_rdlock", "pthread_rwlock_wrlock",
    "pthread_barrier_wait", "pthread_cond_wait", "pthread_cond_timedwait", "pthread_cond_clockwait", "lll_lock_wait",
    "sem_wait", "sched_yield", "lock_contended", "runtime.procyield", "runtime.osyield", "gomp_barrier_wait",
    "gomp_team_barrier_wait", "GOMP_barrier", "__kmp_wait", "__kmp_fork_barrier", "__kmpc_barrier");

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (*text == **prefixes && strncmp(text, *prefixes, strlen(*prefixes)) == 0)
            return true;
    return false;
}

/* memmem() builds a table on each call, which is too dear for short names. */
static bool holds(struct bytes text, const char *word)
{
    size_t size = strlen(word), starts = excess(text.size + 1, size);
    for (const u8 *at = text.data; starts && (at = memchr(at, *word, starts - (size_t)(at - text.data))); at++)
        if (memcmp(at, word, size) == 0)
            return true;
    return false;
}

static bool holds_any(struct bytes text, const char *const *words)
{
    for (; *words; words++)
        if (holds(text, *words))
            return true;
    return false;
}

static u8 kind_of_module(const struct profile *profile, const struct module *module)
{
    const char *name = profile_text(profile, module->name);
    if (module->kind == MODULE_KERNEL || strcmp(name, ROW_KERNEL) == 0)
        return KIND_KERNEL | KIND_SYSTEM;
    if (starts_with_any(name, runtime_modules))
        return KIND_OVERHEAD | KIND_SYSTEM;
    return module->kind == MODULE_NONE || starts_with_any(name, system_modules) ? KIND_SYSTEM : 0;
}

/* A template's arguments say nothing of what it does, and may be kilobytes long. */
static struct bytes before_arguments(struct bytes name)
{
    const u8 *bracket = name.size ? memchr(name.data + 1, '<', name.size - 1) : NULL;
    return (struct bytes){name.data, bracket ? (size_t)(bracket - name.data) : name.size};
}

static u8 kind_of_function(const struct profile *profile, const struct function *function)
{
    struct bytes name = qualified_name(profile_text(profile, function->name));
    u8 kind = 0;
    if (starts_with_any((const char *)name.data, runtime_names))
        kind |= KIND_OVERHEAD | KIND_SYSTEM;
    if (function->flags & FUNCTION_BRACKETED || starts_with_any((const char *)name.data, system_names) ||
        holds_any(strings_bytes(&profile->strings, function->file), system_folders))
        kind |= KIND_SYSTEM;
    return holds_any(before_arguments(name), spin_words) ? kind | KIND_SPIN : kind;
}

u8 *function_kinds_new(const struct profile *profile)
{
    AUTO(free) u8 *modules = NEW_ARRAY(u8, profile->modules.count);
    for (size_t module = 0; module < profile->modules.count; module++)
        modules[module] = kind_of_module(profile, &profile->modules.items[module]);
    u8 *kinds = NEW_ARRAY(u8, profile->functions.count);
    vec_each (function, &profile->functions)
        kinds[function - profile->functions.items] = modules[function->module] | kind_of_function(profile, function);
    return kinds;
}

/* What a library does for a caller that waits is waiting too. The user's own code starts afresh. */
static u8 effort_within(u8 caller, u8 kind)
{
    if (kind & KIND_SPIN)
        return EFFORT_SPIN;
    if (!(kind & KIND_SYSTEM))
        return EFFORT_EFFECTIVE;
    return kind & KIND_OVERHEAD && caller != EFFORT_SPIN ? EFFORT_OVERHEAD : caller;
}

u8 *stack_efforts_new(const struct profile *profile, const u8 *function_kinds)
{
    AUTO(vec_free) u32_vec functions = {0};
    AUTO(free) u8(*by_frame)[EFFORT_COUNT] = allocate(profile->frames.count, sizeof *by_frame);
    for (u32 frame = 0; frame < profile->frames.count; frame++) {
        functions.count = 0;
        frame_append_functions(profile, frame, false, &functions);
        for (u8 caller = 0; caller < EFFORT_COUNT; caller++) {
            by_frame[frame][caller] = caller;
            vec_each (function, &functions)
                by_frame[frame][caller] = effort_within(by_frame[frame][caller], function_kinds[*function]);
        }
    }
    u8 *efforts = NEW_ARRAY(u8, profile->stacks.count);
    for (size_t stack = 1; stack < profile->stacks.count; stack++)
        efforts[stack] = by_frame[profile->stacks.items[stack].frame][efforts[profile->stacks.items[stack].parent]];
    return efforts;
}

static u32 innermost_without(const struct analysis *analysis, u32 stack, bool no_inline, u8 kinds)
{
    const struct profile *profile = analysis->profile;
    for (; stack; stack = profile->stacks.items[stack].parent)
        frame_each_location (location, profile, profile->stacks.items[stack].frame, no_inline)
            if (!(analysis->function_kinds[profile->locations.items[location].function] & kinds))
                return location;
    return 0;
}

u32 stack_user_location(const struct analysis *analysis, u32 stack, bool no_inline)
{
    u32 location = innermost_without(analysis, stack, no_inline, KIND_SYSTEM);
    location = location ? location : innermost_without(analysis, stack, no_inline, KIND_KERNEL);
    return location ? location : innermost_without(analysis, stack, no_inline, 0);
}

u32 stack_user_function(const struct analysis *analysis, u32 stack, bool no_inline)
{
    return analysis->profile->locations.items[stack_user_location(analysis, stack, no_inline)].function;
}

static enum wait_reason futex_reason_in(struct bytes name)
{
    if (holds_any(name, WORDS("join", "Join")))
        return WAIT_CHILD;
    if (holds_any(name,
                  WORDS("mutex", "Mutex", "rwlock", "RwLock", "lll_lock", "runtime.lock", "critical", "set_lock")))
        return WAIT_LOCK;
    if (holds_any(name, WORDS("cond", "Cond", "sem_", "semaphore", "barrier", "latch", "future", "atomic_wait",
                              "::park", "runtime.note", "__kmp_suspend")))
        return WAIT_CONDITION;
    return WAIT_FUTEX;
}

enum wait_reason wait_refined_reason(const struct analysis *analysis, const struct wait *wait)
{
    const struct profile *profile = analysis->profile;
    if (wait->reason != WAIT_FUTEX)
        return wait->reason;
    /* A wait in a threading runtime is for work. So is one in a nameless part of libc, whose locks have public names.
     */
    enum wait_reason otherwise = WAIT_FUTEX;
    for (u32 stack = wait->stack; stack; stack = profile->stacks.items[stack].parent) {
        frame_each_location (location, profile, profile->stacks.items[stack].frame, false) {
            u32 function = profile->locations.items[location].function;
            u8 kind = analysis->function_kinds[function];
            if (!(kind & KIND_SYSTEM))
                return otherwise;
            if (kind & KIND_KERNEL)
                continue;
            enum wait_reason reason =
                futex_reason_in(before_arguments(qualified_name(function_name(profile, function))));
            if (reason != WAIT_FUTEX)
                return reason;
            if (kind & KIND_OVERHEAD || profile->functions.items[function].flags & FUNCTION_NAMELESS)
                otherwise = WAIT_CONDITION;
        }
    }
    return otherwise;
}

const char *wait_reason_name(enum wait_reason reason)
{
    static const char *const names[] = {
        [WAIT_OTHER] = "other",
        [WAIT_LOCK] = "lock",
        [WAIT_CONDITION] = "condition",
        [WAIT_FUTEX] = "futex",
        [WAIT_SLEEP] = "sleep",
        [WAIT_DISK] = "disk",
        [WAIT_PIPE] = "pipe",
        [WAIT_SOCKET] = "socket",
        [WAIT_POLL] = "poll",
        [WAIT_CHILD] = "child",
        [WAIT_PAGE_FAULT] = "page fault",
        [WAIT_TERMINAL] = "terminal",
    };
    return names[reason < COUNT_OF(names) ? reason : WAIT_OTHER];
}
