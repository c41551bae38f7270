/* The lock tables. */
#include "query/cells.h"
#include "query/lock_figures.h"

/* Each measure of a phase has the waiting one first, so that adding an enum lock_phase picks one. */
enum field {
    FIELD_TOTAL,
    FIELD_MEAN = FIELD_TOTAL + 2,
    FIELD_P99 = FIELD_MEAN + 2,
    FIELD_MAX = FIELD_P99 + 2,
    FIELD_LOCK = FIELD_MAX + 2,
    FIELD_KIND,
    FIELD_FUNCTION,
    FIELD_FILE,
    FIELD_LINE,
    FIELD_CULPRIT,
    FIELD_INSTANCES,
    FIELD_ACQUIRED,
    FIELD_CONTENDED,
    FIELD_FAILED,
    FIELD_CONTENDED_SHARE,
    FIELD_UTILISATION,
    FIELD_SPIN,
    FIELD_HOLD_BLOCKED,
    FIELD_BLAMED,
    FIELD_HANDOVER,
    FIELD_COUNT,
};

static const struct column columns[FIELD_COUNT] = {
    [FIELD_TOTAL + LOCK_WAITING] = {"wait_s", COLUMN_SECONDS, "Wait", false},
    [FIELD_TOTAL + LOCK_HOLDING] = {"hold_s", COLUMN_SECONDS, "Hold", false},
    [FIELD_MEAN + LOCK_WAITING] = {"wait_mean_s", COLUMN_SECONDS, "Mean wait", false},
    [FIELD_MEAN + LOCK_HOLDING] = {"hold_mean_s", COLUMN_SECONDS, "Mean hold", false},
    [FIELD_P99 + LOCK_WAITING] = {"wait_p99_s", COLUMN_SECONDS, "p99 wait", false},
    [FIELD_P99 + LOCK_HOLDING] = {"hold_p99_s", COLUMN_SECONDS, "p99 hold", false},
    [FIELD_MAX + LOCK_WAITING] = {"wait_max_s", COLUMN_SECONDS, "Max wait", false},
    [FIELD_MAX + LOCK_HOLDING] = {"hold_max_s", COLUMN_SECONDS, "Max hold", false},
    [FIELD_LOCK] = {"lock", COLUMN_FUNCTION, "Lock", false},
    [FIELD_KIND] = {"kind", COLUMN_TEXT, "Kind", false},
    [FIELD_FUNCTION] = {"function", COLUMN_FUNCTION, "Function", false},
    [FIELD_FILE] = {"file", COLUMN_TEXT, NULL, false},
    [FIELD_LINE] = {"line", COLUMN_ID, NULL, false},
    [FIELD_CULPRIT] = {"culprit", COLUMN_FUNCTION, "Most blamed", false},
    [FIELD_INSTANCES] = {"instances", COLUMN_COUNT, "Locks", false},
    [FIELD_ACQUIRED] = {"acquired", COLUMN_COUNT, "Acquired", false},
    [FIELD_CONTENDED] = {"contended", COLUMN_COUNT, "Waited", false},
    [FIELD_FAILED] = {"failed", COLUMN_COUNT, "Failed", false},
    [FIELD_CONTENDED_SHARE] = {"contended_share", COLUMN_SHARE, "Contended", false},
    [FIELD_UTILISATION] = {"utilisation", COLUMN_SHARE, "Busy", false},
    [FIELD_SPIN] = {"spin_s", COLUMN_SECONDS, "Spin", false},
    [FIELD_HOLD_BLOCKED] = {"hold_blocked_s", COLUMN_SECONDS, "Asleep", false},
    [FIELD_BLAMED] = {"blamed_s", COLUMN_SECONDS, "Blamed", false},
    [FIELD_HANDOVER] = {"handover_s", COLUMN_SECONDS, NULL, false},
};

/* Which tables show a column as text. */
enum shown {
    NEVER,
    OVERVIEW = 1 << 0,
    ONE_LOCK = 1 << 1,
    ALWAYS = OVERVIEW | ONE_LOCK,
};

struct placed_field {
    enum field field;
    enum shown shown;
};

