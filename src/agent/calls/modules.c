/*
 * Patches each module as the recorder plans it: at start-up, before any constructor has run, and then whenever the
 * loader has mapped more. Either way no thread is yet running the module's code.
 */
#include <errno.h>
#include <link.h>
#include <sys/mman.h>

#include "agent/calls/probes.h"

enum {
    SEARCH_STEP = 1 << 20,
    LOWEST_ADDRESS = 1 << 16,
};

struct plan {
    struct plan_reply reply;
    const struct plan_range *ranges;
    const struct probe_patch *patches;
    const struct probe_fixup *fixups;
    int fd;
    u64 code_offset;
};

static size_t known_modules; /* The loader adds to the end of its list. */

/* Plain loops, because libc's functions may be the very ones that are half patched. */
static void copy_bytes(void *to, const void *from, size_t size)
{
    for (size_t at = 0; at < size; at++)
        ((volatile u8 *)to)[at] = ((const u8 *)from)[at];
}

static bool same_bytes(const void *left, const void *right, size_t size)
{
    for (size_t at = 0; at < size; at++)
        if (((const u8 *)left)[at] != ((const u8 *)right)[at])
            return false;
    return true;
}

static bool map_code_at(u64 address, u64 size)
{
    long mapped =
        SYSTEM_CALL(mmap, address, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1);
    return (u64)mapped == address;
}

/* Memory within reach of the module, or 0. Above it is the last choice, since that is where the heap grows. */
static u64 map_code_near(const struct plan_reply *reply, u64 bias)
{
    u64 size = reply->code_size, page_mask = ~(u64)(AGENT_ALIGNMENT - 1);
    u64 first = max_u64(excess(bias + reply->highest, reply->reach), LOWEST_ADDRESS);
    u64 last = excess(bias + reply->lowest + reply->reach, size);
    u64 below = min_u64(excess(bias + reply->lowest, size), last) & page_mask;
    for (u64 address = below; address >= first; address = excess(address, SEARCH_STEP))
        if (map_code_at(address, size))
            return address;
    for (u64 address = last & page_mask; address > below && address >= first; address = excess(address, SEARCH_STEP))
        if (map_code_at(address, size))
            return address;
    return 0;
}

static long place_code(const struct plan *plan, struct placement *placement)
{
    struct probe_addresses addresses = {
        .probes = {[PROBE_COUNT] = (u64)probe_count,
                   [PROBE_TIME] = (u64)probe_time,
                   [PROBE_RESTORE] = (u64)probe_restore,
                   [PROBE_LIBRARIES] = (u64)probe_libraries},
        .block = (u64)agent.header,
    };
    i64 cache_offset = (u8 *)&calls_cache - (u8 *)__builtin_thread_pointer();
    u8 *code = (u8 *)map_code_near(&plan->reply, placement->bias);
    if (!code)
        return -ENOMEM;
    long copied = SYSTEM_CALL(pread64, plan->fd, code, plan->reply.code_size, plan->code_offset);
    if (copied != plan->reply.code_size)
        return copied < 0 ? copied : -EIO;
    *(struct probe_addresses *)code = addresses;
    for (const struct probe_fixup *fixup = plan->fixups; fixup < plan->fixups + plan->reply.fixup_count; fixup++)
        fixup_apply(code + fixup->offset, fixup->kind,
                    fixup->kind == FIXUP_X86_64_CACHE ? cache_offset : (i64)(placement->bias - (u64)code));
    __builtin___clear_cache((char *)code, (char *)code + plan->reply.code_size);
    placement->code = (u64)code;
    return SYSTEM_CALL(mprotect, code, plan->reply.code_size, PROT_READ | PROT_EXEC);
}

static void apply_patch(const struct probe_patch *patch, const struct placement *placement)
{
    u8 *entry = (u8 *)(placement->bias + patch->address), jump[PATCH_SIZE_LIMIT];
    if (!same_bytes(entry, patch->before, patch->size)) {
        calls_shared->changed[calls_shared->changed_count % CHANGED_LIMIT] = patch->number;
        SHARED_ADD(calls_shared->changed_count, 1);
        return;
    }
    copy_bytes(jump, patch->after, sizeof jump);
    fixup_apply(jump + patch->fixup_offset, patch->fixup_kind, (i64)(placement->code - placement->bias));
    copy_bytes(entry, jump, patch->size);
    __builtin___clear_cache((char *)entry, (char *)entry + patch->size);
}

