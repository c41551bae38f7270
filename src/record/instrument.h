/*
 * Something that adds to a run beside the source: locks, call counts, ITT, JIT names. Each is one REGISTER(instrument,
 * ...) in its own file. Every hook but `open` and `close` may be NULL. All are called on the recording thread.
 */
#pragma once

#include "record/recorder.h"

/* The environment that the launched program will get, as "NAME=VALUE" strings that it owns. */
typedef VEC(char *) environment;

/* The value, or NULL. */
const char *environment_get(const environment *variables, const char *name);
void environment_set(environment *variables, const char *name, const char *value);

struct instrument {
    /*
     * Called before the program starts. Leaves `*self` NULL if the options do not ask for this instrument.
     * `variables` is NULL if no program is being launched.
     */
    struct error *(*open)(struct recorder *recorder, environment *variables, void **self);
    /* A descriptor that is readable when `drain` should be called at once. */
    int (*fd)(void *self);
    /* Sees each RAW_TASK, RAW_EXEC, RAW_MAP and RAW_EXIT, after the recorder has applied it. */
    void (*observe)(void *self, const struct raw_event *event);
    /* Called at least every 50 ms. The recorder knows every task and mapping from before the timestamp `known`. */
    void (*drain)(void *self, u64 known);
    /* Called before each chunk is written, about once a second, to bring running totals up to date. */
    void (*flush)(void *self);
    /* The frame for a runtime address that no readable file backs, or 0 to pass. */
    u32 (*place)(void *self, u32 process, u64 time, u64 address);
    /*
     * Moves a copy of the registers out of code that the instrument put in anonymous memory, before unwinding. Returns
     * a frame to stand for that code, or 0.
     */
    u32 (*divert)(void *self, u32 process, u64 time, struct registers *registers);
    /* The true return address, for one that the instrument replaced at `slot_address`; or the same to pass. */
    u64 (*repair_return)(void *self, u32 process, u64 time, u64 return_address, u64 slot_address);
    /* Called when recording is paused or resumed. */
    void (*pause)(void *self, bool paused);
    /* Called once, after the last raw event. */
    void (*finish)(void *self);
    void (*close)(void *self);
};

/* Opens every instrument that the options ask for. The recorder owns them from then on. */
MUST_USE struct error *recorder_open_instruments(struct recorder *recorder, environment *variables);
