#include <errno.h>
#include <sys/ioctl.h>

#include "collect/perf/state.h"
#include "collect/procfs.h"

enum {
    LARGEST_RING_BYTES = 16 << 20,
    SMALLEST_RING_BYTES = 16 << 10,
    ARM64_LINK_REGISTER = 30,
};

static void set_scope(const struct perf_source *source, struct perf_event_attr *attr, bool leads)
{
    attr->inherit = !source->shared;
    attr->disabled = attr->enable_on_exec = leads && !source->shared && source->request->launched;
}

static struct error *open_event(struct perf_source *source, const struct event_spec *event, u32 number,
                                struct perf_target target, const struct perf_ring *ring, int *leader)
{
    struct perf_event_attr attr = source->layout;
    if (!perf_encode(event, target.cpu, &attr))
        return NULL;
    attr.exclude_kernel |= source->layout.exclude_kernel;
    /* Without this, a switch between sibling threads swaps their counts. */
    attr.inherit_stat = number && !source->shared;
    set_scope(source, &attr, !event->joins_previous);
    if (source->request->paused && !event->joins_previous) {
        attr.disabled = true;
        attr.enable_on_exec = false;
    }
    int fd;
    int group_fd = event->joins_previous ? *leader : -1;
    TRY(perf_open_event(event, &attr, !source->request->stacks, target, group_fd, &source->base, &fd));
    if (fd < 0)
        return NULL;
    vec_push(&source->fds, fd);
    vec_push(&source->events, {fd, number});
    if (!event->joins_previous)
        *leader = fd;
    if (!number && attr.precise_ip)
        source->base.run_flags |= RUN_PRECISE;
    u64 id;
    if (ioctl(fd, PERF_EVENT_IOC_ID, &id) < 0)
        return error_errno("cannot identify a perf event");
    *map_at(&source->numbers, id) = number;
    return perf_redirect(fd, ring->fd);
}

/*
 * At a switch between a task and a clone of its events, the kernel pairs the two lists by position to swap counts. A
 * child lists its events in another order than they were opened in, so the counts of unlike events would be swapped.
 * One event that is not inherited stops children from passing as clones of this task.
 */
static struct error *keep_originals_apart(struct perf_source *source, struct perf_target target)
{
    struct perf_event_attr attr = perf_dummy_attr();
    int fd;
    target.cpu = source->cpu_numbers.items[0];
    TRY(perf_open(&attr, target, -1, &fd));
    vec_push(&source->fds, fd);
    return NULL;
}

struct error *perf_source_watch(struct perf_source *source, struct perf_target target)
{
    if (source->totals.event_count)
        TRY(keep_originals_apart(source, target));
    for (size_t i = 0; i < source->cpu_numbers.count; i++) {
        struct perf_cpu *cpu = &source->cpus[i];
        target.cpu = source->cpu_numbers.items[i];
        for (size_t kind = SWITCHES; kind <= SIDE_BAND; kind++) {
            struct perf_event_attr attr = cpu->rings[kind].layout;
            set_scope(source, &attr, true);
            TRY(perf_open_into(&attr, target, cpu->rings[kind].fd, &source->fds));
        }
        int leader = -1;
        TRY(open_event(source, &source->clock, 0, target, &cpu->rings[SAMPLES], &leader));
        for (u32 event = 0; event < source->totals.event_count; event++)
            TRY(open_event(source, &source->request->events.items[event], event + 1, target, &cpu->rings[SAMPLES],
                           &leader));
    }
    return NULL;
}

struct error *perf_source_attach_thread(struct perf_source *source, u32 tid)
{
    bool *attached = map_at(&source->attached, tid);
    if (*attached)
        return NULL;
    *attached = true;
    AUTO(error_free) struct error *error = perf_source_watch(source, (struct perf_target){.task = (int)tid});
    return error && error->code != ESRCH ? error_context(TAKE(error), "cannot attach to %u", tid) : NULL;
}

