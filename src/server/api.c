#include "server/api.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>

DECLARE_REGISTRY(endpoint);

struct side {
    const struct analysis *analysis;
    struct timeline *timeline;
    struct lock_timeline *locks;
};

struct api {
    const struct server_options *options;
    struct side after, before; /* Without a comparison, `before` is all zeros. */
};

const struct endpoint *endpoint_find(const char *name)
{
    registry_each (endpoint, endpoint)
        if (strcmp((*endpoint)->name, name) == 0)
            return *endpoint;
    return NULL;
}

static struct side side_of(const struct analysis *analysis)
{
    return analysis ? (struct side){analysis, timeline_new(analysis), lock_timeline_new(analysis)} : (struct side){0};
}

static void side_release(struct side *side)
{
    cleanup_timeline_free(&side->timeline);
    cleanup_lock_timeline_free(&side->locks);
}

struct api *api_new(const struct server_options *options)
{
    struct api *api = NEW(struct api);
    api->options = options;
    api->after = side_of(options->analysis);
    api->before = side_of(options->before);
    return api;
}

void api_free(struct api *api)
{
    side_release(&api->after);
    side_release(&api->before);
    free(api);
}

const char *request_text(const struct request *request, const char *name)
{
    const char *text = request->arguments.find(request->arguments.context, name);
    return text ? text : "";
}

/* Steps over a whole number. */
static bool take_number(const char **text, u64 *number)
{
    char *end = NULL;
    if (!isdigit((unsigned char)**text))
        return false;
    errno = 0;
    *number = strtoull(*text, &end, 10);
    *text = end;
    return !errno;
}

struct error *request_number(const struct request *request, const char *name, u64 maximum, u64 *value)
{
    const char *text = request_text(request, name);
    if (*text && (!take_number(&text, value) || *text || *value > maximum))
        return error_usage("'%s' must be a whole number up to %" PRIu64, name, maximum);
    return NULL;
}

struct error *request_choice(const struct request *request, const char *name, const char *const *choices, u32 *index)
{
    const char *text = request_text(request, name);
    for (u32 i = 0; choices[i]; i++) {
        if (strcmp(text, choices[i]) == 0) {
            *index = i;
            return NULL;
        }
    }
    return *text ? error_usage("'%s' cannot be '%s'", name, text) : NULL;
}

struct error *request_function(const struct request *request, const char *name, u32 *function)
{
    u64 row = *function;
    TRY(request_number(request, name, request->profile->functions.count - 1, &row));
    *function = (u32)row;
    return NULL;
}

struct error *parse_threads(const struct profile *profile, const char **text, u32_vec *threads)
{
    for (u64 previous = 0; **text && **text != ';';) {
        u64 first = 0;
        bool valid = take_number(text, &first);
        u64 last = first;
        if (**text == '-') {
            ++*text;
            valid = take_number(text, &last) && valid;
        }
        if (!valid || first <= previous || last < first || last >= profile->threads.count)
            return error_usage("the list of threads does not fit this recording");
        while (first <= last)
            vec_push(threads, (u32)first++);
        previous = last;
        *text += **text == ',';
    }
    *text += **text == ';';
    return NULL;
}

static struct error *parse_time(const char *text, struct filter *filter)
{
    if (!*text)
        return NULL;
    char *end = NULL;
    double from = strtod(text, &end);
    double to = *end == ':' ? strtod(end + 1, &end) : 0;
    if (*end || !(from >= 0 && to > from && to < 1e9))
        return error_usage("'time' must be FROM:TO, in seconds");
    filter->from = (u64)llround(from * NS_PER_S);
    filter->to = (u64)llround(to * NS_PER_S);
    return NULL;
}

static const char *text_or_null(const char *text)
{
    return *text ? text : NULL;
}

/* A regular expression that matches only this name, for the caller to free; or NULL for "". */
static char *pattern_of_name(const char *name)
{
    if (!*name)
        return NULL;
    u8_vec pattern = {0};
    vec_push(&pattern, '^');
    for (; *name; name++) {
        if (strchr(".[\\()*+?{|^$", *name))
            vec_push(&pattern, '\\');
        vec_push(&pattern, (u8)*name);
    }
    vec_append(&pattern, "$", sizeof "$");
    return (char *)pattern.items;
}

static struct error *parse_filter(const struct request *request, struct filter *filter, u32_vec *threads)
{
    static const char *const weights[] = {"cpu", "blocked", "wall", NULL};
    const char *list = request_text(request, "threads");
    TRY(parse_threads(request->profile, &list, threads));
    TRY(request_choice(request, "weight", weights, &filter->weight));
    filter->threads = threads->items;
    filter->thread_count = threads->count;
    filter->lock = text_or_null(request_text(request, "lock"));
    filter->module = text_or_null(request_text(request, "module"));
    filter->process = text_or_null(request_text(request, "process"));
    filter->holding = text_or_null(request_text(request, "holding"));
    return parse_time(request_text(request, "time"), filter);
}

struct error *request_other_selection(const struct request *request, struct selection **selection)
{
    if (!request->other)
        return error_usage("there is nothing to compare with; run spent view --diff BEFORE AFTER");
    if (request->selection->filter.thread_count)
        return error_usage("threads cannot be matched between two recordings; clear the picked threads to compare");
    return selection_new(request->other, &request->selection->filter, selection);
}

/* Threads are picked from the one run that the timeline shows, so their times are not divided among the repeats. */
static void keep_picked_repeat(struct selection **selection)
{
    const struct filter *filter = &(*selection)->filter;
    if (!filter->thread_count || (*selection)->divisor == 1)
        return;
    u32 repeat = thread_run((*selection)->profile, filter->threads[0])->repeat;
    for (size_t i = 1; i < filter->thread_count; i++)
        if (thread_run((*selection)->profile, filter->threads[i])->repeat != repeat)
            return;
    AUTO(selection_free) struct selection *every_repeat = *selection;
    *selection = selection_of_repeat(every_repeat, repeat);
}

static int append_json(const char *text, size_t size, void *body)
{
    vec_append((u8_vec *)body, text, size);
    return 0;
}

struct error *api_answer(const struct api *api, const struct endpoint *endpoint, struct arguments arguments,
                         u8_vec *body, const char **type)
{
    const struct server_options *options = api->options;
    struct request request = {.arguments = arguments, .options = options};
    bool before = options->before && strcmp(request_text(&request, "side"), "before") == 0;
    const struct side *side = before ? &api->before : &api->after;
    request.analysis = side->analysis;
    request.other = before ? options->analysis : options->before;
    request.timeline = side->timeline;
    request.locks = side->locks;
    request.profile = request.analysis->profile;

    AUTO(free) char *focus = pattern_of_name(request_text(&request, "focus"));
    struct filter filter = {.focus = focus};
    AUTO(vec_free) u32_vec threads = {0};
    AUTO(selection_free) struct selection *selection = NULL;
    TRY(parse_filter(&request, &filter, &threads));
    TRY(selection_new(request.analysis, &filter, &selection));
    keep_picked_repeat(&selection);
    request.selection = selection;

    *type = endpoint->binary ? "application/octet-stream" : "application/json";
    if (endpoint->binary)
        return endpoint->binary(&request, body);
    json_auto_t *answer = NULL;
    TRY(endpoint->json(&request, &answer));
    if (json_dump_callback(answer, append_json, body, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(6)) < 0)
        return error_new("cannot encode the answer");
    return NULL;
}
