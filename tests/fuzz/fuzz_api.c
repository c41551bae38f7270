/* The input is the name of an endpoint, and then NAME=VALUE arguments, one on each line. */
#include "../unit/busy_threads.h"
#include "server/api.h"
#include "server/guard.h"

static const char *find_argument(void *lines, const char *name)
{
    vec_each (line, (text_vec *)lines)
        if (strncmp(*line, name, strlen(name)) == 0 && (*line)[strlen(name)] == '=')
            return *line + strlen(name) + 1;
    return NULL;
}

static const struct api *shared_api(void)
{
    static struct source_search sources;
    static struct server_options options = {.name = "after", .before_name = "before", .sources = &sources};
    static struct api *api;
    if (!api) {
        options.analysis = busy_threads_new(1);
        options.before = busy_threads_new(2);
        api = api_new(&options);
    }
    return api;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    AUTO(free) char *text = strndup((const char *)data, size);
    AUTO(vec_free) text_vec lines = {0};
    for (char *rest = text; rest;)
        vec_push(&lines, strsep(&rest, "\n"));
    host_is_loopback(find_argument(&lines, "host"));

    const struct endpoint *endpoint = endpoint_find(text);
    AUTO(vec_free) u8_vec body = {0};
    const char *type = NULL;
    if (endpoint)
        error_free(api_answer(shared_api(), endpoint, (struct arguments){find_argument, &lines}, &body, &type));
    return 0;
}
