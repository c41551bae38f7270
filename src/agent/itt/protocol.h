/* What the collector of --itt and the recorder agree on. Times are timestamps. */
#pragma once

#include "agent/shared.h"

/* The channel's variable. Its setting is the folder for jitdump files. */
#define ITT_VARIABLE "SPENT_ITT"

/* The one request. The program waits, so that recording has resumed by the time that it goes on. */
struct pause_request {
    u64 time, paused;
};

enum itt_event_kind {
    ITT_TASK_BEGIN, /* Tasks nest within a thread. With no name, `id` is the address of the task's function. */
    ITT_TASK_END,
    ITT_SPAN_BEGIN, /* A task that is matched by its domain and id, and may overlap others. */
    ITT_SPAN_END,
    ITT_EVENT_BEGIN, /* Likewise, but a moment unless it is ended. */
    ITT_FRAME_BEGIN,
    ITT_FRAME_END,
    ITT_MARK,
    ITT_THREAD_NAME,
};

struct itt_event {
    u64 sequence;     /* One more than its place in the stream. Written last. */
    u64 logged, time; /* They differ if the program gave its own time. */
    u64 id;
    u32 name, domain; /* Offsets in `names`, or 0. */
    u32 tid;
    u16 kind;
    u16 after_loss; /* Events of this thread were dropped just before it. */
};

enum {
    ITT_EVENT_LIMIT = 1 << 18,
    ITT_NAMES_SIZE = 1 << 24,
    ITT_NAME_LIMIT = 1024,
};

struct shared_itt {
    u64 head, dropped;
    u64 names_size; /* It may count past the end. */
    u64 tail __attribute__((aligned(64)));
    struct itt_event events[ITT_EVENT_LIMIT] __attribute__((aligned(64)));
    char names[ITT_NAMES_SIZE];
};

static const struct agent_layout itt_layout = {.process_size = sizeof(struct shared_itt)};
