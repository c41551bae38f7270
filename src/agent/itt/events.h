/* The collector's way to the recorder: names, events and pauses. Any thread may call these. */
#pragma once

#include "agent/agent.h"
#include "agent/itt/protocol.h"

#pragma GCC visibility push(hidden)

/* Returns false if nobody is recording. The others need it to have returned true. */
bool itt_start(void);

const char *itt_jit_folder(void);

/* An ITT domain or string handle. Their layouts are fixed by the programs that hold them. */
struct itt_domain {
    volatile int flags;
    const char *text;
    void *wide_text;
    u32 name; /* This and the next are reserved for the collector. */
    void *spare;
    struct itt_domain *next;
};

struct itt_string {
    const char *text;
    void *wide_text;
    u32 name;
    void *spare;
    struct itt_string *next;
};

struct itt_name {
    struct itt_domain domain;
    struct itt_string string;
    struct itt_name *next;
    char text[];
};

/* The same pointer for the same text, for good. NULL if there is no memory. */
struct itt_name *itt_intern(const char *text, size_t length);

/* Fills in `sequence`, `logged`, `tid` and `after_loss`; and `time` if it is 0. */
void itt_log(struct itt_event event);

void itt_pause(bool paused);

#pragma GCC visibility pop