static long apply_patches(const struct plan *plan, const struct placement *placement)
{
    const struct probe_patch *patch = plan->patches, *end = patch + plan->reply.patch_count;
    for (const struct plan_range *range = plan->ranges; range < plan->ranges + plan->reply.range_count; range++) {
        u64 start = placement->bias + range->start, size = range->end - range->start;
        long result = SYSTEM_CALL(mprotect, start, size, range->protection | PROT_WRITE);
        if (result < 0)
            return result;
        for (; patch < end && patch->address < range->end; patch++)
            apply_patch(patch, placement);
        SYSTEM_CALL(mprotect, start, size, range->protection);
    }
    return 0;
}

/* Caches know functions by their trampolines, so those are never unmapped. A library that comes back reuses them. */
static void apply_plan(const struct plan *plan, u64 bias)
{
    struct shared_code *shared = &calls_shared->code;
    struct placement *placement = shared->placements, *end = placement + shared->placement_count;
    while (placement < end && (placement->plan != plan->reply.plan || placement->bias != bias))
        placement++;
    if (placement == shared->placements + PLACEMENT_LIMIT) {
        calls_shared->unplaced_modules++;
        return;
    }
    if (placement == end) {
        *placement = (struct placement){.bias = bias,
                                        .text_start = bias + plan->ranges[0].start,
                                        .text_end = bias + plan->ranges[plan->reply.range_count - 1].end,
                                        .plan = plan->reply.plan};
        placement->error = (i32)-place_code(plan, placement);
        SHARED_ADD(shared->placement_count, 1);
    }
    if (!placement->error)
        placement->error = (i32)-apply_patches(plan, placement);
}

static void patch_module(int connection, const struct link_map *module, enum module_role role)
{
    struct plan_request request = {.bias = module->l_addr,
                                   .hook = role == MODULE_IS_AGENT ? (u64)probe_calibration : _r_debug.r_brk,
                                   .role = role};
    size_t length = 0;
    for (const char *name = module->l_name; *name; name++) {
        length = *name == '/' ? 0 : min_u64(length + 1, sizeof request.name - 1);
        request.name[excess(length, 1)] = *name;
        request.name[length] = '\0';
    }

    struct plan plan = {0};
    const struct plan_reply *reply = &plan.reply;
    plan.fd = channel_ask(&calls_channel, connection, (struct iovec){&request, sizeof request},
                          (struct iovec){&plan.reply, sizeof plan.reply});
    timing_allow_callers(reply->callers_start, reply->callers_end);
    if (reply->stop_timing)
        timing_stop();
    if (plan.fd < 0)
        return;
    plan.code_offset = reply->range_count * sizeof *plan.ranges + reply->patch_count * sizeof *plan.patches +
                       reply->fixup_count * sizeof *plan.fixups;
    long file = SYSTEM_CALL(mmap, 0, plan.code_offset, PROT_READ, MAP_PRIVATE | MAP_POPULATE, plan.fd);
    if (file >= 0) {
        plan.ranges = (const struct plan_range *)file;
        plan.patches = (const struct probe_patch *)(plan.ranges + reply->range_count);
        plan.fixups = (const struct probe_fixup *)(plan.patches + reply->patch_count);
        apply_plan(&plan, module->l_addr);
        SYSTEM_CALL(munmap, file, plan.code_offset);
    } else {
        calls_shared->unplaced_modules++;
    }
    SYSTEM_CALL(close, plan.fd);
}

static enum module_role role_of(const struct link_map *module)
{
    if (!module->l_prev)
        return MODULE_IS_PROGRAM;
    if (module->l_ld == _DYNAMIC)
        return MODULE_IS_AGENT;
    return module->l_addr == _r_debug.r_ldbase ? MODULE_IS_LOADER : MODULE_IS_LIBRARY;
}

/* The loader's lock is held, or there is only one thread. */
void on_libraries_changed(void)
{
    if (_r_debug.r_state != RT_CONSISTENT || !*agent.attached)
        return;
    u64 signals = enter_agent();
    int connection = channel_connect(&calls_channel);
    size_t index = 0;
    for (const struct link_map *module = _r_debug.r_map; module; module = module->l_next, index++) {
        enum module_role role = role_of(module);
        if (index >= known_modules && connection >= 0 &&
            (calls_flags || role == MODULE_IS_PROGRAM || role == MODULE_IS_AGENT))
            patch_module(connection, module, role);
    }
    known_modules = index;
    if (connection >= 0)
        SYSTEM_CALL(close, connection);
    leave_agent(signals);
}
