/* What the summary says of waiting, idle threads, serial time and spinning. */
#include "base/figure.h"
#include "query/groups.h"
#include "query/stacks.h"
#include "query/summary_parts.h"
#include "query/visit.h"
#include "query/waits.h"

#define MOSTLY 0.5
#define MUCH 0.25
#define WORTH_SAYING 0.1

/* Threads that wait like this have nothing to do, which is not contention. */
static bool is_idle(enum wait_reason reason)
{
    return reason == WAIT_CONDITION || reason == WAIT_CHILD || reason == WAIT_POLL;
}

static const char *words_for(enum wait_reason reason)
{
    static const char *const words[] = {
        [WAIT_OTHER] = "was blocked",
        [WAIT_LOCK] = "waited for a lock",
        [WAIT_CONDITION] = "waited on a condition",
        [WAIT_FUTEX] = "waited on a futex",
        [WAIT_SLEEP] = "slept",
        [WAIT_DISK] = "waited for the disk",
        [WAIT_PIPE] = "waited on a pipe",
        [WAIT_SOCKET] = "waited on a socket",
        [WAIT_POLL] = "waited for input",
        [WAIT_CHILD] = "waited for a child",
        [WAIT_PAGE_FAULT] = "waited for page faults",
        [WAIT_TERMINAL] = "waited on the terminal",
    };
    return words[reason];
}

static void add_wait(const struct selection *selection, const struct wait_group *wait, struct summary *summary)
{
    const struct profile *profile = selection->profile;
    AUTO(free)
    char *object = wait->key.object ? text_format(" on %s", profile_text(profile, wait->key.object)) : text_copy("");
    AUTO(free)
    char *call =
        wait->key.syscall ? text_format(" (%s%s)", profile_text(profile, wait->key.syscall), object) : text_copy("");
    summary_add(summary, FINDING_WAITING, wait->key.function, "waits", "Main wait: %s %s for %s%s.",
                summary_function_name(summary, profile, wait->key.function), words_for(wait->key.reason),
                figure_duration((i64)wait->blocked).text, call);
}

static void add_idle_threads(const struct selection *selection, struct summary *summary)
{
    AUTO(vec_free) wait_group_vec waits = group_waits(selection, WAIT_FIELD_THREAD | WAIT_FIELD_SYSCALL);
    AUTO(map_free) MAP(u32, bool) threads = {0};
    u64 idle = 0;
    vec_each (wait, &waits) {
        /* A shell or a make that waits for its processes is not a pool. */
        bool joins = strstr(profile_text(selection->profile, wait->key.syscall), "futex");
        bool first = selection->profile->threads.items[wait->key.thread].tid ==
                     thread_process(selection->profile, wait->key.thread)->pid;
        if (!wait->key.described || !is_idle(wait->key.reason) || (first && !joins))
            continue;
        idle += wait->blocked;
        if (!thread_run(selection->profile, wait->key.thread)->repeat)
            *map_at(&threads, wait->key.thread) = true;
    }
    if (share_of(idle, summary->elapsed) >= MUCH)
        summary_add(summary, FINDING_IDLE, 0, "waits --by thread",
                    "%zu thread%s idle for %s in all (pools and joins, not contention).", threads.count,
                    threads.count == 1 ? " was" : "s were", figure_duration((i64)idle).text);
}

/*
 * Waiting for a CPU that is known only as a total, with no switches to place it. It may lie anywhere, so claims that
 * threads were blocked, or ran alone, must hold without it.
 */
static u64 unplaced_runnable(const struct selection *selection, const struct load_histogram *load)
{
    const struct weights *weights = selection->analysis->weights;
    u64 runnable = 0;
    for (u32 thread = 1; thread < selection->profile->threads.count; thread++)
        if (selection->threads[thread] && !thread_has_switches(&weights->states, thread))
            runnable += weights->times[thread].runnable;
    return scale_u64(runnable / selection->divisor, load->elapsed, max_u64(selection->analysis->elapsed, 1));
}

