/*
 * The ITT collector. A program that is annotated for VTune holds a stub, which loads this library and asks it to fill
 * in a table of functions. Whatever is not filled in here does nothing.
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "agent/itt/events.h"
#include "agent/itt/locks.h"

struct itt_id {
    u64 words[3];
};

struct itt_function {
    const char *name;
    void **pointer;
    void *initial, *fallback;
    int group;
};

/* The start of a stub's state. */
struct itt_global {
    u8 magic[8];
    u64 version[3];
    long initialised, mutex_initialised, counter;
    pthread_mutex_t mutex;
    void *library, *error_handler, *library_paths;
    struct itt_function *functions; /* Ends with a NULL name. */
};

/* A program's own clock, which read `base` at the timestamp `start`. */
struct itt_clock {
    struct itt_clock_reading {
        u64 frequency, base;
    } reading;
    void (*read)(struct itt_clock_reading *reading, void *context);
    void *context;
    u32 spare;
    u64 start;
    struct itt_clock *next;
};

enum {
    SCOPE_HOST = 1
};

#define TIME_NONE UINT64_MAX

static struct itt_clock *clocks;

/* Names */

static struct itt_name *intern(const char *text)
{
    return text ? itt_intern(text, strlen(text)) : NULL;
}

static struct itt_domain *domain_create(const char *text)
{
    struct itt_name *name = intern(text);
    return name ? &name->domain : NULL;
}

static struct itt_string *string_handle_create(const char *text)
{
    struct itt_name *name = intern(text);
    return name ? &name->string : NULL;
}

static u32 name_of(const char *text)
{
    struct itt_name *name = intern(text);
    return name ? name->string.name : 0;
}

/* A stub makes its own domains and handles until it has loaded us. */
#define NAME_OF(handle) (!(handle) ? 0 : (handle)->name ? (handle)->name : ((handle)->name = name_of((handle)->text)))

static u32 counted_name(const char *text, int length)
{
    struct itt_name *name = text ? itt_intern(text, length > 0 ? strnlen(text, (size_t)length) : strlen(text)) : NULL;
    return name ? name->string.name : 0;
}

static void thread_set_name(const char *text)
{
    itt_log((struct itt_event){.kind = ITT_THREAD_NAME, .name = name_of(text)});
}

static int thr_name_set(const char *text, int length)
{
    itt_log((struct itt_event){.kind = ITT_THREAD_NAME, .name = counted_name(text, length)});
    return 0;
}

/* Clocks */

static void clock_read_again(struct itt_clock *clock)
{
    clock->read(&clock->reading, clock->context);
    clock->start = clock_now();
}

static struct itt_clock *clock_domain_create(void (*read)(struct itt_clock_reading *, void *), void *context)
{
    struct itt_clock *clock = read ? calloc(1, sizeof *clock) : NULL;
    if (!clock)
        return NULL;
    *clock = (struct itt_clock){.read = read, .context = context};
    clock_read_again(clock);
    do
        clock->next = SHARED_READ(clocks);
    while (!SHARED_REPLACE(clocks, clock->next, clock));
    return clock;
}

static void clock_domain_reset(void)
{
    for (struct itt_clock *clock = SHARED_READ(clocks); clock; clock = clock->next)
        clock_read_again(clock);
}

/* A timestamp, or 0 for now. */
static u64 clock_time(const struct itt_clock *clock, u64 ticks)
{
    if (!clock || !clock->reading.frequency)
        return 0;
    return clock->start + (u64)((__int128)(i64)(ticks - clock->reading.base) * NS_PER_S / clock->reading.frequency);
}

static u64 get_timestamp(void)
{
    return clock_now();
}

/* Tasks, frames and marks */

static u64 id_hash(const struct itt_id *id)
{
    return id ? (id->words[0] * 0x9e3779b97f4a7c15 + id->words[1]) * 0x9e3779b97f4a7c15 + id->words[2] : 0;
}

static void log_event(enum itt_event_kind kind, struct itt_domain *domain, u64 time, u64 id, u32 name)
{
    itt_log((struct itt_event){.kind = kind, .domain = NAME_OF(domain), .time = time, .id = id, .name = name});
}

static void task_begin_ex(struct itt_domain *domain, const struct itt_clock *clock, u64 ticks, UNUSED struct itt_id id,
                          UNUSED struct itt_id parent, struct itt_string *name)
{
    log_event(ITT_TASK_BEGIN, domain, clock_time(clock, ticks), 0, NAME_OF(name));
}

static void task_begin(struct itt_domain *domain, struct itt_id id, struct itt_id parent, struct itt_string *name)
{
    task_begin_ex(domain, NULL, 0, id, parent, name);
}

static void task_begin_fn_ex(struct itt_domain *domain, const struct itt_clock *clock, u64 ticks,
                             UNUSED struct itt_id id, UNUSED struct itt_id parent, void *function)
{
    log_event(ITT_TASK_BEGIN, domain, clock_time(clock, ticks), (u64)function, 0);
}

static void task_begin_fn(struct itt_domain *domain, struct itt_id id, struct itt_id parent, void *function)
{
    task_begin_fn_ex(domain, NULL, 0, id, parent, function);
}

static void task_end_ex(struct itt_domain *domain, const struct itt_clock *clock, u64 ticks)
{
    log_event(ITT_TASK_END, domain, clock_time(clock, ticks), 0, 0);
}