// clang-format off
#define DETAILS \
    {FIELD_FAILED, NEVER}, {FIELD_CONTENDED_SHARE, ALWAYS}, {FIELD_UTILISATION, NEVER}, \
    {FIELD_MEAN, NEVER}, {FIELD_P99, ONE_LOCK}, {FIELD_MAX, ONE_LOCK}, \
    {FIELD_MEAN + LOCK_HOLDING, NEVER}, {FIELD_P99 + LOCK_HOLDING, ONE_LOCK}, {FIELD_MAX + LOCK_HOLDING, ONE_LOCK}

static const struct placed_field by_lock[] = {
    {FIELD_LOCK, ALWAYS}, {FIELD_KIND, OVERVIEW}, {FIELD_INSTANCES, NEVER}, {FIELD_ACQUIRED, ALWAYS},
    {FIELD_CONTENDED, NEVER}, {FIELD_TOTAL, ALWAYS}, {FIELD_SPIN, NEVER}, {FIELD_TOTAL + LOCK_HOLDING, ALWAYS},
    {FIELD_HOLD_BLOCKED, NEVER}, DETAILS, {FIELD_HANDOVER, NEVER}, {FIELD_CULPRIT, OVERVIEW},
    {FIELD_COUNT, NEVER},
};

static const struct placed_field by_site[] = {
    {FIELD_LOCK, OVERVIEW}, {FIELD_FUNCTION, ALWAYS}, {FIELD_ACQUIRED, ALWAYS}, {FIELD_TOTAL, ALWAYS},
    {FIELD_TOTAL + LOCK_HOLDING, ALWAYS}, {FIELD_BLAMED, ALWAYS}, {FIELD_CONTENDED, NEVER}, {FIELD_SPIN, NEVER},
    {FIELD_HOLD_BLOCKED, NEVER}, DETAILS, {FIELD_KIND, NEVER}, {FIELD_FILE, NEVER}, {FIELD_LINE, NEVER},
    {FIELD_COUNT, NEVER},
};
// clang-format on

struct drawing {
    const struct selection *selection;
    const struct lock_sums *sums;
    const struct lock_figures **culprits;
};

static const struct cell unavailable = {.unavailable = true};

static struct cell integer_if(bool known, u64 value)
{
    return known ? (struct cell){.integer = (i64)min_u64(value, INT64_MAX)} : unavailable;
}

static struct cell share_if(bool known, double part, double whole)
{
    return known && whole > 0 ? (struct cell){.real = part / whole} : unavailable;
}

static const char *name_or_unknown(const struct profile *profile, u32 function)
{
    return function ? function_name(profile, function) : ROW_UNKNOWN;
}

/* The part of a phase's exact total that its recorded intervals spent in one state. */
static struct cell time_in_state(const struct phase_figures *phase, double time, u32 divisor)
{
    double known = phase->running + phase->runnable + phase->blocked;
    return integer_if(known >= phase->sampled / 2,
                      known > 0 ? (u64)((double)phase->total * (time / known)) / divisor : 0);
}

static struct cell phase_cell(const struct drawing *drawing, const struct phase_figures *phase, enum field field)
{
    if (field == FIELD_TOTAL)
        return integer_if(true, phase->total / drawing->selection->divisor);
    if (field == FIELD_MEAN)
        return integer_if(phase->count, phase->count ? phase->total / phase->count : 0);
    return field == FIELD_P99 ? integer_if(phase->p99, phase->p99) : integer_if(phase->longest, phase->longest);
}

static struct cell name_cell(const struct drawing *drawing, const struct lock_figures *row, enum field field)
{
    const struct profile *profile = drawing->selection->profile;
    const struct location *location = &profile->locations.items[row->location];
    const struct lock_figures *culprit = drawing->culprits[row->lock];
    switch (field) {
    case FIELD_KIND:
        return (struct cell){.text =
                                 row->lock ? lock_kind_name(&drawing->sums->names->locks.items[row->lock]) : "futex"};
    case FIELD_FUNCTION:
        return (struct cell){.text = name_or_unknown(profile, row->function)};
    case FIELD_FILE:
        return (struct cell){.text = profile_text(profile, location->file)};
    case FIELD_LINE:
        return integer_if(location->line, location->line);
    default:
        return (struct cell){.text = culprit ? name_or_unknown(profile, culprit->function) : ""};
    }
}