static void add_waiting(const struct selection *selection, const struct load_histogram *load,
                        const wait_group_vec *waits, struct summary *summary)
{
    u64 paused = vec_last(&selection->profile->runs)->paused_ns;
    u64 queued = load->queued + unplaced_runnable(selection, load);
    double asleep = share_of(excess(load->by_running.items[0], queued + paused), excess(load->elapsed, paused));
    bool mostly = asleep > MOSTLY && load->elapsed > 20 * NS_PER_MS && selection_has_every_task(selection);
    const struct wait_group *longest = NULL, *longest_idle = NULL;
    vec_each (wait, waits) {
        /* A lock that was traced has a finding of its own. */
        if (selection->analysis->run_flags & RUN_LOCKS && wait->key.reason == WAIT_LOCK && !wait->key.object)
            continue;
        const struct wait_group **best = is_idle(wait->key.reason) ? &longest_idle : &longest;
        /* A parent waits as long as its child does, and the child's wait is the cause. */
        bool better = !*best || ((*best)->key.reason == WAIT_CHILD && wait->key.reason != WAIT_CHILD &&
                                 wait->blocked > (*best)->blocked / 4);
        *best = better && wait->key.described ? wait : *best;
    }
    if (mostly)
        summary_add(summary, FINDING_WAITING, 0, "waits",
                    "Mostly waiting: every thread was blocked for %s of the elapsed time.%s", figure_share(asleep).text,
                    longest || longest_idle || selection->analysis->run_flags & RUN_WAITS ? ""
                                                                                          : " --waits shows what for.");
    if (selection->analysis->run_flags & RUN_WHOLE_SYSTEM)
        return;
    if (longest && share_of(longest->blocked, summary->elapsed) >= WORTH_SAYING && load->elapsed > 20 * NS_PER_MS)
        add_wait(selection, longest, summary);
    else if (mostly && longest_idle)
        add_wait(selection, longest_idle, summary);
    if (longest_idle)
        add_idle_threads(selection, summary);
}

static void add_if_alone(void *context, const struct slice *slice)
{
    if (slice_utilisation(slice) != UTILISATION_OVER && slice_running(slice) == 1)
        ((struct amount *)context)[slice->stack].weight += slice->weight;
}

/* The function of the user's own that has most of the weight, with what it spent in libraries. */
static struct ranked heaviest_user_function(const struct selection *selection, const struct amount *by_stack)
{
    const struct profile *profile = selection->profile;
    AUTO(free) u64 *weights = NEW_ARRAY(u64, profile->functions.count);
    struct ranked best = {0};
    for (u32 stack = 1; stack < profile->stacks.count; stack++) {
        if (!by_stack[stack].weight)
            continue;
        u32 function = stack_user_function(selection->analysis, stack, selection->filter.no_inline);
        weights[function] += by_stack[stack].weight;
        best = weights[function] > best.weight ? (struct ranked){weights[function], function} : best;
    }
    return best;
}

static void add_serial_time(const struct selection *selection, const struct load_histogram *load,
                            struct summary *summary)
{
    u64 alone = excess(load->by_running.count > 1 ? load->by_running.items[1] : 0, load->alone_by_force);
    u64 together = excess(load->elapsed, load->by_running.items[0] + alone);
    double serial = share_of(excess(alone, unplaced_runnable(selection, load)), load->elapsed);
    bool tried = summary->threads > 1 &&
                 (share_of(together, load->elapsed) >= 0.02 || summary->threads > summary->processes + 1);
    if (summary->cpus < 2 || !tried || serial < MUCH || !selection_has_every_task(selection))
        return;
    AUTO(free) struct amount *by_stack = NEW_ARRAY(struct amount, selection->profile->stacks.count);
    selection_visit_inline(selection, 0, add_if_alone, by_stack);
    struct ranked top = heaviest_user_function(selection, by_stack);
    AUTO(free)
    char *where = share_of(top.weight, alone) < MUCH
                      ? text_copy("")
                      : text_format(", %s of it in %s", figure_duration((i64)min_u64(top.weight, alone)).text,
                                    summary_function_name(summary, selection->profile, top.id));
    summary_add(summary, FINDING_SERIAL, top.id, "threads", "%s: one thread ran alone for %s of the elapsed time%s.",
                serial > MOSTLY ? "Mostly serial" : "Partly serial", figure_share(serial).text, where);
}