static void task_end(struct itt_domain *domain)
{
    task_end_ex(domain, NULL, 0);
}

static void span_begin_ex(struct itt_domain *domain, const struct itt_clock *clock, u64 ticks, struct itt_id id,
                          UNUSED struct itt_id parent, struct itt_string *name)
{
    log_event(ITT_SPAN_BEGIN, domain, clock_time(clock, ticks), id_hash(&id), NAME_OF(name));
}

static void span_begin(struct itt_domain *domain, struct itt_id id, struct itt_id parent, struct itt_string *name)
{
    span_begin_ex(domain, NULL, 0, id, parent, name);
}

static void span_end_ex(struct itt_domain *domain, const struct itt_clock *clock, u64 ticks, struct itt_id id)
{
    log_event(ITT_SPAN_END, domain, clock_time(clock, ticks), id_hash(&id), 0);
}

static void span_end(struct itt_domain *domain, struct itt_id id)
{
    span_end_ex(domain, NULL, 0, id);
}

static void marker_ex(struct itt_domain *domain, const struct itt_clock *clock, u64 ticks, UNUSED struct itt_id id,
                      struct itt_string *name)
{
    log_event(ITT_MARK, domain, clock_time(clock, ticks), 0, NAME_OF(name));
}

static void marker(struct itt_domain *domain, struct itt_id id, struct itt_string *name)
{
    marker_ex(domain, NULL, 0, id, name);
}

static void frame_begin_v3(struct itt_domain *domain, const struct itt_id *id)
{
    log_event(ITT_FRAME_BEGIN, domain, 0, id_hash(id), 0);
}

static void frame_end_v3(struct itt_domain *domain, const struct itt_id *id)
{
    log_event(ITT_FRAME_END, domain, 0, id_hash(id), 0);
}

/* It is whole in itself, so its id need only differ from that of any other frame that is open. */
static void frame_submit_v3(struct itt_domain *domain, UNUSED const struct itt_id *id, u64 begin, u64 end)
{
    log_event(ITT_FRAME_BEGIN, domain, begin, (u64)&begin, 0);
    log_event(ITT_FRAME_END, domain, end == TIME_NONE ? 0 : end, (u64)&begin, 0);
}

static void frame_begin(struct itt_domain *frame)
{
    frame_begin_v3(frame, NULL);
}

static void frame_end(struct itt_domain *frame)
{
    frame_end_v3(frame, NULL);
}

/* An event is its name, and each thread has its own. */
static int event_start(u32 event)
{
    itt_log((struct itt_event){.kind = ITT_EVENT_BEGIN, .domain = event, .name = event, .id = (u64)pthread_self()});
    return 0;
}

static int event_end(u32 event)
{
    itt_log((struct itt_event){.kind = ITT_SPAN_END, .domain = event, .id = (u64)pthread_self()});
    return 0;
}

/* Control */

static void pause_all(void)
{
    itt_pause(true);
}

static void resume_all(void)
{
    itt_pause(false);
}

static void pause_scoped(int scope)
{
    if (scope & SCOPE_HOST)
        pause_all();
}

static void resume_scoped(int scope)
{
    if (scope & SCOPE_HOST)
        resume_all();
}

/* The table */

static void *find_function(const char *name, int group)
{
#define SAME(name)  \
    {               \
#name, name \
    }
    static const struct {
        const char *name;
        void *function;
    } functions[] = {
        SAME(domain_create),
        SAME(string_handle_create),
        SAME(thread_set_name),
        SAME(thr_name_set),
        SAME(clock_domain_create),
        SAME(clock_domain_reset),
        SAME(get_timestamp),
        SAME(task_begin),
        SAME(task_begin_ex),
        SAME(task_begin_fn),
        SAME(task_begin_fn_ex),
        SAME(task_end),
        SAME(task_end_ex),
        {"task_begin_overlapped", span_begin},
        {"task_begin_overlapped_ex", span_begin_ex},
        {"task_end_overlapped", span_end},
        {"task_end_overlapped_ex", span_end_ex},
        {"region_begin", span_begin},
        {"region_end", span_end},
        SAME(marker),
        SAME(marker_ex),
        SAME(frame_begin_v3),
        SAME(frame_end_v3),
        SAME(frame_submit_v3),
        {"frame_create", domain_create},
        SAME(frame_begin),
        SAME(frame_end),
        {"event_create", counted_name},
        SAME(event_start),
        SAME(event_end),
        {"pause", pause_all},
        {"detach", pause_all},
        {"resume", resume_all},
        SAME(pause_scoped),
        SAME(resume_scoped),
    };
    if (strncmp(name, "__itt_", strlen("__itt_")) != 0)
        return NULL;
    name += strlen("__itt_");
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (strcmp(name, functions[i].name) == 0)
            return functions[i].function;
    return itt_lock_function(name, group);
}

/* Each copy of the stub in the process calls this once. */
AGENT_EXPORT void __itt_api_init(struct itt_global *global, int groups) // NOLINT(bugprone-reserved-identifier)
{
    bool recording = itt_start();
    for (const struct itt_function *entry = global->functions; entry->name; entry++) {
        void *function = recording && entry->group & groups ? find_function(entry->name, entry->group) : NULL;
        *entry->pointer = function ? function : entry->fallback;
    }
}
