/* -report: the options that choose, filter, order and lay out a report. */
#include "cli/destination.h"
#include "cli/options.h"
#include "cli/terminal.h"
#include "cli/vtune/actions.h"
#include "formats/vtune/reports.h"
#include "query/stacks.h"

enum report {
    REPORT_SUMMARY,
    REPORT_HOTSPOTS,
    REPORT_HW_EVENTS,
    REPORT_TOP_DOWN,
    REPORT_CALLSTACKS,
    REPORT_GPROF,
};

static const char *const report_names[] = {"summary",    "hotspots", "hw-events", "top-down",
                                           "callstacks", "gprof-cc", NULL};

/* -filter KEY=VALUE, or KEY!=VALUE. */
struct condition {
    enum vtune_key key;
    const char *value;
    bool negated;
};
typedef VEC(struct condition) condition_vec;

struct opened_result {
    struct analysis *analysis;
    struct selection *selection;
    u32_vec threads;
};

struct request {
    enum report report;
    struct filter filter;
    condition_vec conditions;
    u32_vec keys;
    struct vtune_layout layout;
    struct opened_result opened[2];
    struct vtune_result results[2];
};

static void cleanup_request(struct request *request)
{
    vec_free(&request->conditions);
    vec_free(&request->keys);
    for (size_t i = 0; i < COUNT_OF(request->opened); i++) {
        vtune_result_close(&request->results[i]);
        cleanup_selection_free(&request->opened[i].selection);
        cleanup_analysis_free(&request->opened[i].analysis);
        vec_free(&request->opened[i].threads);
    }
}

static struct error *choose(const char *option, const char *word, const char *const *choices, u32 *index)
{
    struct error *error = error_context(option_parse_choice(word, choices, index), "%s", option);
    if (error)
        error->usage = true;
    return error;
}

static struct error *parse_condition(struct vtune_line *line, const char *text, condition_vec *conditions)
{
    const char *equals = strchr(text, '=');
    if (!equals || equals == text)
        return error_usage("-filter takes COLUMN=VALUE or COLUMN!=VALUE, not '%s'", text);
    struct condition condition = {.value = equals + 1, .negated = equals[-1] == '!'};
    TRY(choose("-filter", vtune_keep(line, "%.*s", (int)(equals - text) - condition.negated, text), vtune_key_names,
               &condition.key));
    if (condition.key == KEY_CPU)
        return error_usage("spent cannot filter by cpuid; use -group-by cpuid,function");
    vec_push(conditions, condition);
    return NULL;
}

static struct error *parse_selection(struct vtune_line *line, struct request *request)
{
    vec_each (text, &line->values[VTUNE_FILTER])
        TRY(parse_condition(line, *text, &request->conditions));
    AUTO(vec_free) text_vec groups = vtune_items(line, VTUNE_GROUP_BY);
    vec_each (group, &groups)
        TRY(choose("-group-by", *group, vtune_key_names, vec_extend(&request->keys, 1)));
    request->filter.no_inline = strcmp(vtune_value(line, VTUNE_INLINE_MODE) ?: "on", "off") == 0;
    const char *span = vtune_value(line, VTUNE_TIME_FILTER) ?: ":", *colon = strchrnul(span, ':');
    if (colon > span)
        TRY(option_parse_seconds(vtune_keep(line, "%.*s", (int)(colon - span), span), &request->filter.from));
    return *colon && colon[1] ? option_parse_seconds(colon + 1, &request->filter.to) : NULL;
}

