/* How a recording was made, and how far to trust it. */
#include <math.h>

#include "base/figure.h"
#include "query/summary_parts.h"

#define WORTH_SAYING 0.05
#define FEW_SAMPLES 100

static u64 sum_tallies(const struct profile *profile, const char *name)
{
    u64 sum = 0;
    vec_each (tally, &profile->tallies)
        sum += strcmp(profile_text(profile, tally->name), name) == 0 ? tally->count : 0;
    return sum;
}

static void add_stack_findings(const struct profile *profile, struct summary *summary)
{
    static const struct {
        const char *tally, *cause;
    } endings[] = {
        {"stacks.copy_ended", "were deeper than the stack that was copied"},
        {"stacks.no_rule", "ran through code with no unwind information"},
        {"stacks.bad_frame", "had a frame that made no sense"},
    };
    u64 complete = sum_tallies(profile, "stacks.complete"), all = complete, most = 0;
    const char *cause = NULL;
    for (size_t at = 0; at < COUNT_OF(endings); at++) {
        u64 count = sum_tallies(profile, endings[at].tally);
        all += count;
        cause = count > most ? endings[at].cause : cause;
        most = max_u64(most, count);
    }
    summary->complete_share = all ? share_of(complete, all) : -1;
    if (share_of(all - complete, all) >= WORTH_SAYING)
        summary_add(summary, FINDING_WARNING, 0, "tree",
                    "%s of stacks are under " ROW_TRUNCATED ", so total times are too low; most %s.",
                    figure_share(share_of(all - complete, all)).text, cause);
}

static void add_source(const struct run *run, const struct profile *profile, struct summary *summary)
{
    summary->source = profile_text(profile, run->source);
    summary->rate = run->period_ns ? (double)NS_PER_S / (double)run->period_ns : 0;
    if (!run->source) /* The file was cut before it said. */
        return;
    char stacks[64] = "";
    /* Rounded down, so that only the truth reads as 100%. */
    if (summary->complete_share >= 0 && run->flags & RUN_STACKS)
        (void)snprintf(stacks, sizeof stacks, ", %s of stacks complete",
                       figure_share(floor(summary->complete_share * 1000) / 1000).text);
    summary_add(summary, FINDING_TRUST, 0, NULL, "Source %s, by %s at %s Hz: %s sample%s%s.", summary->source,
                run->flags & RUN_NMI                                  ? "NMI"
                : strstr(profile_text(profile, run->clock), "cycles") ? "cycle counter"
                                                                      : "timer",
                figure_count(llround(summary->rate)).text, figure_count((i64)summary->samples).text,
                summary->samples == 1 ? "" : "s", run->flags & RUN_STACKS ? stacks : ", no stacks");
}

/* Only brief threads can have pooled slices, so the others need not be read. */
static u64 pooled_time(const struct selection *selection)
{
    const struct weights *weights = selection->analysis->weights;
    u64 pooled = 0;
    for (u32 thread = 1; thread < selection->profile->threads.count; thread++) {
        if (!selection->threads[thread] || weights->times[thread].running / BRIEF_PERIODS > selection->analysis->period)
            continue;
        thread_each (slice, &weights->events[0], thread)
            if (slice->flags & SLICE_POOLED && slice->time >= selection->from && slice->time < selection->to &&
                selection_has_stack(selection, slice->stack))
                pooled += slice->weight;
    }
    return pooled / selection->divisor;
}

static u64 bracketed_time(const struct profile *profile, const struct function_times *times, const char *name)
{
    for (u32 function = 1; function < profile->functions.count; function++)
        if (profile->functions.items[function].flags & FUNCTION_BRACKETED &&
            strcmp(function_name(profile, function), name) == 0)
            return times->amounts[function].self;
    return 0;
}

static void add_estimates(const struct selection *selection, const struct function_times *times,
                          struct summary *summary)
{
    if (!summary->samples && summary->cpu / BRIEF_PERIODS < selection->analysis->period) {
        summary_add(summary, FINDING_HINT, 0, NULL,
                    "It used too little CPU time for a sample, which comes every %s. Give it more work, or raise -F.",
                    figure_duration((i64)selection->analysis->period).text);
        return;
    }
    double pooled = share_of(pooled_time(selection), summary->cpu);
    double unsampled = share_of(bracketed_time(selection->profile, times, ROW_UNSAMPLED), summary->cpu);
    if (pooled >= WORTH_SAYING && !selection->narrowed)
        summary_add(summary, FINDING_TRUST, 0, "report --by program",
                    "%s of the CPU time was in threads too brief for a sample of their own. It is exact, but its "
                    "functions are estimated from threads like them.",
                    figure_share(pooled).text);
    if (unsampled >= WORTH_SAYING && summary->samples >= FEW_SAMPLES)
        summary_add(summary, FINDING_TRUST, 0, "report --by program",
                    ROW_UNSAMPLED " is exact CPU time with no sample to place it, as in very brief threads%s.",
                    selection->analysis->run_flags & RUN_PER_CPU ? "" : "; the bpf source can place those");
    if (summary->samples && summary->samples < FEW_SAMPLES)
        summary_add(summary, FINDING_HINT, 0, "report",
                    "With so few samples, shares are rough. Run it for longer, or raise -F.");
}

void add_trust_findings(const struct selection *selection, const struct function_times *times, struct summary *summary)
{
    const struct profile *profile = selection->profile;
    add_stack_findings(profile, summary);
    add_source(vec_last(&profile->runs), profile, summary);
    if (selection->filter.weight == WEIGHT_CPU)
        add_estimates(selection, times, summary);
    summary->lost_records = sum_tallies(profile, "lost.records");
    u64 lost = bracketed_time(profile, times, ROW_LOST);
    if (summary->lost_records && lost)
        summary_add(summary, FINDING_WARNING, 0, NULL,
                    "%s records were dropped, so %s is " ROW_LOST ". A lower -F may help.",
                    figure_count((i64)summary->lost_records).text, figure_duration((i64)lost).text);
    else if (summary->lost_records)
        summary_add(summary, FINDING_WARNING, 0, NULL, "%s records were dropped. A lower -F may help.",
                    figure_count((i64)summary->lost_records).text);
    vec_each (run, &profile->runs) {
        if (run->flags & RUN_EXITED && run->exit_status)
            summary_add(summary, FINDING_WARNING, 0, NULL, "The program exited with status %u.", run->exit_status);
        if (run->paused_ns && run == vec_last(&profile->runs))
            summary_add(summary, FINDING_TRUST, 0, NULL, "Recording was paused for %s of the elapsed time.",
                        figure_duration((i64)run->paused_ns).text);
    }
    vec_each (note, &profile->notes)
        summary_add(summary, note->level == NOTE_WARNING ? FINDING_WARNING : FINDING_HINT, 0, NULL, "%s",
                    profile_text(profile, note->text));
}
