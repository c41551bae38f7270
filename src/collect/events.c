#include "collect/events.h"

#include <errno.h>
#include <sys/klog.h>
#include <sys/syscall.h>

#include "arch/arch.h"
#include "base/clock.h"
#include "base/file.h"
#include "collect/event_names.h"
#include "profile/profile.h"

enum {
    CALIBRATION_NS = 200000,
    KERNEL_LOG_READ_ALL = 3,
    KERNEL_LOG_SIZE = 10,
};

void event_spec_free(struct event_spec *event)
{
    vec_each (encoding, &event->encodings)
        vec_free(&encoding->cpus);
    vec_free(&event->encodings);
    free(event->name);
    *event = (struct event_spec){0};
}

/* Removes ":sav=N" from the name, wherever it stands among the modifiers. */
static struct error *take_period(char *name, u64 *period)
{
    char *option = strcasestr(name, ":sav=");
    if (!option)
        return NULL;
    const char *digits = option + strlen(":sav="), *rest = strchrnul(digits, ':');
    AUTO(free) char *number = text_format("%.*s", (int)(rest - digits), digits);
    if (!event_parse_number(number, period) || !*period || *period > INT64_MAX)
        return error_usage("sav needs a whole number above 0, not '%s'", number);
    memmove(option, rest, strlen(rest) + 1);
    return NULL;
}

/* Cuts perf's modifiers off the name, as in "cycles:u" and "cpu/event=0x3c/k", and returns them. */
static const char *take_modifiers(struct event_host *host, char *name)
{
    char *colon = strrchr(name, ':'), *slash = strrchr(name, '/');
    char *letters = colon ? colon + 1 : slash && slash != strchr(name, '/') ? slash + 1 : NULL;
    if (!letters || !*letters || letters[strspn(letters, "ukpP")])
        return "";
    const char *modifiers = event_host_keep(host, "%s", letters);
    *(colon ?: letters) = '\0';
    return modifiers;
}

/* Such an event would count nothing if the kernel were excluded. */
static bool happens_in_kernel(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_TRACEPOINT ||
           (attr->type == PERF_TYPE_SOFTWARE &&
            (attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES || attr->config == PERF_COUNT_SW_CPU_MIGRATIONS));
}

static struct error *explain(struct event_host *host, const struct perf_event_attr *attr, int code)
{
    bool hardware = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE || attr->type == PERF_TYPE_RAW;
    if (hardware && !host->core_count)
        return error_new(NO_PMU_REASON);
    if (code == EACCES || code == EPERM)
        return error_new("this user may not count %s; use sudo, or see `spent doctor`",
                         attr->exclude_kernel ? "events" : "in the kernel, which this event needs");
    if (code == ENOENT || code == EOPNOTSUPP || code == EINVAL)
        return error_new("this %s cannot count it for a thread; `spent events` lists what it can",
                         hardware ? "CPU" : "kernel");
    errno = code;
    return error_errno("the kernel refuses it");
}

static int probe(const struct event_host *host, const struct perf_event_attr *encoding, u64 period)
{
    struct perf_event_attr attr = *encoding;
    attr.size = sizeof attr;
    attr.disabled = true;
    attr.sample_period = period;
    return host->probe(&attr);
}

/* Settles for what this user and this PMU can do: user space only, or counting without samples. */
static int settle(const struct event_host *host, struct event_spec *event, struct perf_event_attr *attr)
{
    u64 period = event->flags & EVENT_COUNT_ONLY ? 0 : event->period;
    int code = probe(host, attr, period);
    if ((code == EACCES || code == EPERM) && !attr->exclude_user && !happens_in_kernel(attr)) {
        attr->exclude_kernel = true;
        code = probe(host, attr, period);
    }
    if ((code == EINVAL || code == EOPNOTSUPP) && period && probe(host, attr, 0) == 0) {
        event->flags |= EVENT_COUNT_ONLY;
        return 0;
    }
    return code;
}

struct error *event_settle(struct event_host *host, struct event_spec *event)
{
    vec_each (encoding, &event->encodings) {
        int code = settle(host, event, &encoding->attr);
        if (code)
            return explain(host, &encoding->attr, code);
    }
    return NULL;
}

