#include "collect/bpf/programs.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "sampler.skel.h"

#define FIRST_PID_NAMESPACE 0xeffffffcU

enum {
    ALL_RINGS_BYTES = 256 << 20,
    SAMPLED_FREE_WAITS = 16, /* In each 67 ms of one thread. */
    EVERY_FREE_WAITS = 1024,
};

static bool is_privileged(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, &header, sets);
    u64 held = sets[0].effective | (u64)sets[1].effective << 32;
    return held >> CAP_SYS_ADMIN & 1 || (held >> CAP_BPF & held >> CAP_PERFMON & 1);
}

static struct error *find_cgroup(const char *path, u64 *id)
{
    struct statfs filesystem;
    struct stat status;
    if (statfs(path, &filesystem) < 0 || stat(path, &status) < 0)
        return error_errno("cannot find the cgroup %s", path);
    *id = status.st_ino;
    return filesystem.f_type == CGROUP2_SUPER_MAGIC ? NULL : error_new("%s is not a version 2 cgroup", path);
}

static struct error *choose_settings(const struct source_request *request, struct sampler_settings *settings)
{
    struct stat pid_namespace;
    if (stat("/proc/self/ns/pid", &pid_namespace) == 0 && pid_namespace.st_ino != FIRST_PID_NAMESPACE)
        settings->pid_namespace = (u32)pid_namespace.st_ino;
    settings->sample_ring_size = request->stacks ? 8 << 20 : 1 << 20;
    while (settings->sample_ring_size * settings->cpu_count > ALL_RINGS_BYTES &&
           settings->sample_ring_size > 2 * MAX_STACK_BYTES)
        settings->sample_ring_size /= 2;
    settings->switch_ring_size = request->waits ? 8 << 20 : 2 << 20;
    settings->free_waits = request->waits ? EVERY_FREE_WAITS : SAMPLED_FREE_WAITS;
    settings->whole_system = request->whole_system;
    settings->stacks = request->stacks;
    if (request->events.count > MAX_COUNTERS)
        return error_new("at most %d events can be counted at once", MAX_COUNTERS);
    settings->counter_count = (u32)request->events.count;
    for (size_t i = 0; i < request->events.count; i++)
        settings->tracepoint_periods[i + 1] = request->events.items[i].period;
    return request->cgroup ? find_cgroup(request->cgroup, &settings->cgroup) : NULL;
}

static bool is_tracepoint(const struct event_spec *event)
{
    return event->encodings.items[0].attr.type == PERF_TYPE_TRACEPOINT;
}

static void choose_programs(struct sampler_bpf *object, const struct source_request *request)
{
    bool tracepoints = false;
    vec_each (event, &request->events)
        tracepoints |= is_tracepoint(event);
    bpf_program__set_autoload(object->progs.on_tracepoint, tracepoints);
    bpf_program__set_autoload(object->progs.on_waker, request->waits && request->stacks);
    bpf_program__set_autoload(object->progs.on_exec, request->launched);
}

static void size_rings(struct ring_array *rings, struct bpf_map *map, u64 ring_size, size_t spare, u32 cpu_count)
{
    *rings = (struct ring_array){NULL, sizeof(struct ring) + ring_size + spare, cpu_count, ring_size};
    bpf_map__set_value_size(map, (u32)rings->stride);
    bpf_map__set_max_entries(map, cpu_count);
}

static struct error *map_rings(struct ring_array *rings, const struct bpf_map *map)
{
    void *memory = mmap(NULL, rings->stride * rings->count, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);
    if (memory == MAP_FAILED)
        return error_errno("cannot map the BPF rings");
    rings->memory = memory;
    return NULL;
}

static struct error *load(struct programs *programs, const struct source_request *request,
                          struct sampler_settings settings)
{
    struct sampler_bpf *object = programs->object = sampler_bpf__open();
    if (!object)
        return error_errno("cannot open the BPF programs");
    object->rodata->settings = settings;
    choose_programs(object, request);
    size_rings(&programs->samples, object->maps.sample_rings, settings.sample_ring_size, SAMPLE_RING_SPARE,
               settings.cpu_count);
    size_rings(&programs->switches, object->maps.switch_rings, settings.switch_ring_size, SWITCH_RING_SPARE,
               settings.cpu_count);
    size_t counter_slots = (size_t)settings.counter_count * settings.cpu_count;
    bpf_map__set_max_entries(object->maps.counters, (u32)counter_slots + 1);
    while (programs->counters.count < counter_slots)
        vec_push(&programs->counters, -1);
    if (sampler_bpf__load(object) || sampler_bpf__attach(object))
        return error_advise(error_errno("the kernel refused the BPF programs"),
                            "they need Linux 6.1 or later with BTF, and SPENT_DEBUG_BPF=1 shows why");
    programs->doorbell_fd = bpf_map__fd(object->maps.doorbell);
    TRY(map_rings(&programs->samples, object->maps.sample_rings));
    return map_rings(&programs->switches, object->maps.switch_rings);
}

