#include "agent/itt/events.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "agent/channel.h"
#include "agent/system_call.h"

enum {
    BUCKET_COUNT = 1 << 14
};

static struct channel channel;
static struct shared_itt *shared;
static char *jit_folder;
static struct itt_name *buckets[BUCKET_COUNT];
static __thread u32 own_tid;
static __thread bool has_lost;

static void inherit(struct agent_header *child, struct agent_header *parent)
{
    struct shared_itt *to = agent_process_area(child), *from = agent_process_area(parent);
    to->names_size = SHARED_READ(from->names_size);
    memcpy(to->names, from->names, min_u64(to->names_size + 1, ITT_NAMES_SIZE));
    own_tid = 0;
}

static void start_once(void)
{
    const char *setting = channel_find(&channel, ITT_VARIABLE);
    if (setting && (jit_folder = strdup(setting)) && agent_start("itt", &itt_layout, inherit))
        shared = agent_process_area(agent.header);
}

bool itt_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_once);
    return shared;
}

const char *itt_jit_folder(void)
{
    return jit_folder;
}

/* Offset 0 stays empty, and stands for the names that found no room. */
static u32 share_name(const char *text, size_t length)
{
    length = min_u64(length, ITT_NAME_LIMIT - 1);
    u64 offset = *agent.attached ? SHARED_ADD(shared->names_size, length + 1) + 1 : ITT_NAMES_SIZE;
    if (offset + length >= ITT_NAMES_SIZE)
        return 0;
    memcpy(shared->names + offset, text, length);
    return (u32)offset;
}

static struct itt_name *name_new(const char *text, size_t length)
{
    struct itt_name *name = calloc(1, sizeof *name + length + 1);
    if (name) {
        memcpy(name->text, text, length);
        name->domain = (struct itt_domain){.flags = 1, .text = name->text, .name = share_name(text, length)};
        name->string = (struct itt_string){.text = name->text, .name = name->domain.name};
    }
    return name;
}

/* No lock, which a fork could leave held. */
struct itt_name *itt_intern(const char *text, size_t length)
{
    u32 hash = 2166136261;
    for (size_t at = 0; at < length; at++)
        hash = (hash ^ (u8)text[at]) * 16777619;
    struct itt_name *fresh = NULL;
    for (struct itt_name **link = &buckets[hash % BUCKET_COUNT];; link = &(*link)->next) {
        if (!SHARED_READ(*link)) {
            fresh = fresh ? fresh : name_new(text, length);
            if (!fresh || SHARED_REPLACE(*link, NULL, fresh))
                return fresh;
        }
        if (strncmp((*link)->text, text, length) == 0 && !(*link)->text[length]) {
            free(fresh);
            return *link;
        }
    }
}

void itt_log(struct itt_event event)
{
    if (!*agent.attached)
        return;
    u64 place;
    do {
        place = SHARED_READ(shared->head);
        if (excess(place, SHARED_READ(shared->tail)) >= ITT_EVENT_LIMIT) {
            SHARED_ADD(shared->dropped, 1);
            has_lost = true;
            return;
        }
    } while (!SHARED_REPLACE(shared->head, place, place + 1));

    if (!own_tid)
        own_tid = (u32)SYSTEM_CALL(gettid, 0);
    event.logged = clock_now();
    event.time = event.time ? event.time : event.logged;
    event.tid = own_tid;
    event.after_loss = has_lost;
    has_lost = false;
    struct itt_event *slot = &shared->events[place % ITT_EVENT_LIMIT];
    *slot = event;
    SHARED_WRITE(slot->sequence, place + 1);
}

void itt_pause(bool paused)
{
    struct pause_request request = {clock_now(), paused};
    int connection = channel_connect(&channel);
    if (connection < 0)
        return;
    channel_ask(&channel, connection, (struct iovec){&request, sizeof request}, (struct iovec){0});
    SYSTEM_CALL(close, connection);
}
