#include "collect/event_names.h"

#include <fnmatch.h>
#include <perfmon/pfmlib_perf_event.h>

#include "base/file.h"
#include "base/text.h"

#define HARDWARE(id) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id
#define SOFTWARE(id) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id
#define CACHE(cache, operation, result)                                                         \
    PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_##operation << 8 | \
                            PERF_COUNT_HW_CACHE_RESULT_##result << 16

static const struct generic_event {
    const char *name, *alias;
    u32 type;
    u64 config;
    const char *description;
} generic_events[] = {
    {"cycles", "cpu-cycles", HARDWARE(CPU_CYCLES), "Core clock cycles"},
    {"instructions", NULL, HARDWARE(INSTRUCTIONS), "Instructions retired"},
    {"branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS), "Branches retired"},
    {"branch-misses", NULL, HARDWARE(BRANCH_MISSES), "Mispredicted branches"},
    {"cache-references", NULL, HARDWARE(CACHE_REFERENCES), "Cache accesses, usually of the last level"},
    {"cache-misses", NULL, HARDWARE(CACHE_MISSES), "Cache misses, usually of the last level"},
    {"ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES), "Cycles of a clock that frequency scaling does not change"},
    {"bus-cycles", NULL, HARDWARE(BUS_CYCLES), "Bus clock cycles"},
    {"stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND),
     "Cycles with no instruction to issue"},
    {"stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND),
     "Cycles in which execution could take no instruction"},
    {"L1-dcache-loads", NULL, CACHE(L1D, READ, ACCESS), "Loads from the first-level data cache"},
    {"L1-dcache-load-misses", NULL, CACHE(L1D, READ, MISS), "Loads that missed the first-level data cache"},
    {"L1-dcache-stores", NULL, CACHE(L1D, WRITE, ACCESS), "Stores to the first-level data cache"},
    {"L1-dcache-store-misses", NULL, CACHE(L1D, WRITE, MISS), "Stores that missed the first-level data cache"},
    {"L1-dcache-prefetches", NULL, CACHE(L1D, PREFETCH, ACCESS), "Prefetches into the first-level data cache"},
    {"L1-icache-loads", NULL, CACHE(L1I, READ, ACCESS), "Fetches from the instruction cache"},
    {"L1-icache-load-misses", NULL, CACHE(L1I, READ, MISS), "Fetches that missed the instruction cache"},
    {"LLC-loads", NULL, CACHE(LL, READ, ACCESS), "Loads that reached the last-level cache"},
    {"LLC-load-misses", NULL, CACHE(LL, READ, MISS), "Loads that missed the last-level cache"},
    {"LLC-stores", NULL, CACHE(LL, WRITE, ACCESS), "Stores that reached the last-level cache"},
    {"LLC-store-misses", NULL, CACHE(LL, WRITE, MISS), "Stores that missed the last-level cache"},
    {"dTLB-loads", NULL, CACHE(DTLB, READ, ACCESS), "Address translations for loads"},
    {"dTLB-load-misses", NULL, CACHE(DTLB, READ, MISS), "Loads that missed the TLB"},
    {"dTLB-stores", NULL, CACHE(DTLB, WRITE, ACCESS), "Address translations for stores"},
    {"dTLB-store-misses", NULL, CACHE(DTLB, WRITE, MISS), "Stores that missed the TLB"},
    {"iTLB-loads", NULL, CACHE(ITLB, READ, ACCESS), "Address translations for instruction fetches"},
    {"iTLB-load-misses", NULL, CACHE(ITLB, READ, MISS), "Instruction fetches that missed the TLB"},
    {"branch-loads", NULL, CACHE(BPU, READ, ACCESS), "Look-ups in the branch predictor"},
    {"branch-load-misses", NULL, CACHE(BPU, READ, MISS), "Look-ups that the branch predictor got wrong"},
    {"node-loads", NULL, CACHE(NODE, READ, ACCESS), "Loads from main memory"},
    {"node-load-misses", NULL, CACHE(NODE, READ, MISS), "Loads from another NUMA node's memory"},
    {"node-stores", NULL, CACHE(NODE, WRITE, ACCESS), "Stores to main memory"},
    {"node-store-misses", NULL, CACHE(NODE, WRITE, MISS), "Stores to another NUMA node's memory"},
    {"page-faults", "faults", SOFTWARE(PAGE_FAULTS), "Page faults of every kind"},
    {"minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN), "Page faults that needed no I/O"},
    {"major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ), "Page faults that waited for I/O"},
    {"context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES), "Times that a thread left its CPU"},
    {"cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS), "Times that a thread moved to another CPU"},
    {"alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS), "Unaligned accesses that the kernel fixed up"},
    {"emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS), "Instructions that the kernel emulated"},
    {"cpu-clock", NULL, SOFTWARE(CPU_CLOCK), "Nanoseconds on a CPU, by the CPU's timer"},
    {"task-clock", NULL, SOFTWARE(TASK_CLOCK), "Nanoseconds on a CPU, by the thread's timer"},
};

u64 event_default_period(const char *name, const struct perf_event_attr *attr)
{
    /* The first match counts. Primes keep samples from falling in step with a loop. */
    static const struct {
        const char *pattern;
        u64 period;
    } software[] = {{"*-clock", 1000003}, {"major*", 1}, {"*migrations", 1}, {"[ae]*-faults", 11}, {"*", 101}},
      tracepoints[] = {{"sched:sched_process_*", 1}, {"task:*", 1},   {"signal:*", 1}, {"oom:*", 1},
                       {"syscalls:*", 11},           {"block:*", 11}, {"*", 101}},
      hardware[] = {{"*slots*", 10000019},     {"*cycles*", 2000003}, {"*stall*", 2000003}, {"*mis[sp_]*", 20011},
                    {"*refill*", 20011},       {"LLC*", 20011},       {"node*", 20011},     {"cache-*", 100003},
                    {"*inst*", 2000003},       {"*clk*", 2000003},    {"*ops*", 2000003},   {"[Ld]*-loads", 1000003},
                    {"[Ld]*-stores", 1000003}, {"*", 400009}};
    __auto_type rule = attr->type == PERF_TYPE_SOFTWARE     ? software
                       : attr->type == PERF_TYPE_TRACEPOINT ? tracepoints
                                                            : hardware;
    while (fnmatch(rule->pattern, name, FNM_CASEFOLD) != 0)
        rule++;
    return rule->period;
}

void event_add_encoding(struct event_spec *event, const struct event_host *host, const struct pmu *pmu,
                        const struct perf_event_attr *attr)
{
    struct event_encoding encoding = {.attr = *attr};
    if (pmu && host->core_count > 1)
        vec_append(&encoding.cpus, pmu->cpus.items, pmu->cpus.count);
    vec_push(&event->encodings, encoding);
}

/* On a hybrid CPU, each kind of core must be asked by its own PMU's number. */
static void add_for_each_core(struct event_host *host, u32 type, u64 config, struct event_spec *event)
{
    if (host->core_count < 2 || type == PERF_TYPE_SOFTWARE) {
        event_add_encoding(event, host, NULL, &(struct perf_event_attr){.type = type, .config = config});
        return;
    }
    vec_each (pmu, &host->pmus) {
        struct perf_event_attr attr = {.type = type, .config = config | (u64)pmu->type << PERF_PMU_TYPE_SHIFT};
        if (type == PERF_TYPE_RAW)
            attr = (struct perf_event_attr){.type = pmu->type, .config = config};
        if (pmu->is_core)
            event_add_encoding(event, host, pmu, &attr);
    }
}

static const struct generic_event *find_generic(const char *name)
{
    for (const struct generic_event *event = generic_events; event < generic_events + COUNT_OF(generic_events); event++)
        if (strcasecmp(name, event->name) == 0 || (event->alias && strcasecmp(name, event->alias) == 0))
            return event;
    return NULL;
}

static struct error *encode_terms(struct event_host *host, const struct pmu *pmu, const char *terms,
                                  struct event_spec *event)
{
    struct perf_event_attr attr = {0};
    const struct generic_event *generic = find_generic(terms);
    if (pmu->is_shared)
        return error_new("%s counts for a whole socket or device, so its events cannot be charged to code", pmu->name);
    if (pmu->is_core && generic && generic->type != PERF_TYPE_SOFTWARE && !pmu_alias(host, pmu, terms)) {
        attr.type = generic->type;
        attr.config = generic->config | (host->core_count > 1 ? (u64)pmu->type << PERF_PMU_TYPE_SHIFT : 0);
    } else {
        TRY(pmu_encode(host, pmu, terms, &attr));
    }
    event_add_encoding(event, host, pmu, &attr);
    return NULL;
}

/* "PMU/TERMS/". "cpu" stands for every kind of core. */
static struct error *encode_raw(struct event_host *host, const char *text, struct event_spec *event)
{
    AUTO(free) char *copy = text_copy(text);
    char *rest = copy;
    const char *name = strsep(&rest, "/"), *terms = strsep(&rest, "/");
    if (!rest || *rest || !*terms)
        return error_usage("a raw event is written PMU/TERM=VALUE,.../, as in cpu/event=0xd1,umask=0x20/");
    AUTO(vec_free) text_vec names = {0};
    vec_each (pmu, &host->pmus) {
        vec_push(&names, pmu->name);
        if (strcmp(name, pmu->name) == 0 || (pmu->is_core && strcmp(name, "cpu") == 0))
            TRY(encode_terms(host, pmu, terms, event));
    }
    if (event->encodings.count)
        return NULL;
    if (!host->core_count && strncmp(name, "cpu", 3) == 0)
        return error_new(NO_PMU_REASON);
    AUTO(free) char *near = text_suggest(name, names.items, names.count);
    return error_usage("this machine has no PMU '%s'; %s", name, near ?: "`spent events` lists what it has");
}

static void encode_tracepoint(struct event_host *host, const char *name, struct event_spec *event)
{
    const char *colon = strchr(name, ':');
    const char *tracefs = colon ? event_host_tracefs(host) : NULL;
    i64 id;
    if (tracefs && file_read_number(&id, "%s/events/%.*s/%s/id", tracefs, (int)(colon - name), name, colon + 1))
        event_add_encoding(event, host, NULL, &(struct perf_event_attr){PERF_TYPE_TRACEPOINT, .config = (u64)id});
}

/* libpfm4 looks at the real CPU, so a made-up host cannot use it. */
static bool start_libpfm(const struct event_host *host)
{
    return host->core_count && (!host->root[0] || getenv("LIBPFM_FORCE_PMU")) && pfm_initialize() == PFM_SUCCESS;
}

static void encode_with_libpfm(struct event_host *host, const char *name, struct event_spec *event)
{
    struct perf_event_attr full = {.size = sizeof full};
    pfm_perf_encode_arg_t request = {.attr = &full, .size = sizeof request};
    if (!start_libpfm(host) ||
        pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &request) != PFM_SUCCESS)
        return;
    struct perf_event_attr attr = {full.type, .config = full.config, .config1 = full.config1, .config2 = full.config2};
    const struct pmu *owner = NULL;
    vec_each (pmu, &host->pmus)
        if (pmu->type == attr.type)
            owner = pmu;
    if (!owner || !owner->is_shared)
        event_add_encoding(event, host, owner, &attr);
}

static struct error *unknown_event(struct event_host *host, const char *name)
{
    AUTO(vec_free) event_names known = event_names_list(host);
    AUTO(vec_free) text_vec names = {0};
    vec_each (item, &known)
        vec_push(&names, item->name);
    AUTO(free) char *near = text_suggest(name, names.items, names.count);
    if (near)
        return error_usage("there is no such event; %s", near);
    if (strchr(name, ':') && !event_host_tracefs(host))
        return error_new("if it is a tracepoint, this user may not read /sys/kernel/tracing; use sudo");
    if (!host->core_count && strpbrk(name, "._") && !strchr(name, ':'))
        return error_new("there is no such event here: " NO_PMU_REASON);
    return error_usage("there is no such event; `spent events` lists them");
}

struct error *event_encode(struct event_host *host, const char *name, struct event_spec *event)
{
    const struct generic_event *generic = find_generic(name);
    u64 config;
    if (strchr(name, '/'))
        return encode_raw(host, name, event);
    if (generic)
        add_for_each_core(host, generic->type, generic->config, event);
    else if (name[0] == 'r' && event_parse_number(event_host_keep(host, "0x%s", name + 1), &config))
        add_for_each_core(host, PERF_TYPE_RAW, config, event);
    if (event->encodings.count)
        return NULL;
    vec_each (pmu, &host->pmus)
        if (pmu_alias(host, pmu, name) && (pmu->is_core || !event->encodings.count))
            TRY(encode_terms(host, pmu, name, event));
    if (!event->encodings.count)
        encode_tracepoint(host, name, event);
    if (!event->encodings.count)
        encode_with_libpfm(host, name, event);
    return event->encodings.count ? NULL : unknown_event(host, name);
}

static void list_sysfs(struct event_host *host, const struct pmu *pmu, event_names *names)
{
    AUTO(vec_free) text_vec aliases = event_host_list(host, "%s/events", pmu->directory);
    vec_each (alias, &aliases) {
        bool bare = pmu->is_core && host->core_count == 1;
        if (!pmu->is_core || !find_generic(*alias))
            vec_push(names, {bare ? *alias : event_host_keep(host, "%s/%s/", pmu->name, *alias),
                             pmu_alias(host, pmu, *alias) ?: "", pmu->is_core ? EVENT_KIND_CPU : EVENT_KIND_OTHER_PMU});
    }
}

static void list_libpfm_event(struct event_host *host, int index, const char *prefix, event_names *names)
{
    pfm_event_info_t event = {.size = sizeof event};
    if (pfm_get_event_info(index, PFM_OS_PERF_EVENT, &event) != PFM_SUCCESS)
        return;
    size_t before = names->count;
    for (int at = 0; at < event.nattrs; at++) {
        pfm_event_attr_info_t mask = {.size = sizeof mask};
        if (pfm_get_event_attr_info(index, at, PFM_OS_PERF_EVENT, &mask) == PFM_SUCCESS && mask.type == PFM_ATTR_UMASK)
            vec_push(names, {event_host_keep(host, "%s%s.%s", prefix, event.name, mask.name), mask.desc ?: "",
                             EVENT_KIND_CPU});
    }
    if (names->count == before)
        vec_push(names, {event_host_keep(host, "%s%s", prefix, event.name), event.desc ?: "", EVENT_KIND_CPU});
}

static void list_libpfm(struct event_host *host, event_names *names)
{
    for (int id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++) {
        pfm_pmu_info_t pmu = {.size = sizeof pmu};
        if (pfm_get_pmu_info((pfm_pmu_t)id, &pmu) != PFM_SUCCESS || !pmu.is_present || pmu.type != PFM_PMU_TYPE_CORE)
            continue;
        const char *prefix = host->core_count > 1 ? event_host_keep(host, "%s::", pmu.name) : "";
        for (int index = pmu.first_event; index != -1; index = pfm_get_event_next(index))
            list_libpfm_event(host, index, prefix, names);
    }
}

static void list_tracepoints(struct event_host *host, event_names *names)
{
    const char *tracefs = event_host_tracefs(host);
    AUTO(vec_free) u8_vec text = {0};
    if (!tracefs || !file_read(&text, "%s/available_events", tracefs))
        return;
    for (char *rest = (char *)text.items, *line; (line = strsep(&rest, "\n")) && *line;)
        vec_push(names, {event_host_keep(host, "%s", line), "", EVENT_KIND_TRACEPOINT});
}

event_names event_names_list(struct event_host *host)
{
    event_names names = {0};
    for (const struct generic_event *event = generic_events; event < generic_events + COUNT_OF(generic_events); event++)
        vec_push(&names, {event->name, event->description,
                          event->type == PERF_TYPE_SOFTWARE ? EVENT_KIND_SOFTWARE : EVENT_KIND_GENERIC});
    vec_each (pmu, &host->pmus)
        if (!pmu->is_shared)
            list_sysfs(host, pmu, &names);
    if (start_libpfm(host))
        list_libpfm(host, &names);
    list_tracepoints(host, &names);
    return names;
}