struct error *programs_load(struct programs *programs, const struct source_request *request, bool timer, u32 cpu_count)
{
    if (!is_privileged())
        return error_new("it needs root, or CAP_BPF and CAP_PERFMON");
    struct sampler_settings settings = {.cpu_count = cpu_count, .timer = timer};
    TRY(choose_settings(request, &settings));
    if (!getenv("SPENT_DEBUG_BPF"))
        libbpf_set_print(NULL);
    AUTO(error_free) struct error *error = load(programs, request, settings);
    if (!error || !settings.counter_count)
        return TAKE(error);
    /* Some kernels lack the helper that reads a counter with its times. */
    programs_close(programs);
    *programs = (struct programs){0};
    programs->untimed_counters = true;
    settings.untimed_counters = true;
    return load(programs, request, settings);
}

static struct error *link_program(struct programs *programs, const struct bpf_program *program, int fd, u32 event)
{
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = event);
    int link = bpf_link_create(bpf_program__fd(program), fd, BPF_PERF_EVENT, &options);
    vec_push(&programs->links, link);
    return link < 0 ? error_errno("cannot hook a BPF program to a perf event") : NULL;
}

/* `number` is 0 for the clock. Leaves `*fd` at -1 if this CPU lacks the event. */
static struct error *open_event(struct programs *programs, const struct event_spec *event, u32 number, int group_fd,
                                const struct perf_ring *side_band, struct source *source, int *fd)
{
    struct perf_event_attr attr = perf_dummy_attr();
    if (!perf_encode(event, side_band->cpu, &attr))
        return NULL;
    bool sampled = attr.sample_period, tracepoint = is_tracepoint(event);
    attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attr.pinned = !number;
    attr.disabled = group_fd < 0;
    if (tracepoint)
        attr.sample_period = 0;
    bool precise = !programs->object->rodata->settings.stacks;
    if (precise && attr.type != PERF_TYPE_SOFTWARE && !tracepoint)
        attr.sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN; /* Or a precise event has no kernel frames. */
    struct perf_target target = {.task = PERF_EVERY_TASK, .cpu = side_band->cpu};
    TRY(perf_open_event(event, &attr, precise, target, group_fd, source, fd));
    if (*fd < 0)
        return NULL;
    if (!number && attr.precise_ip)
        source->run_flags |= RUN_PRECISE;
    if (sampled && !tracepoint)
        TRY(link_program(programs, programs->object->progs.on_sample, *fd, number));
    /* A tracepoint's program runs on every CPU, whichever event it was hooked through. */
    if (sampled && tracepoint && programs->clocks.count == 1)
        TRY(link_program(programs, programs->object->progs.on_tracepoint, *fd, number));
    TRY(perf_redirect(*fd, side_band->fd));
    return ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0) < 0 ? error_errno("cannot start %s", event->name) : NULL;
}

struct error *programs_sample_cpu(struct programs *programs, const struct source_request *request,
                                  const struct event_spec *clock, const struct perf_ring *side_band,
                                  struct source *source)
{
    vec_push(&programs->clocks, -1);
    TRY(open_event(programs, clock, 0, -1, side_band, source, vec_last(&programs->clocks)));
    int leader = -1;
    for (u32 i = 0; i < request->events.count; i++) {
        const struct event_spec *event = &request->events.items[i];
        u32 slot = i * (u32)programs->samples.count + side_band->cpu;
        int *fd = &programs->counters.items[slot];
        TRY(open_event(programs, event, i + 1, event->joins_previous ? leader : -1, side_band, source, fd));
        if (*fd >= 0 && bpf_map_update_elem(bpf_map__fd(programs->object->maps.counters), &slot, fd, BPF_ANY) < 0)
            return error_errno("cannot read %s from BPF", event->name);
        if (!event->joins_previous)
            leader = *fd;
    }
    return NULL;
}

void programs_follow(struct programs *programs, u32 pid)
{
    __atomic_fetch_or(&programs->object->bss->followed[pid % MAX_PID / 64], UINT64_C(1) << pid % 64, __ATOMIC_SEQ_CST);
}

bool programs_follows(const struct programs *programs, u32 pid)
{
    return __atomic_load_n(&programs->object->bss->followed[pid % MAX_PID / 64], __ATOMIC_RELAXED) >> pid % 64 & 1;
}

void programs_pause(struct programs *programs, bool paused)
{
    programs->object->bss->paused = paused;
    unsigned long action = paused ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE;
    vec_each (fd, &programs->clocks)
        ioctl(*fd, action, 0);
    vec_each (fd, &programs->counters)
        ioctl(*fd, action, 0);
}

static void unmap_rings(const struct ring_array *rings)
{
    if (rings->memory)
        munmap(rings->memory, rings->stride * rings->count);
}

void programs_close(struct programs *programs)
{
    fd_vec_close(&programs->links);
    fd_vec_close(&programs->clocks);
    fd_vec_close(&programs->counters);
    unmap_rings(&programs->samples);
    unmap_rings(&programs->switches);
    sampler_bpf__destroy(programs->object);
}
