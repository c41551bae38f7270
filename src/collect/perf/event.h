/* Opening perf events, for both sources that use them. */
#pragma once

#include "collect/source.h"

typedef VEC(int) fd_vec;
void fd_vec_close(fd_vec *fds);

enum {
    PERF_EVERY_TASK = -1
};

struct perf_target {
    int task; /* A tid, 0 for spent, PERF_EVERY_TASK, or a cgroup's descriptor. */
    u32 cpu;
    bool cgroup;
};

/* An event that counts nothing, on spent's clock, whose records carry their event, task and time. */
struct perf_event_attr perf_dummy_attr(void);

/* Reports tasks, names and executable mappings. */
struct perf_event_attr perf_side_band_attr(void);

/* Sets in `attr` how this CPU counts the event. False if it does not: it is another kind of core. */
bool perf_encode(const struct event_spec *event, u32 cpu, struct perf_event_attr *attr);

/* The error says what would allow it. */
MUST_USE struct error *perf_open(const struct perf_event_attr *attr, struct perf_target target, int group_fd, int *fd);

/*
 * As perf_open(), with as little skid as the CPU can manage if `precise`: `attr->precise_ip` says what it got. An event
 * that the user did not name is no failure, but leaves a note and an `fd` of -1.
 */
MUST_USE struct error *perf_open_event(const struct event_spec *event, struct perf_event_attr *attr, bool precise,
                                       struct perf_target target, int group_fd, struct source *source, int *fd);

/* Every task, or those of the request's cgroup, whose descriptor is added to `fds`. */
MUST_USE struct error *perf_shared_target(const struct source_request *request, fd_vec *fds,
                                          struct perf_target *target);

/* Sends the event's records to the ring that `ring_fd` owns. */
MUST_USE struct error *perf_redirect(int fd, int ring_fd);

/* Opens and redirects an event, and adds it to `fds`. */
MUST_USE struct error *perf_open_into(const struct perf_event_attr *attr, struct perf_target target, int ring_fd,
                                      fd_vec *fds);

/* Fails if the kernel's timestamps are not on spent's clock. */
MUST_USE struct error *perf_check_clock(void);

/* The CPUs that are online, in order. */
MUST_USE struct error *perf_cpus(u32_vec *cpus);

/*
 * Chooses what drives sampling, and says so in `source`: the cycle counter where it interrupts by NMI, and otherwise
 * the timer, which unlike a maskable counter tells how long it was held off.
 */
void perf_choose_clock(const struct source_request *request, struct source *source, struct event_spec *clock);

/* Notes once that the kernel cut the sampling rate. */
void perf_note_throttling(struct source *source);
