#include "collect/pmu.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <sys/mount.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/ranges.h"
#include "base/text.h"

const char *event_host_keep(struct event_host *host, const char *format, ...)
{
    AUTO(free) char *text = FORMATTED(format);
    return strings_text(&host->strings, strings_add(&host->strings, text));
}

const char *event_host_read(struct event_host *host, const char *path_format, ...)
{
    AUTO(free) char *path = FORMATTED(path_format);
    AUTO(vec_free) u8_vec contents = {0};
    if (!file_read(&contents, "%s", path))
        return NULL;
    const char *text = (const char *)contents.items;
    return event_host_keep(host, "%.*s", (int)strcspn(text, "\n"), text);
}

text_vec event_host_list(struct event_host *host, const char *path_format, ...)
{
    AUTO(free) char *path = FORMATTED(path_format);
    text_vec names = {0};
    AUTO(free) struct dirent **entries = NULL;
    int count = scandir(path, &entries, NULL, alphasort);
    for (int at = 0; at < count; at++) {
        /* Besides . and .., this leaves out the EVENT.unit and EVENT.scale that describe an event. */
        if (!strchr(entries[at]->d_name, '.'))
            vec_push(&names, event_host_keep(host, "%s", entries[at]->d_name));
        free(entries[at]);
    }
    return names;
}

static int probe_kernel(const struct perf_event_attr *attr)
{
    AUTO(close) int fd = (int)syscall(SYS_perf_event_open, attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? errno : 0;
}

void event_host_open(struct event_host *host, const char *root, int (*probe)(const struct perf_event_attr *attr))
{
    *host = (struct event_host){.root = root ?: "", .probe = probe ?: probe_kernel, .tracefs = -1};
    const char *devices = event_host_keep(host, "%s/sys/bus/event_source/devices", host->root);
    AUTO(vec_free) text_vec names = event_host_list(host, "%s", devices);
    vec_each (name, &names) {
        struct pmu pmu = {.name = *name, .directory = event_host_keep(host, "%s/%s", devices, *name)};
        i64 type;
        if (!file_read_number(&type, "%s/type", pmu.directory))
            continue;
        const char *cpus = event_host_read(host, "%s/cpus", pmu.directory);
        pmu.type = (u32)type;
        pmu.is_core = cpus || strcmp(*name, "cpu") == 0;
        pmu.is_shared = !pmu.is_core && event_host_read(host, "%s/cpumask", pmu.directory);
        pmu.cpus = ranges_parse(cpus);
        if (cpus && !pmu.cpus.count) /* Every core of this kind is offline. */
            continue;
        host->core_count += pmu.is_core;
        vec_push(&host->pmus, pmu);
    }
}

void event_host_close(struct event_host *host)
{
    vec_each (pmu, &host->pmus)
        vec_free(&pmu->cpus);
    vec_free(&host->pmus);
    strings_free(&host->strings);
    cleanup_close(&host->tracefs);
}

const char *event_host_tracefs(struct event_host *host)
{
    const char *usual = event_host_keep(host, "%s/sys/kernel/tracing", host->root);
    if (access(event_host_keep(host, "%s/events", usual), X_OK) == 0)
        return usual;
    if (host->tracefs < 0 && !host->root[0]) {
        AUTO(close) int context = fsopen("tracefs", FSOPEN_CLOEXEC);
        if (context >= 0 && fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
            host->tracefs = fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
    }
    return host->tracefs < 0 ? NULL : event_host_keep(host, "/proc/self/fd/%d", host->tracefs);
}

const struct pmu *pmu_find(const struct event_host *host, const char *name)
{
    vec_each (pmu, &host->pmus)
        if (strcmp(pmu->name, name) == 0)
            return pmu;
    return NULL;
}

const char *pmu_alias(struct event_host *host, const struct pmu *pmu, const char *name)
{
    return !name[0] || strpbrk(name, "./") ? NULL : event_host_read(host, "%s/events/%s", pmu->directory, name);
}

bool event_parse_number(const char *text, u64 *number)
{
    char *end;
    errno = 0;
    *number = strtoull(text, &end, text[0] == '0' && tolower((u8)text[1]) == 'x' ? 16 : 10);
    return isdigit((u8)text[0]) && !*end && !errno;
}

/* The field that a name such as "config1" or "config1:0-15" starts with, or NULL. */
static __u64 *config_named(struct perf_event_attr *attr, const char *name)
{
    size_t length = strcspn(name, ":");
    if (strncmp(name, "config", strlen("config")) != 0 || length > strlen("config1"))
        return NULL;
    char digit = name[length - 1];
    return digit == 'g' ? &attr->config : digit == '1' ? &attr->config1 : digit == '2' ? &attr->config2 : NULL;
}

/* Spreads a value over the bits of a format such as "config:0-7,32-35". */
static struct error *set_field(const char *name, const char *format, u64 value, struct perf_event_attr *attr)
{
    __u64 *config = config_named(attr, format);
    const char *ranges = strchr(format, ':');
    if (!config || !ranges)
        return error_new("the term '%s' goes in %s, which spent cannot set", name, format);
    AUTO(vec_free) u32_vec bits = ranges_parse(ranges + 1);
    u64 left = value;
    vec_each (bit, &bits) {
        *config = (*config & ~(UINT64_C(1) << *bit % 64)) | (left & 1) << *bit % 64;
        left >>= 1;
    }
    return left ? error_usage("%#lx does not fit in the %zu bits of '%s'", value, bits.count, name) : NULL;
}

static struct error *unknown_term(struct event_host *host, const struct pmu *pmu, const char *name)
{
    AUTO(vec_free) text_vec names = event_host_list(host, "%s/format", pmu->directory);
    AUTO(vec_free) text_vec events = event_host_list(host, "%s/events", pmu->directory);
    vec_append(&names, events.items, events.count);
    AUTO(free) char *near = text_suggest(name, names.items, names.count);
    return error_usage("%s has no event or term '%s'; %s", pmu->name, name,
                       near ?: event_host_keep(host, "they are listed in %s", pmu->directory));
}

static struct error *apply_term(struct event_host *host, const struct pmu *pmu, char *term,
                                struct perf_event_attr *attr)
{
    const char *name = strsep(&term, "=");
    u64 value = 1;
    if (term && strcmp(term, "?") == 0) /* A named event leaves this to the user. */
        return NULL;
    if (term && !event_parse_number(term, &value))
        return error_usage("'%s' needs a number, not '%s'", name, term);
    const char *format = name[0] ? event_host_read(host, "%s/format/%s", pmu->directory, name) : NULL;
    if (format)
        return set_field(name, format, value, attr);
    __u64 *config = config_named(attr, name);
    if (!term && name[0] == 'r' &&
        event_parse_number(event_host_keep(host, "%s%s", strchr(name, 'x') ? "" : "0x", name + 1), &value))
        config = &attr->config;
    if (!config)
        return unknown_term(host, pmu, name);
    *config = value;
    return NULL;
}

struct error *pmu_encode(struct event_host *host, const struct pmu *pmu, const char *terms,
                         struct perf_event_attr *attr)
{
    AUTO(free) char *copy = text_copy(terms);
    attr->type = pmu->type;
    for (char *rest = copy, *term; (term = strsep(&rest, ","));) {
        AUTO(free) char *expanded = text_copy(pmu_alias(host, pmu, term) ?: term);
        for (char *inner_rest = expanded, *inner; (inner = strsep(&inner_rest, ","));)
            TRY(apply_term(host, pmu, inner, attr));
    }
    return NULL;
}