static void add_spinning(const struct selection *selection, const struct function_times *times, struct summary *summary)
{
    double spin = share_of(times->details[0].by_effort[EFFORT_SPIN], summary->cpu);
    double overhead = share_of(times->details[0].by_effort[EFFORT_OVERHEAD], summary->cpu);
    if (overhead >= WORTH_SAYING)
        summary_add(summary, FINDING_SERIAL, 0, "threads --functions",
                    "%s of the CPU time was in the threading runtime, as when work is split unevenly or too finely.",
                    figure_share(overhead).text);
    if (spin < WORTH_SAYING || selection->filter.weight != WEIGHT_CPU)
        return;
    AUTO(free) struct amount *by_stack = NEW_ARRAY(struct amount, selection->profile->stacks.count);
    for (size_t stack = 1; stack < selection->profile->stacks.count; stack++)
        if (selection->analysis->stack_efforts[stack] == EFFORT_SPIN)
            by_stack[stack] = times->by_stack[stack];
    u32 top = heaviest_user_function(selection, by_stack).id;
    summary_add(summary, FINDING_SERIAL, top, "threads --functions",
                "%s of the CPU time went on spinning and synchronising, most of all in %s.%s", figure_share(spin).text,
                summary_function_name(summary, selection->profile, top),
                selection->analysis->run_flags & RUN_LOCKS ? "" : " --locks shows who held the lock.");
}

static void add_denied_time(const struct selection *selection, struct summary *summary)
{
    struct thread_times sum = {0};
    for (u32 thread = 1; thread < selection->profile->threads.count; thread++) {
        if (!selection->threads[thread])
            continue;
        sum.running += selection->analysis->weights->times[thread].running;
        sum.runnable += selection->analysis->weights->times[thread].runnable;
        sum.stolen += selection->analysis->weights->times[thread].stolen;
    }
    if (sum.running < 20 * NS_PER_MS || selection->from || selection->to != UINT64_MAX)
        return;
    if (share_of(sum.runnable, sum.running) >= MUCH)
        summary_add(summary, FINDING_TRUST, 0, "threads", "Threads waited %s for a CPU: more wanted to run than could.",
                    figure_duration((i64)(sum.runnable / selection->divisor)).text);
    if (share_of(sum.stolen, sum.running) >= WORTH_SAYING)
        summary_add(summary, FINDING_TRUST, 0, "threads", "The hypervisor or interrupts took %s from running threads.",
                    figure_duration((i64)(sum.stolen / selection->divisor)).text);
}

static void add_idle_cpus(const struct selection *selection, struct summary *summary)
{
    AUTO(vec_free) u64_vec by_cpu = idle_time_by_cpu(selection);
    u64 idle = 0;
    vec_each (time, &by_cpu)
        idle += *time;
    if (by_cpu.count)
        summary_add(summary, FINDING_IDLE, 0, "report --by cpu", "The CPUs were idle for %s of the time.",
                    figure_share(share_of(idle, idle + summary->cpu)).text);
}

void add_thread_findings(const struct selection *selection, const struct function_times *times,
                         const wait_group_vec *waits, struct summary *summary)
{
    if (selection->analysis->run_flags & RUN_WHOLE_SYSTEM && selection_has_every_task(selection))
        add_idle_cpus(selection, summary);
    else
        add_waiting(selection, &times->load, waits, summary);
    if (!(selection->analysis->run_flags & RUN_WHOLE_SYSTEM) && selection->filter.weight == WEIGHT_CPU)
        add_serial_time(selection, &times->load, summary);
    add_spinning(selection, times, summary);
    add_denied_time(selection, summary);
}
