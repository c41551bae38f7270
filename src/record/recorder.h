/* Turns one run's raw events into rows of a profile, and writes them out as it goes. One thread only. */
#pragma once

#include <poll.h>

#include "profile/writer.h"
#include "record/naming.h"
#include "record/options.h"

/* What the runs of one recording share. */
struct recording {
    const struct record_options *options;
    struct profile *profile;
    struct writer *writer;
    struct binaries *binaries;
    struct naming *naming;
    struct unwinder *unwinder;
};

/* Starts a recording on an empty file. Borrows the descriptor and the options. */
MUST_USE struct error *recording_open(int fd, const struct record_options *options, struct recording **recording);
/* Waits a little for the last names, and returns how many frames still lack one. */
size_t recording_await_names(struct recording *recording);
/* Waits for the last names, and writes them. */
MUST_USE struct error *recording_finish(struct recording *recording);
void recording_free(struct recording *recording);
DEFINE_CLEANUP(struct recording, recording_free)

struct recorder;
typedef VEC(struct pollfd) pollfd_vec;

/*
 * Starts a run, whose row begins as a copy of `run`. `origin` is the timestamp of its time 0. Unless it is `live`, as
 * in an import, the events' tasks are never looked up in /proc, and events are numbered as the profile's rows.
 */
struct recorder *recorder_new(struct recording *recording, const struct run *run, u64 origin, bool live);
void recorder_free(struct recorder *recorder);
DEFINE_CLEANUP(struct recorder, recorder_free)

struct raw_sink recorder_sink(struct recorder *recorder);

/* Moves time 0 to now, and takes events from `source`, which it borrows. `launched` is about to exec, or is 0. */
void recorder_start(struct recorder *recorder, struct source *source, u32 launched);

/* Adds the descriptors that are readable when a drain is due. */
void recorder_descriptors(struct recorder *recorder, pollfd_vec *descriptors);

/* Takes what the source and the instruments have. Returns a timestamp before which nothing more will come. */
u64 recorder_drain(struct recorder *recorder, bool last);

/* Whether any task is still alive. */
bool recorder_has_tasks(const struct recorder *recorder);

/* A named moment, for the timeline. */
void recorder_mark(struct recorder *recorder, u64 now, const char *name);

/* Writes out everything up to the timestamp `now`. */
MUST_USE struct error *recorder_flush(struct recorder *recorder, u64 now);

/* Ends the run at the timestamp `now`. `reaped_cpu_ns` is wait4's total for the whole tree, or 0. */
void recorder_finish(struct recorder *recorder, u64 now, u64 reaped_cpu_ns);

/* While paused, no time or sample is recorded. */
void recorder_pause(struct recorder *recorder, u64 now, bool paused);
bool recorder_is_paused(const struct recorder *recorder);

/* For instruments. Times are timestamps, and may lie in the past. */

struct recording *recorder_recording(struct recorder *recorder);
u32 recorder_run(const struct recorder *recorder);

/* A timestamp as a time within the run. */
u64 recorder_time(const struct recorder *recorder, u64 timestamp);

/* The row of the process or thread that had this id at that time, or 0. */
u32 recorder_process(struct recorder *recorder, u32 pid, u64 time);
u32 recorder_thread(struct recorder *recorder, u32 tid, u64 time);

/* The frame for a runtime address within an instruction. */
u32 recorder_frame(struct recorder *recorder, u32 process, u64 time, u64 address);

/* Unwinds and interns a stack. */
u32 recorder_stack(struct recorder *recorder, u32 process, u64 time, const struct raw_stack *stack);

/* The file whose code or data holds a runtime address, and the ELF address; or NULL. */
struct binary *recorder_binary(struct recorder *recorder, u32 process, u64 time, u64 address, u64 *elf_address);

/* Each run of frames in this file becomes the one bracketed frame `row`. */
void recorder_fold(struct recorder *recorder, struct binary *binary, const char *row);

/* Gives a thread a name that the kernel's no longer replaces. */
void recorder_name_thread(struct recorder *recorder, u32 row, const char *name);

/* Adds to one of the run's tallies. */
void recorder_tally(struct recorder *recorder, const char *name, u64 count);
