/* The summary's sentences about the lock that cost most. */
#include "base/figure.h"
#include "base/registry.h"
#include "query/lock_figures.h"
#include "query/summary.h"

/* Waiting for a lock is worth a sentence from one part in this many of the elapsed time. */
#define NOTABLE_RATIO 100

/* What the holder did most, with its time in that state and system call wherever it was; and all its time. */
static struct holder_activity main_activity(const struct selection *selection, const struct lock_sums *sums,
                                            const struct lock_figures *culprit, double *whole)
{
    AUTO(free) bool *only = NEW_ARRAY(bool, sums->names->locks.count);
    only[culprit->lock] = true;
    AUTO(vec_free) holder_activities activities = {0};
    lock_holder_activities(selection, sums->names, only, &activities);
    double by_state[STATE_PAUSED + 1] = {0};
    *whole = 0;
    vec_each (activity, &activities) {
        by_state[activity->state] += activity->holder == culprit->function ? activity->time : 0;
        *whole += activity->holder == culprit->function ? activity->time : 0;
    }
    /* Sleeping under a lock is the likelier mistake, so it is named even when it is the smaller part. */
    u32 state = by_state[STATE_BLOCKED] > *whole / 5    ? STATE_BLOCKED
                : by_state[STATE_RUNNABLE] > *whole / 2 ? STATE_RUNNABLE
                                                        : STATE_RUNNING;
    struct holder_activity main = {.state = STATE_UNKNOWN};
    vec_each (activity, &activities) {
        if (activity->holder != culprit->function || activity->state != state)
            continue;
        if (main.state == STATE_UNKNOWN || (state == STATE_BLOCKED && !main.syscall && activity->syscall))
            main = *activity;
        else if (state == STATE_BLOCKED ? activity->syscall == main.syscall : activity->function == main.function)
            main.time += activity->time;
    }
    return main;
}

/* Such as " while blocked in fdatasync (95% of its hold time)", for the caller to free. */
static char *describe_hold(const struct selection *selection, const struct lock_sums *sums,
                           const struct lock_figures *culprit)
{
    const struct profile *profile = selection->profile;
    double whole;
    struct holder_activity main = main_activity(selection, sums, culprit, &whole);
    if (main.state == STATE_UNKNOWN || (main.state == STATE_RUNNING && !main.function))
        return text_copy("");
    AUTO(free) char *function = lock_name_from_function(profile, main.function);
    const char *place = main.syscall ? profile_text(profile, main.syscall) : main.function && *function != '[' ? function : "";
    const char *state = main.state == STATE_BLOCKED ? "blocked" : main.state == STATE_RUNNING ? "running" : "preempted";
    if (main.function == culprit->function && !main.syscall)
        place = "";
    return text_format(" while %s%s%s (%.0f%% of its hold time)", state, *place ? " in " : "", place,
                       100 * main.time / whole);
}

static void add_lock_findings(const struct selection *selection, struct summary *summary)
{
    if (!selection->profile->locks.uses.count)
        return;
    AUTO(lock_sums_free) struct lock_sums *sums = NULL;
    AUTO(error_free) struct error *error = lock_sums_new(selection, NULL, &sums);
    if (error || !sums->locks.count)
        return;
    const struct lock_figures *worst = &sums->locks.items[0];
    const struct named_lock *lock = &sums->names->locks.items[worst->lock];
    u64 wait = lock->idle ? 0 : worst->phases[LOCK_WAITING].total / selection->divisor;
    if (wait <= summary->elapsed / NOTABLE_RATIO) {
        if (!some_locks_are_untraced(selection->profile))
            summary_add(summary, FINDING_LOCK, 0, "locks", "No traced lock cost more than %s of waiting.",
                        figure_duration((i64)wait).text);
        return;
    }

    AUTO(free) const struct lock_figures **culprits = lock_sums_culprits(sums);
    const struct lock_figures *culprit = culprits[worst->lock];
    AUTO(free) char *waited = text_format("Threads waited %s for %s%s%s %s.", figure_duration((i64)wait).text,
                                          lock->flags & LOCK_KERNEL ? "the kernel's " : "the ",
                                          worst->lock ? lock_kind_name(lock) : "lock", worst->lock ? "" : " in", worst->name);
    if (!culprit || !culprit->function) {
        summary_add(summary, FINDING_LOCK, 0, "locks --by site", "%s", waited);
        return;
    }
    AUTO(free) char *holder = lock_name_from_function(selection->profile, culprit->function);
    AUTO(free) char *meanwhile = describe_hold(selection, sums, culprit);
    double share = (double)min_u64(culprit->blamed / selection->divisor, wait) / (double)wait;
    summary_add(summary, FINDING_LOCK, culprit->function, "locks --by site",
                "%s %s holds that lock%s, and caused %.0f%% of the waiting.", waited, holder, meanwhile, 100 * share);
}

static const struct summary_part lock_findings = {add_lock_findings};
REGISTER(summary_part, lock_findings);
