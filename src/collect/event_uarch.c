/* Chooses the events for --uarch. */
#include <fnmatch.h>

#include "arch/uarch.h"
#include "base/file.h"
#include "collect/event_names.h"
#include "profile/profile.h"

/* The value of the first "LABEL : VALUE" line of /proc/cpuinfo, or "". */
static const char *cpuinfo_text(struct event_host *host, const char *text, const char *label)
{
    for (const char *line = text; (line = strstr(line, label)); line++) {
        const char *colon = line + strlen(label) + strspn(line + strlen(label), " \t");
        if ((line == text || line[-1] == '\n') && colon[0] == ':' && colon[1] == ' ')
            return event_host_keep(host, "%.*s", (int)strcspn(colon + 2, "\n"), colon + 2);
    }
    return "";
}

static unsigned long cpuinfo_number(struct event_host *host, const char *text, const char *label)
{
    return strtoul(cpuinfo_text(host, text, label), NULL, 0);
}

/* As in uarch_model.cpus. */
static const char *identify(struct event_host *host, const struct pmu *pmu)
{
    AUTO(vec_free) u8_vec contents = {0};
    if (!file_read(&contents, "%s/proc/cpuinfo", host->root))
        return "";
    const char *all = (const char *)contents.items;
    const char *text = strstr(all, event_host_keep(host, "processor\t: %u\n", pmu->cpus.count ? *pmu->cpus.items : 0));
    text = text ?: all;
    const char *vendor = cpuinfo_text(host, text, "vendor_id");
    if (*vendor)
        return event_host_keep(host, "%s-%lu-%02lX", vendor, cpuinfo_number(host, text, "cpu family"),
                               cpuinfo_number(host, text, "model"));
    return event_host_keep(host, "%02lX-%03lX-r%lup%lu", cpuinfo_number(host, text, "CPU implementer"),
                           cpuinfo_number(host, text, "CPU part"), cpuinfo_number(host, text, "CPU variant"),
                           cpuinfo_number(host, text, "CPU revision"));
}

static const struct uarch_model *find_model(struct event_host *host, const struct pmu *pmu)
{
    const char *identity = identify(host, pmu);
    bool big = strcmp(pmu->name, "cpu_core") == 0, small = strcmp(pmu->name, "cpu_atom") == 0;
    const struct uarch_model *model;
    if (strcmp(pmu->name, "cpu_lowpower") == 0) /* Arrow Lake's third kind of core. */
        return NULL;
    for (size_t at = 0; (model = uarch_model_at(at)); at++)
        if (fnmatch(model->cpus, identity, FNM_EXTMATCH) == 0 && !(model->is_small_core ? big : small))
            break;
    return model;
}

static struct event_spec *find_event(const event_specs *events, const char *name)
{
    vec_each (event, events)
        if (strcmp(event->name, name) == 0)
            return event;
    return NULL;
}

static struct error *add_generic(struct event_host *host, const char *name, u32 period, event_specs *events)
{
    if (find_event(events, name))
        return NULL;
    struct event_spec event;
    TRY(event_resolve(host, name, &event));
    event.period = period;
    event.flags |= EVENT_AUTOMATIC;
    vec_push(events, event);
    return NULL;
}

static struct error *add_model(struct event_host *host, const struct pmu *pmu, const struct uarch_model *model,
                               event_specs *events)
{
    for (const struct uarch_event *wanted = model->events; wanted->name; wanted++) {
        struct perf_event_attr attr = {0};
        TRY(pmu_encode(host, pmu, wanted->terms, &attr));
        const char *name = event_host_keep(host, "%s:%s", model->name, wanted->name);
        if (!find_event(events, name))
            vec_push(events, {.name = text_copy(name), .period = wanted->period, .flags = EVENT_AUTOMATIC});
        struct event_spec *event = find_event(events, name);
        event_add_encoding(event, host, pmu, &attr);
        TRY(event_settle(host, event));
    }
    return NULL;
}

struct error *events_add_uarch_on(struct event_host *host, event_specs *events)
{
    static const struct {
        const char *name;
        u32 period;
        bool needed;
    } generic[] = {
        {"cycles", PER_CYCLE, true},         {"instructions", PER_CYCLE, true},
        {"branches", 1000003, false},        {"branch-misses", RARE, false},
        {"L1-dcache-loads", 2000003, false}, {"L1-dcache-load-misses", 200003, false},
        {"cache-references", 200003, false}, {"cache-misses", RARE, false},
    };
    for (size_t at = 0; at < COUNT_OF(generic); at++) {
        AUTO(error_free) struct error *error = add_generic(host, generic[at].name, generic[at].period, events);
        if (error && generic[at].needed)
            return error_context(TAKE(error), "cannot use --uarch");
    }
    /* A hypervisor may withhold some of a model's events. The rates above still stand, and `spent uarch` says so. */
    vec_each (pmu, &host->pmus) {
        const struct uarch_model *model = pmu->is_core ? find_model(host, pmu) : NULL;
        size_t before = events->count;
        AUTO(error_free) struct error *error = model ? add_model(host, pmu, model, events) : NULL;
        while (error && events->count > before)
            event_spec_free(&events->items[--events->count]);
    }
    return NULL;
}

struct error *events_add_uarch(event_specs *events)
{
    AUTO(event_host_close) struct event_host host;
    event_host_open(&host, NULL, NULL);
    return events_add_uarch_on(&host, events);
}