static struct error *parse_layout(const struct vtune_line *line, struct vtune_layout *layout)
{
    static const char *const delimiters[][2] = {{"tab", "\t"}, {"comma", ","}, {"semicolon", ";"}, {"colon", ":"}};
    u32 is_csv;
    TRY(choose("-format", vtune_value(line, VTUNE_FORMAT) ?: "text", CHOICES("text", "csv"), &is_csv));
    const char *delimiter = vtune_value(line, VTUNE_DELIMITER) ?: "tab";
    for (size_t i = 0; i < COUNT_OF(delimiters); i++)
        if (strcmp(delimiter, delimiters[i][0]) == 0)
            delimiter = delimiters[i][1];
    if (!*delimiter)
        return error_usage("-csv-delimiter cannot be empty");
    layout->delimiter = is_csv ? delimiter : NULL;
    return error_context(option_parse_number(vtune_value(line, VTUNE_LIMIT) ?: "0", 0, UINT32_MAX, &layout->limit),
                         "-limit");
}

/* Values for one key are alternatives. Only the keys from `first` to `last` are looked at. */
static bool passes(const condition_vec *conditions, struct vtune_result *result, struct vtune_place place,
                   enum vtune_key first, enum vtune_key last)
{
    const struct profile *profile = result->selection->profile;
    u32 wanted = 0, matched = 0;
    vec_each (condition, conditions) {
        enum vtune_key key = condition->key;
        if (key < first || key > last)
            continue;
        const char *plain = key == KEY_THREAD ? profile_text(profile, profile->threads.items[place.thread].name)
                            : key == KEY_FUNCTION
                                ? function_name(profile, profile->locations.items[place.location].function)
                                : NULL;
        bool equal = strcmp(vtune_key_text(result, key, place), condition->value) == 0 ||
                     (plain && strcmp(plain, condition->value) == 0);
        if (condition->negated && equal)
            return false;
        wanted |= (u32)!condition->negated << key;
        matched |= (u32)equal << key;
    }
    return wanted == matched;
}

static struct error *apply_conditions(struct request *request, struct opened_result *opened,
                                      struct vtune_result *result)
{
    const struct profile *profile = opened->analysis->profile;
    vec_push(&opened->threads, 0); /* An empty list would mean every thread. */
    for (u32 thread = 1; thread < profile->threads.count; thread++)
        if (passes(&request->conditions, result, (struct vtune_place){.thread = thread}, KEY_PROCESS, KEY_TID))
            vec_push(&opened->threads, thread);
    AUTO(free) bool *locations = NEW_ARRAY(bool, profile->locations.count);
    for (u32 id = 1; id < profile->locations.count; id++)
        locations[id] =
            passes(&request->conditions, result, (struct vtune_place){.location = id}, KEY_FUNCTION, KEY_SOURCE_LINE);

    struct filter filter = request->filter;
    filter.threads = opened->threads.items;
    filter.thread_count = opened->threads.count;
    selection_free(TAKE(opened->selection));
    TRY(selection_new(opened->analysis, &filter, &opened->selection));
    result->selection = opened->selection;
    bool *stacks = opened->selection->stacks = NEW_ARRAY(bool, profile->stacks.count);
    for (u32 stack = 1; stack < profile->stacks.count; stack++)
        stacks[stack] = locations[frame_location(profile, profile->stacks.items[stack].frame, filter.no_inline)];
    return NULL;
}

static struct error *open_result(struct vtune_line *line, struct request *request, const char *folder, size_t index)
{
    struct opened_result *opened = &request->opened[index];
    AUTO(vec_free) text_vec paths = {0};
    TRY(vtune_result_files(line, folder, &paths));
    TRY(analysis_load(paths.items, paths.count, &opened->analysis));
    const struct profile *profile = opened->analysis->profile;
    if (request->report == REPORT_HW_EVENTS && profile->events.count == 1)
        return error_new("%s holds no events; collect uarch-exploration, or runsa with -knob event-config", folder);
    vec_each (note, &profile->notes)
        if (note->level == NOTE_WARNING && request->report != REPORT_SUMMARY && !vtune_value(line, VTUNE_QUIET))
            print_note("%s", profile_text(profile, note->text));
    TRY(selection_new(opened->analysis, &request->filter, &opened->selection));
    vtune_result_open(&request->results[index], opened->selection);
    return request->conditions.count ? apply_conditions(request, opened, &request->results[index]) : NULL;
}

