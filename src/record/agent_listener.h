/* The socket on which agents hand over their blocks, and the clock that they share with the recorder. */
#pragma once

#include "agent/shared.h"
#include "record/instrument.h"

struct tick_reading {
    u64 ticks, timestamp;
};

/* The agents' clock and CLOCK_MONOTONIC, at one moment. */
struct tick_reading read_both_clocks(bool use_counter);

struct agent_listener {
    int fd; /* Readable when there may be something to receive. */
    int socket;
    u32_vec silent; /* Connections on which nothing has come yet. */
    char secret[AGENT_SECRET_LENGTH + 1];
    bool use_counter;
    struct tick_reading first, latest;
    double ns_per_tick;
};

struct agent_arrival {
    struct agent_greeting greeting;
    u32 pid;                     /* In the recorder's PID namespace. */
    struct agent_header *header; /* For the receiver to unmap. NULL if `greeting.error` is set. */
};

typedef VEC(struct agent_arrival) agent_arrivals;

/* Tells the agent of this name how to reach the listener. It must be closed even if this fails. */
MUST_USE struct error *agent_listener_open(struct agent_listener *listener, const char *name, environment *variables);
void agent_listener_close(struct agent_listener *listener);

/* Appends the blocks that have come, and measures the clock afresh. Never waits. */
void agent_listener_receive(struct agent_listener *listener, size_t block_size, agent_arrivals *arrivals);