static struct cell figure_cell(const struct drawing *drawing, const struct lock_figures *row, enum field field)
{
    const struct selection *selection = drawing->selection;
    const struct named_lock *lock = &drawing->sums->names->locks.items[row->lock];
    const struct phase_figures *wait = &row->phases[LOCK_WAITING], *hold = &row->phases[LOCK_HOLDING];
    bool traced = row->lock && !lock->waits_only, counted = traced && !drawing->sums->estimated;
    bool timed = traced && !(lock->flags & LOCK_KERNEL && row->acquired && !hold->count); /* An inlined unlock. */
    u32 divisor = selection->divisor;
    u64 contended = lock->idle ? 0 : wait->count;
    u64 elapsed = excess(min_u64(selection->to, selection->analysis->elapsed), selection->from);
    switch (field) {
    case FIELD_INSTANCES:
        return integer_if(row->lock, (lock->instances + divisor - 1) / divisor);
    case FIELD_ACQUIRED:
        return integer_if(counted, row->acquired / divisor);
    case FIELD_CONTENDED:
        return integer_if(!drawing->sums->estimated || !row->lock, contended / divisor);
    case FIELD_FAILED:
        return integer_if(counted, row->failed / divisor);
    case FIELD_CONTENDED_SHARE:
        return share_if(counted && !lock->idle, (double)(contended + row->failed),
                        (double)(max_u64(row->acquired, contended) + row->failed));
    case FIELD_UTILISATION:
        return share_if(timed, (double)hold->total, (double)elapsed * (double)max_u64(lock->instances, divisor));
    case FIELD_SPIN:
        if (lock->kind == LOCK_SPINLOCK && (lock->flags & LOCK_KERNEL || !(wait->running + wait->runnable)))
            return integer_if(true, wait->total / divisor);
        return row->lock ? time_in_state(wait, wait->running, divisor) : unavailable;
    case FIELD_HOLD_BLOCKED:
        return timed ? time_in_state(hold, hold->blocked, divisor) : unavailable;
    case FIELD_HANDOVER:
        return integer_if(counted && !lock->idle && !(lock->flags & LOCK_KERNEL), row->handover / divisor);
    case FIELD_BLAMED:
        return integer_if(traced, row->blamed / divisor);
    default:
        return field % 2 == LOCK_HOLDING && !timed ? unavailable
                                                   : phase_cell(drawing, &row->phases[field % 2], field & ~1U);
    }
}

static void add_row(struct table *table, const struct drawing *drawing, const struct placed_field *fields,
                    const struct lock_figures *row)
{
    for (; fields->field != FIELD_COUNT; fields++) {
        enum field field = fields->field;
        if (field == FIELD_LOCK)
            table_add_text(table, table_keep(table, "%s", row->name));
        else if (field > FIELD_LOCK && field <= FIELD_CULPRIT)
            vec_push(&table->cells, name_cell(drawing, row, field));
        else
            vec_push(&table->cells, figure_cell(drawing, row, field));
    }
}

static void add_note(struct table *table, bool applies, const char *note)
{
    if (applies)
        vec_push(&table->notes, note);
}

/* Hints from the recording say why. Its warnings go with every table. */
static void add_gaps(struct table *table, const struct profile *profile)
{
    vec_each (note, &profile->notes) {
        const char *text = profile_text(profile, note->text);
        add_note(table, note->level != NOTE_WARNING && (strstr(text, "--locks ") || strstr(text, "--kernel-locks ")),
                 text);
    }
}

static void add_notes(struct table *table, const struct selection *selection, const struct lock_sums *sums)
{
    bool futexes = false, uncounted = false, idle = false;
    vec_each (row, &sums->locks) {
        futexes |= !row->lock;
        uncounted |= sums->names->locks.items[row->lock].flags & LOCK_UNCOUNTED;
        idle |= sums->names->locks.items[row->lock].idle;
    }
    u32 flags = selection->analysis->run_flags;
    bool traced = flags & (RUN_LOCKS | RUN_KERNEL_LOCKS);
    add_note(table, futexes,
             "A futex row is the time that threads slept on a lock that was not traced, named for the function that "
             "waited. Its holder is unknown.");
    add_note(table, !traced && !sums->locks.count, "No thread was seen to sleep on a lock.");
    add_note(table, !traced, "Record with --locks for every acquisition, hold times, spinning and blame.");
    add_note(table, traced && !sums->locks.count && !sums->estimated && !some_locks_are_untraced(selection->profile),
             "No traced lock was taken.");
    add_note(table, sums->estimated && sums->locks.count && traced,
             "Within a span of time, brief waits and holds are estimated from a sample, and counts are unavailable.");
    add_note(table, uncounted, "There were too many locks to tell apart, so there are more instances than shown.");
    add_gaps(table, selection->profile);
    if (idle)
        table->legend = "Conditions, barriers and signalling semaphores come last: waiting there is not contention.";
}