static struct error *resolve(struct event_host *host, struct event_spec *event)
{
    TRY(take_period(event->name, &event->period));
    AUTO(free) char *bare = text_copy(event->name);
    const char *modifiers = take_modifiers(host, bare);
    bool user = strchr(modifiers, 'u'), kernel = strchr(modifiers, 'k');
    TRY(event_encode(host, bare, event));
    vec_each (encoding, &event->encodings) {
        encoding->attr.exclude_user = kernel && !user;
        encoding->attr.exclude_kernel = user && !kernel;
        if (encoding->attr.exclude_kernel && happens_in_kernel(&encoding->attr))
            return error_usage("it happens only in the kernel; leave out the :u");
    }
    if (!event->period)
        event->period = event_default_period(bare, &event->encodings.items[0].attr);
    return event_settle(host, event);
}

struct error *event_resolve(struct event_host *host, const char *text, struct event_spec *event)
{
    *event = (struct event_spec){.name = text_copy(text)};
    struct error *error = resolve(host, event);
    if (error)
        event_spec_free(event);
    return error_context(error, "event '%s'", text);
}

/* The length of the first event in a list. Commas between a raw event's slashes are its own. */
static size_t first_length(const char *list)
{
    size_t length = 0;
    for (bool in_terms = false; list[length] && (in_terms || list[length] != ','); length++)
        in_terms ^= list[length] == '/';
    return length;
}

struct error *events_parse_on(struct event_host *host, const char *text, event_specs *events)
{
    for (size_t length;; text += length + 1) {
        length = first_length(text);
        AUTO(free) char *one = text_format("%.*s", (int)length, text);
        AUTO(event_spec_free) struct event_spec event = {0};
        TRY(event_resolve(host, one, &event));
        vec_each (other, events)
            if (strcmp(other->name, event.name) == 0)
                return error_usage("event '%s' is given twice", event.name);
        vec_push(events, event);
        event = (struct event_spec){0};
        if (!text[length])
            return NULL;
    }
}

struct error *events_parse(const char *text, event_specs *events)
{
    AUTO(event_host_close) struct event_host host;
    event_host_open(&host, NULL, NULL);
    return events_parse_on(&host, text, events);
}

/* Cycles in a nanosecond, or 0. Some hypervisors offer a counter that never moves. */
static double measure_clock_rate(const struct event_encoding *encoding)
{
    struct perf_event_attr attr = encoding->attr;
    attr.size = sizeof attr;
    attr.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
    AUTO(close) int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    struct {
        u64 cycles, running_ns;
    } before, after;
    if (fd < 0 || read(fd, &before, sizeof before) != sizeof before)
        return 0;
    /* The inner loop keeps the time in user space, even where reading the clock is a system call. */
    for (u64 end = clock_now() + CALIBRATION_NS; clock_now() < end;)
        for (volatile unsigned spin = 0; spin < 20000; spin++) {
        }
    if (read(fd, &after, sizeof after) != sizeof after || after.running_ns == before.running_ns)
        return 0;
    return (double)(after.cycles - before.cycles) / (double)(after.running_ns - before.running_ns);
}

/* On arm64 they are NMIs only if the kernel was built for it and told to. Its log says so, if it may be read. */
static bool overflows_are_nmis(void)
{
    if (arch_facts(ARCH_NATIVE)->counters_raise_nmis)
        return true;
    AUTO(vec_free) u8_vec text = {0};
    const char *option = "irqchip.gicv3_pseudo_nmi=";
    const char *given = file_read(&text, "/proc/cmdline") ? strstr((char *)text.items, option) : NULL;
    const char *value = given ? given + strlen(option) : "0";
    if (!*value || (!strchr("1yY", *value) && strncmp(value, "on", 2) != 0))
        return false;
    int size = klogctl(KERNEL_LOG_SIZE, NULL, 0);
    AUTO(free) char *log = allocate(size > 0 ? (size_t)size + 1 : 1, 1);
    bool mentioned = size > 0 && klogctl(KERNEL_LOG_READ_ALL, log, size) > 0 && strstr(log, " PMU driver, ");
    return !mentioned || strstr(log, ", using NMIs");
}

bool events_cycle_counter(u64 period_ns, struct event_spec *cycles, bool *nmi)
{
    AUTO(event_host_close) struct event_host host;
    event_host_open(&host, NULL, NULL);
    if (!host.core_count)
        return false;
    error_free(event_resolve(&host, "cycles", cycles));
    double rate = 0;
    /* On a hybrid CPU, only the kind of core that this thread is on counts. */
    for (size_t at = 0; at < cycles->encodings.count && rate <= 0; at++)
        rate = measure_clock_rate(&cycles->encodings.items[at]);
    if (rate <= 0 || (cycles->flags & EVENT_COUNT_ONLY)) {
        event_spec_free(cycles);
        return false;
    }
    cycles->period = max_u64((u64)(rate * (double)period_ns), 1);
    *nmi = overflows_are_nmis();
    return true;
}