struct error *perf_source_attach(struct perf_source *source)
{
    AUTO(vec_free) u32_vec tids = {0};
    AUTO(vec_free) u32_vec pids = {0};
    source_existing_processes(source->request, &pids);
    vec_each (pid, &pids) {
        procfs_threads(*pid, &tids);
        vec_each (tid, &tids)
            TRY(perf_source_attach_thread(source, *tid));
    }
    return NULL;
}

void perf_source_close_rings(struct perf_source *source)
{
    for (size_t i = 0; source->cpus && i < source->cpu_numbers.count; i++)
        for (size_t kind = 0; kind < RING_COUNT; kind++)
            perf_ring_close(&source->cpus[i].rings[kind]);
    source->streams.count = 0;
}

struct error *perf_source_choose_layout(struct perf_source *source)
{
    struct perf_event_attr *layout = &source->layout;
    *layout = perf_dummy_attr();
    layout->sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN;
    layout->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    layout->exclude_callchain_user = true;
    layout->exclude_kernel = false;
    AUTO(close) int fd = -1;
    struct perf_target self = {.cpu = source->cpu_numbers.items[0]};
    AUTO(error_free) struct error *refusal = perf_open(layout, self, -1, &fd);
    if (refusal) {
        layout->sample_type &= ~(u64)PERF_SAMPLE_CALLCHAIN;
        layout->exclude_kernel = true;
        source->base.run_flags |= RUN_KERNEL_HIDDEN;
        TRY(perf_open(layout, self, -1, &fd));
    } else if (ARCH_NATIVE == ARCH_ARM64) {
        layout->sample_type |= PERF_SAMPLE_REGS_INTR;
        layout->sample_regs_intr = 1U << ARM64_LINK_REGISTER;
    }
    if (source->request->stacks) {
        layout->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        layout->sample_regs_user = arch_facts(ARCH_NATIVE)->perf_register_mask;
    } else if (!refusal) {
        layout->sample_max_stack = HELD_OFF_KERNEL_DEPTH;
    }
    return NULL;
}

static struct error *open_rings_of_size(struct perf_source *source, size_t size)
{
    /* A ring must hold a few samples, each of which takes the whole size that was asked for. */
    if (source->request->stacks)
        source->layout.sample_stack_user = (u32)min_u64(STACK_COPY_BYTES, size / 4);
    size_t small = max_u64(size / 32, SMALLEST_RING_BYTES);
    size_t sizes[] = {source->request->stacks ? size : small, source->request->stacks ? 2 * small : size / 2, small};
    struct perf_event_attr layouts[] = {source->layout, perf_dummy_attr(), perf_side_band_attr()};
    layouts[SWITCHES].context_switch = true;
    for (size_t i = 0; i < source->cpu_numbers.count; i++) {
        for (size_t kind = 0; kind < RING_COUNT; kind++) {
            struct perf_ring *ring = &source->cpus[i].rings[kind];
            *ring = (struct perf_ring){.cpu = source->cpu_numbers.items[i],
                                       .layout = layouts[kind],
                                       .handle = kind == SAMPLES ? perf_source_take_sample : perf_source_take_side_band,
                                       .context = source};
            TRY(perf_ring_open(ring, sizes[kind], kind == SIDE_BAND ? 1 : (u32)sizes[kind] / 4, source->base.fd));
            vec_push(&source->streams, &ring->stream);
        }
    }
    return NULL;
}

struct error *perf_source_open_rings(struct perf_source *source)
{
    size_t size = LARGEST_RING_BYTES;
    while (size / 2 / STACK_COPY_BYTES * source->base.period_ns > NS_PER_S / 8 && size > 4 << 20)
        size /= 2;
    for (;; size /= 2) {
        struct error *error = open_rings_of_size(source, size);
        if (!error || (error->code != EPERM && error->code != ENOMEM) || size == SMALLEST_RING_BYTES)
            return error;
        error_free(error);
        perf_source_close_rings(source);
    }
}