static void add_figures(struct table *table, const struct selection *selection, const struct lock_sums *sums,
                        enum locks_by by)
{
    const struct placed_field *fields = by == LOCKS_BY_SITE ? by_site : by_lock;
    enum shown style = selection->filter.lock && (by == LOCKS_BY_LOCK || sums->locks.count == 1) ? ONE_LOCK : OVERVIEW;
    for (const struct placed_field *placed = fields; placed->field != FIELD_COUNT; placed++) {
        struct column column = columns[placed->field];
        column.title = placed->shown & style ? column.title : NULL;
        table_add_column(table, column);
    }
    AUTO(free) const struct lock_figures **culprits = lock_sums_culprits(sums);
    struct drawing drawing = {selection, sums, culprits};
    size_t count = by == LOCKS_BY_SITE ? sums->sites.count : sums->locks.count;
    for (size_t at = 0; at < count; at++) {
        const struct lock_figures *row = by == LOCKS_BY_SITE ? &sums->sites.items[at] : &sums->locks.items[at];
        add_row(table, &drawing, fields, row);
        if (by == LOCKS_BY_SITE)
            vec_push(&table->functions, row->function);
    }
}

static void add_holders(struct table *table, const struct selection *selection, const struct lock_sums *sums)
{
    static const char *const states[] = {"running", "preempted", "blocked", "unknown"};
    table_add_column(table, columns[FIELD_LOCK]);
    table_add_column(table, (struct column){"holder", COLUMN_FUNCTION, "Holder", false});
    table_add_column(table, (struct column){"state", COLUMN_TEXT, "State", false});
    table_add_column(table, (struct column){"function", COLUMN_FUNCTION, "In", false});
    table_add_column(table, (struct column){"syscall", COLUMN_TEXT, "System call", false});
    table_add_column(table, (struct column){"held_s", COLUMN_SECONDS, "Held", true});
    AUTO(vec_free) holder_activities activities = {0};
    lock_holder_activities(selection, sums->names, sums->matches, &activities);
    const struct profile *profile = selection->profile;
    vec_each (activity, &activities) {
        u64 time = (u64)(activity->time < 0x1p60 ? activity->time : 0x1p60) / selection->divisor;
        const char *nowhere = activity->state == STATE_RUNNING || activity->state == STATE_BLOCKED ? ROW_UNSAMPLED : "";
        table_add_text(table, table_keep(table, "%s", sums->names->locks.items[activity->lock].name));
        table_add_text(table, name_or_unknown(profile, activity->holder));
        table_add_text(table, states[activity->state]);
        table_add_text(table, activity->function ? function_name(profile, activity->function) : nowhere);
        table_add_text(table, profile_text(profile, activity->syscall));
        table_add_integer(table, (i64)time);
        vec_push(&table->functions, activity->function ? activity->function : activity->holder);
        table->whole = (i64)min_u64((u64)table->whole + time, INT64_MAX);
    }
}

struct error *query_locks(const struct selection *selection, enum locks_by by, struct table **result)
{
    const struct filter *filter = &selection->filter;
    AUTO(lock_sums_free) struct lock_sums *sums = NULL;
    TRY(lock_sums_new(selection, filter->lock || by != LOCKS_BY_HOLDER ? filter->lock : filter->holding, &sums));
    struct table *table = table_new();
    if (by == LOCKS_BY_HOLDER) {
        add_holders(table, selection, sums);
        add_note(table, !selection->profile->locks.uses.count, "Record with --locks to see what holders do.");
    } else {
        add_figures(table, selection, sums, by);
        add_notes(table, selection, sums);
    }
    note_selection(table, selection);
    *result = table;
    return NULL;
}
