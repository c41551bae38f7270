/* The summary's sentences about the lock that cost most. */
#include "base/figure.h"
#include "base/registry.h"
#include "query/lock_figures.h"
#include "query/summary.h"

/* Waiting for a lock is worth a sentence from one part in this many of the elapsed time. */
#define NOTABLE_RATIO 100

/* What one function did while it held one lock. */
struct hold_account {
    double by_state[STATE_UNKNOWN + 1], known;
    struct holder_activity main; /* With its time in that system call, wherever it was. */
};

/* Sleeping under a lock is the likelier mistake, so it is named even when it is the smaller part. */
static enum thread_state telling_state(const struct hold_account *account)
{
    const double *times = account->by_state;
    if (times[STATE_BLOCKED] > (times[STATE_BLOCKED] + times[STATE_RUNNING]) / 5)
        return STATE_BLOCKED;
    return times[STATE_RUNNABLE] > account->known / 2 ? STATE_RUNNABLE : STATE_RUNNING;
}

static struct hold_account account_for(const struct selection *selection, const struct lock_sums *sums,
                                       const struct lock_figures *culprit)
{
    AUTO(free) bool *only = NEW_ARRAY(bool, sums->names->locks.count);
    only[culprit->lock] = true;
    AUTO(vec_free) holder_activities activities = {0};
    lock_holder_activities(selection, sums->names, only, &activities);
    struct hold_account account = {.main.state = STATE_UNKNOWN};
    vec_each (activity, &activities) {
        if (activity->holder == culprit->function) {
            account.by_state[activity->state] += activity->time;
            account.known += activity->state == STATE_UNKNOWN ? 0 : activity->time;
        }
    }
    enum thread_state state = telling_state(&account);
    struct holder_activity *main = &account.main;
    vec_each (activity, &activities) {
        if (activity->holder != culprit->function || activity->state != state)
            continue;
        if (main->state == STATE_UNKNOWN)
            *main = *activity;
        else if (main->syscall && activity->syscall == main->syscall)
            main->time += activity->time;
    }
    return account;
}

/* Such as " while blocked in fdatasync (95% of its hold time)", for the caller to free. */
static char *describe_hold(const struct selection *selection, const struct lock_sums *sums,
                           const struct lock_figures *culprit)
{
    static const char *const states[] = {"running", "preempted", "blocked"};
    struct hold_account account = account_for(selection, sums, culprit);
    struct holder_activity main = account.main;
    if (main.state == STATE_UNKNOWN || (main.state == STATE_RUNNING && !main.function))
        return text_copy("");
    AUTO(free) char *function = lock_name_from_function(selection->profile, main.function);
    const char *place = profile_text(selection->profile, main.syscall);
    if (!*place && main.function != culprit->function && *function != '[')
        place = function;
    double unknown = account.by_state[STATE_UNKNOWN];
    AUTO(free) char *share = text_format(" (%.0f%% of its hold time)", 100 * main.time / (account.known + unknown));
    return text_format(" while %s%s%s%s", states[main.state], *place ? " in " : "", place,
                       unknown < account.known / 10 ? share : "");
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
        if (some_locks_are_untraced(selection->profile))
            return;
        if (wait)
            summary_add(summary, FINDING_LOCK, 0, "locks", "No traced lock cost more than %s of waiting.",
                        figure_duration((i64)wait).text);
        else
            summary_add(summary, FINDING_LOCK, 0, "locks", "No traced lock was contended.");
        return;
    }

    AUTO(free) const struct lock_figures **culprits = lock_sums_culprits(sums);
    const struct lock_figures *culprit = culprits[worst->lock];
    AUTO(free)
    char *waited = text_format("Threads waited %s for %s%s%s %s.", figure_duration((i64)wait).text,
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
                "%s %s holds that lock%s, and caused %.0f%% of the waiting.%s", waited, holder, meanwhile, 100 * share,
                worst->handover / selection->divisor > wait / 2
                    ? " For most of it the lock was free again, and the waiters were not yet running."
                    : "");
}

static const struct summary_part lock_findings = {add_lock_findings};
REGISTER(summary_part, lock_findings);
