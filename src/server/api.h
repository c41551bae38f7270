/* The queries that the page asks, apart from HTTP. Each answer_*.c file declares some with ENDPOINT. */
#pragma once

#include <jansson.h>

#include "base/registry.h"
#include "query/timeline_locks.h"
#include "server/server.h"

/* A request's named arguments. `find` returns NULL for one that is absent. */
struct arguments {
    const char *(*find)(void *context, const char *name);
    void *context;
};

/*
 * Every request may carry the filter: `time`, `threads`, `weight`, `module`, `process`, `lock`, `holding`, `focus` (a
 * function's whole name) and, in a comparison, `side`. The selection has it applied already.
 */
struct request {
    struct arguments arguments;
    const struct server_options *options;
    const struct selection *selection;
    const struct analysis *analysis;
    const struct profile *profile;
    const struct timeline *timeline;
    const struct lock_timeline *locks;
    const struct analysis *other; /* The other side of a comparison, or NULL. */
};

/* Has one of the two functions. They may run on several threads at once. */
struct endpoint {
    const char *name; /* What follows /api/. */
    struct error *(*json)(const struct request *request, json_t **answer);
    struct error *(*binary)(const struct request *request, u8_vec *answer);
};

/* ENDPOINT(report, json) serves /api/report with answer_report(). */
#define ENDPOINT(name, format)                                                       \
    static const struct endpoint name##_endpoint = {#name, .format = answer_##name}; \
    REGISTER(endpoint, name##_endpoint)

/* NULL if there is none. */
const struct endpoint *endpoint_find(const char *name);

/* Borrows the options. */
struct api *api_new(const struct server_options *options);
void api_free(struct api *api);
DEFINE_CLEANUP(struct api, api_free)

/* Fills `body`, and sets its media type. An error is the request's fault. */
MUST_USE struct error *api_answer(const struct api *api, const struct endpoint *endpoint, struct arguments arguments,
                                  u8_vec *body, const char **type);

/* The same filter on the other side of a comparison. Threads are left out of it: each side has its own. */
MUST_USE struct error *request_other_selection(const struct request *request, struct selection **selection);

/* "" if it is absent. */
const char *request_text(const struct request *request, const char *name);

/* These leave the value alone if the argument is absent. */
MUST_USE struct error *request_number(const struct request *request, const char *name, u64 maximum, u64 *value);
MUST_USE struct error *request_choice(const struct request *request, const char *name, const char *const *choices,
                                      u32 *index);
MUST_USE struct error *request_function(const struct request *request, const char *name, u32 *function);

/* Appends the rows of threads in a list such as "1,4-9". They must ascend. Stops at a semicolon, and steps over it. */
MUST_USE struct error *parse_threads(const struct profile *profile, const char **text, u32_vec *threads);
