/* Builds profiles by hand, for tests of weights and queries. */
#pragma once

#include "base/random.h"
#include "query/report.h"
#include "query/stacks.h"
#include "unit.h"

#define MS NS_PER_MS

static inline u32 add_run(struct profile *profile, u32 flags, u64 duration)
{
    return (u32)vec_push(&profile->runs, {.duration = duration,
                                          .period_ns = MS,
                                          .cpus = 2,
                                          .repeat = (u32)profile->runs.count - 1,
                                          .flags = flags | RUN_STACKS});
}

/* The first thread of a new process, in the latest run. */
static inline u32 add_thread(struct profile *profile, const char *name, u64 start, u64 end)
{
    u32 text = profile_string(profile, name), pid = 100 + (u32)profile->threads.count;
    u32 process = (u32)vec_push(&profile->processes, {start, end, (u32)profile->runs.count - 1, pid, .name = text});
    return (u32)vec_push(&profile->threads, {start, end, process, pid, text});
}

/* "main;libc.so.6`qsort;outer+inlined", from the root. */
static inline u32 add_stack(struct profile *profile, const char *path)
{
    AUTO(free) char *copy = text_copy(path);
    u32 stack = 0;
    for (char *rest = copy, *names; (names = strsep(&rest, ";"));) {
        u64 address = profile_string(profile, names);
        u32 name = profile_string(profile, strchr(names, '`') ? strsep(&names, "`") : "program"), location = 0;
        u32 module = profile_module(profile, (struct module){.name = name});
        for (char *function; (function = strsep(&names, "+"));) {
            u32 id =
                profile_function(profile, (struct function){profile_string(profile, function), module, .flags = 0});
            location = profile_location(profile, (struct location){id, name, 1 + (u32)address % 5, location});
        }
        u32 frame = profile_frame(profile, module, address);
        profile->frames.items[frame].location = location;
        stack = profile_stack(profile, stack, frame);
    }
    return stack;
}

/* One at the end of each `step` in (from, to], less a nanosecond. */
static inline void add_samples(struct profile *profile, u32 thread, const char *path, u64 from, u64 to, u64 step)
{
    u32 stack = add_stack(profile, path);
    for (u64 time = from + step; time <= to; time += step)
        vec_push(&profile->samples, {time - 1, thread, stack, .periods = 1});
}

static inline void add_clock(struct profile *profile, u32 thread, u64 time, u64 cpu_ns)
{
    vec_push(&profile->clocks, {time, cpu_ns, .thread = thread});
}

static inline void add_switch(struct profile *profile, u32 thread, u64 time, enum thread_state state)
{
    vec_push(&profile->switches, {time, thread, 0, state});
}

static inline struct selection *select_by(const struct analysis *analysis, struct filter filter)
{
    struct selection *selection = NULL;
    assert_null(selection_new(analysis, &filter, &selection));
    return selection;
}

static inline struct table *report_of(const struct analysis *analysis, struct filter filter, enum report_by by)
{
    AUTO(selection_free) struct selection *selection = select_by(analysis, filter);
    return query_report(selection, by);
}

static inline struct cell cell_at(const struct table *table, size_t row, const char *column)
{
    assert_true(table_find_column(table, column) >= 0);
    return table_row(table, row)[table_find_column(table, column)];
}

/* In the row whose first column is `name`; all zeros if there is none. */
static inline struct cell cell_of(const struct table *table, const char *name, const char *column)
{
    for (size_t row = 0; row < table_row_count(table); row++)
        if (strcmp(table_row(table, row)->text, name) == 0)
            return cell_at(table, row, column);
    return (struct cell){0};
}

static inline i64 column_sum(const struct table *table, const char *column)
{
    u64 sum = 0;
    for (size_t row = 0; row < table_row_count(table); row++)
        sum += (u64)cell_at(table, row, column).integer;
    return (i64)sum;
}

static inline i64 self_time(const struct analysis *analysis, struct filter filter, const char *function)
{
    AUTO(table_free) struct table *table = report_of(analysis, filter, BY_FUNCTION);
    return cell_of(table, function, "self_s").integer;
}

#define EVERYTHING ((struct filter){0})
#define assert_near(value, wanted, tolerance) assert_in_range(value, (wanted) - (tolerance), (wanted) + (tolerance))
