#include "collect/perf/event.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/ranges.h"
#include "collect/period.h"

enum {
    MOST_PRECISE = 2
};

struct perf_event_attr perf_dummy_attr(void)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
        .sample_id_all = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
        .exclude_kernel = true,
    };
}

struct perf_event_attr perf_side_band_attr(void)
{
    struct perf_event_attr attr = perf_dummy_attr();
    attr.task = attr.comm = attr.comm_exec = attr.mmap = attr.mmap2 = true;
    return attr;
}

static bool applies_to(const struct event_encoding *encoding, u32 cpu)
{
    vec_each (member, &encoding->cpus)
        if (*member == cpu)
            return true;
    return !encoding->cpus.count;
}

bool perf_encode(const struct event_spec *event, u32 cpu, struct perf_event_attr *attr)
{
    vec_each (encoding, &event->encodings) {
        if (!applies_to(encoding, cpu))
            continue;
        attr->type = encoding->attr.type;
        attr->config = encoding->attr.config;
        attr->config1 = encoding->attr.config1;
        attr->config2 = encoding->attr.config2;
        attr->exclude_user = encoding->attr.exclude_user;
        attr->exclude_kernel = encoding->attr.exclude_kernel;
        attr->sample_period = event->flags & EVENT_COUNT_ONLY ? 0 : event->period;
        return true;
    }
    return false;
}

struct error *perf_open(const struct perf_event_attr *attr, struct perf_target target, int group_fd, int *fd)
{
    unsigned long flags = PERF_FLAG_FD_CLOEXEC | (target.cgroup ? PERF_FLAG_PID_CGROUP : 0);
    *fd = (int)syscall(SYS_perf_event_open, attr, target.task, target.cpu, group_fd, flags);
    if (*fd >= 0)
        return NULL;
    struct error *error = error_errno("the kernel refused a perf event");
    bool shared = target.cgroup || target.task == PERF_EVERY_TASK;
    if (error->code == EACCES || error->code == EPERM)
        return error_advise(error, "it needs root, or kernel.perf_event_paranoid at %d or less", shared ? 0 : 2);
    if (error->code == ENOENT && target.cgroup && attr->type == PERF_TYPE_SOFTWARE)
        return error_advise(error, "the cgroup lacks the perf_event controller, so try -p or --all");
    if (error->code == EMFILE)
        return error_advise(error, "raise `ulimit -Hn`");
    return error;
}

struct error *perf_open_event(const struct event_spec *event, struct perf_event_attr *attr, bool precise,
                              struct perf_target target, int group_fd, struct source *source, int *fd)
{
    bool hardware = attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT;
    for (attr->precise_ip = precise && hardware && attr->sample_period ? MOST_PRECISE : 0;; attr->precise_ip--) {
        AUTO(error_free) struct error *error = perf_open(attr, target, group_fd, fd);
        if (error && attr->precise_ip)
            continue;
        if (!error || !(event->flags & EVENT_AUTOMATIC) || error->code == ESRCH)
            return error_context(TAKE(error), "cannot count %s", event->name);
        source_note(source, NOTE_WARNING, "The event %s is missing: %s.", event->name, error->message);
        return NULL;
    }
}

struct error *perf_shared_target(const struct source_request *request, fd_vec *fds, struct perf_target *target)
{
    *target = (struct perf_target){.task = PERF_EVERY_TASK};
    if (!request->cgroup)
        return NULL;
    *target = (struct perf_target){open(request->cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC), .cgroup = true};
    vec_push(fds, target->task);
    return target->task < 0 ? error_errno("cannot open the cgroup %s", request->cgroup) : NULL;
}

struct error *perf_redirect(int fd, int ring_fd)
{
    return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) < 0 ? error_errno("cannot share a perf buffer") : NULL;
}

struct error *perf_open_into(const struct perf_event_attr *attr, struct perf_target target, int ring_fd, fd_vec *fds)
{
    int fd;
    TRY(perf_open(attr, target, -1, &fd));
    vec_push(fds, fd);
    return perf_redirect(fd, ring_fd);
}

struct error *perf_check_clock(void)
{
    /* "monotonic SECONDS NANOSECONDS" comes first. */
    AUTO(vec_free) u8_vec text = {0};
    char *at = file_read(&text, "/proc/self/timens_offsets") ? strchr((char *)text.items, ' ') : NULL;
    i64 seconds = at ? strtoll(at, &at, 10) : 0, nanoseconds = at ? strtoll(at, NULL, 10) : 0;
    if (seconds || nanoseconds)
        return error_new("spent is in a time namespace, whose clock the kernel's records do not follow");
    return NULL;
}

struct error *perf_cpus(u32_vec *cpus)
{
    AUTO(vec_free) u8_vec text = {0};
    if (!file_read(&text, "/sys/devices/system/cpu/online"))
        return error_errno("cannot read /sys/devices/system/cpu/online");
    *cpus = ranges_parse((const char *)text.items);
    return NULL;
}

/* Above the kernel's cap, events are switched off for the rest of each tick. */
static u32 allowed_frequency(u32 wanted, struct source *source)
{
    i64 cap;
    if (!file_read_number(&cap, "/proc/sys/kernel/perf_event_max_sample_rate") || cap < 2 || wanted <= cap * 3 / 4)
        return wanted;
    u32 allowed = (u32)(cap * 3 / 4);
    source_note(source, NOTE_WARNING, "Sampled at %u Hz, not %u, to stay under kernel.perf_event_max_sample_rate.",
                allowed, wanted);
    return allowed;
}

void perf_choose_clock(const struct source_request *request, struct source *source, struct event_spec *clock)
{
    u32 frequency = allowed_frequency(request->frequency ? request->frequency : DEFAULT_FREQUENCY, source);
    u64 seed = clock_now();
    source->period_ns = period_choose(NS_PER_S / frequency, &seed);
    bool nmi = false;
    if (events_cycle_counter(source->period_ns, clock, &nmi) && nmi) {
        source->clock = "cycles";
        source->run_flags |= RUN_NMI;
        return;
    }
    event_spec_free(clock);
    *clock = (struct event_spec){.name = text_copy("cpu-clock"), .period = source->period_ns};
    vec_push(&clock->encodings, {.attr = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK}});
    source->clock = "cpu-clock";
}

void perf_note_throttling(struct source *source)
{
    if (!source->notes.count)
        source_note(source, NOTE_WARNING,
                    "The kernel throttled sampling, so some samples and events are missing. Lower -F or raise sav=N.");
}

void fd_vec_close(fd_vec *fds)
{
    vec_each (fd, fds)
        if (*fd >= 0)
            close(*fd);
    vec_free(fds);
}
