#include "formats/perf/meaning.h"

enum {
    TYPICAL_CYCLES_PER_NS = 3
};

static bool is_software(const struct perf_event_attr *attr, u64 config)
{
    return attr->type == PERF_TYPE_SOFTWARE && attr->config == config;
}

static enum time_source time_source_of(const struct perf_header_event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    if (!attr->sample_period)
        return TIME_NONE;
    if (is_software(attr, PERF_COUNT_SW_CPU_CLOCK) || is_software(attr, PERF_COUNT_SW_TASK_CLOCK))
        return TIME_CLOCK;
    /* On a hybrid CPU, the high half of the config says which kind of core counts. */
    bool cycles = attr->type == PERF_TYPE_HARDWARE && (u32)attr->config == PERF_COUNT_HW_CPU_CYCLES;
    return cycles || (event->name && strstr(event->name, "/cycles")) ? TIME_CYCLES : TIME_NONE;
}

/* perf names events only as it ends, so a killed one leaves none. */
static u32 name_of(struct profile *profile, const struct perf_header_event *event)
{
    static const char *const hardware[] = {"cycles",       "instructions", "cache-references",
                                           "cache-misses", "branches",     "branch-misses"};
    static const char *const software[] = {"cpu-clock", "task-clock", "page-faults", "context-switches"};
    const struct perf_event_attr *attr = &event->attr;
    AUTO(free) char *numbers = text_format("event-%u-%#llx", attr->type, attr->config);
    const char *name = numbers;
    if (event->name)
        name = event->name;
    else if (attr->type == PERF_TYPE_HARDWARE && attr->config < COUNT_OF(hardware))
        name = hardware[attr->config];
    else if (attr->type == PERF_TYPE_SOFTWARE && attr->config < COUNT_OF(software))
        name = software[attr->config];
    return profile_string(profile, name);
}

/* Events that never count the same moment, such as cycles on each kind of core, tell the time between them. */
static bool complements(const struct perf_event_attr *a, const struct perf_event_attr *b)
{
    bool other_cores = a->type != b->type || (a->type == PERF_TYPE_HARDWARE && a->config != b->config);
    return other_cores || (a->exclude_user && b->exclude_kernel) || (a->exclude_kernel && b->exclude_user);
}

static const struct perf_header_event *choose_timer(const struct perf_header *header)
{
    for (enum time_source source = TIME_CLOCK; source <= TIME_CYCLES; source++)
        vec_each (event, &header->events)
            if (time_source_of(event) == source)
                return event;
    return NULL;
}

void meanings_open(struct meanings *meanings, const struct perf_header *header, struct profile *profile)
{
    const struct perf_header_event *timer = choose_timer(header);
    *meanings = (struct meanings){NEW_ARRAY(struct event_meaning, header->events.count), header->events.count,
                                  .timer_name = ""};
    for (size_t i = 0; i < header->events.count; i++) {
        const struct perf_header_event *event = &header->events.items[i];
        struct event_meaning *meaning = &meanings->events[i];
        if (timer && time_source_of(event) == time_source_of(timer) &&
            (event == timer || complements(&event->attr, &timer->attr)))
            meaning->time = time_source_of(event);
        /* With no period of its own, each sample is weighed by the count that goes with it. */
        if (meaning->time != TIME_CLOCK && !is_software(&event->attr, PERF_COUNT_SW_DUMMY))
            meaning->event = (u32)vec_push(&profile->events, {.name = name_of(profile, event)});
    }
    if (!timer)
        return;
    const struct perf_event_attr *attr = &timer->attr;
    meanings->time = time_source_of(timer);
    meanings->timer = *attr;
    meanings->timer_name = profile_text(profile, name_of(profile, timer));
    meanings->period_ns = attr->freq                     ? NS_PER_S / attr->sample_freq
                          : meanings->time == TIME_CLOCK ? attr->sample_period
                                                         : attr->sample_period / TYPICAL_CYCLES_PER_NS;
    meanings->period_ns = min_u64(max_u64(meanings->period_ns, 1), 3600 * NS_PER_S);
}

static int by_size(const void *a, const void *b)
{
    return COMPARE(*(const u64 *)a, *(const u64 *)b);
}

u64 meanings_time(struct meanings *meanings, u64 gap)
{
    if (meanings->time == TIME_CLOCK || !gap)
        return meanings->period_ns;
    if (!meanings->timer.freq) {
        /* Most gaps are of a thread that ran all the while, so their median is a period. */
        meanings->gaps[meanings->gaps_seen++ % GAPS_KEPT] = gap;
        if (meanings->gaps_seen % GAPS_KEPT == 0) {
            qsort(meanings->gaps, GAPS_KEPT, sizeof gap, by_size);
            meanings->period_ns = meanings->gaps[GAPS_KEPT / 2];
        }
    }
    /* A thread's first samples come in a burst, as the kernel searches for the period. After a long gap, it slept. */
    return gap <= meanings->period_ns + meanings->period_ns / 2 ? gap : meanings->period_ns;
}