static struct table *make_table(struct request *request, size_t results)
{
    switch (request->report) {
    case REPORT_TOP_DOWN:
        return vtune_top_down(request->results);
    case REPORT_CALLSTACKS:
        return vtune_callstacks(request->results);
    case REPORT_GPROF:
        return vtune_gprof(request->results);
    default:
        return vtune_hotspots(request->results, results, &request->keys, request->report == REPORT_HW_EVENTS);
    }
}

/* The column of that name, or else the first that holds it. */
static struct error *find_column(const struct table *table, const char *name, const struct column **found)
{
    *found = NULL;
    vec_each (column, &table->columns)
        if (strcasecmp(column->name, name) == 0 || (!*found && strcasestr(column->name, name)))
            *found = column;
    return *found ? NULL : error_usage("the report has no column like '%s'", name);
}

static struct error *sort_rows(struct vtune_line *line, enum vtune_option option, enum report report,
                               struct table *table)
{
    AUTO(vec_free) text_vec names = vtune_items(line, option);
    if (names.count && report > REPORT_TOP_DOWN)
        return error_usage("the order of the rows in %s is a part of their meaning, so it cannot be sorted",
                           report_names[report]);
    while (names.count) { /* The sort is stable, so the first name goes last. */
        const struct column *column;
        TRY(find_column(table, names.items[--names.count], &column));
        TRY(table_sort(table, column->name, (column->type == COLUMN_TEXT) == (option == VTUNE_SORT_DESC)));
    }
    return NULL;
}

/* The columns before the first measure say what a row is, and so always stay. */
static struct error *hide_columns(struct vtune_line *line, const struct table *table, bool *hidden)
{
    AUTO(vec_free) text_vec names = vtune_items(line, VTUNE_COLUMN);
    bool past_keys = false;
    for (size_t i = table->tree; names.count && i < table->columns.count; i++)
        hidden[i] = past_keys |= table->columns.items[i].type != COLUMN_TEXT;
    vec_each (name, &names) {
        const struct column *any;
        TRY(find_column(table, *name, &any));
        for (size_t i = 0; i < table->columns.count; i++)
            hidden[i] &= !strcasestr(table->columns.items[i].name, *name);
    }
    return NULL;
}

static struct error *write_report(FILE *out, struct vtune_line *line, struct request *request, size_t results)
{
    if (request->report == REPORT_SUMMARY) {
        vtune_write_summary(out, request->results, request->layout.delimiter);
        return NULL;
    }
    AUTO(table_free) struct table *table = make_table(request, results);
    AUTO(free) bool *hidden = NEW_ARRAY(bool, table->columns.count);
    TRY(sort_rows(line, VTUNE_SORT_ASC, request->report, table));
    TRY(sort_rows(line, VTUNE_SORT_DESC, request->report, table));
    TRY(hide_columns(line, table, hidden));
    vtune_write_table(out, table, &(struct vtune_layout){request->layout.delimiter, request->layout.limit, hidden});
    return NULL;
}

struct error *vtune_report(struct vtune_line *line, const char *name, const text_vec *folders)
{
    AUTO(request) struct request request = {0};
    TRY(choose("-report", name, report_names, &request.report));
    TRY(parse_selection(line, &request));
    TRY(parse_layout(line, &request.layout));
    if (folders->count > (request.report == REPORT_HOTSPOTS ? 2 : 1))
        return error_usage("only the report hotspots compares results, and only two");
    for (size_t i = 0; i < folders->count; i++)
        TRY(open_result(line, &request, folders->items[i], i));

    AUTO(destination_close) struct destination out;
    TRY(destination_open(&out, vtune_value(line, VTUNE_REPORT_OUTPUT)));
    TRY(write_report(out.stream, line, &request, folders->count));
    return destination_finish(&out);
}
