/* The client library brings in curl and TLS, which would slow every start, so it is loaded only when it is needed. */
#include <dlfcn.h>
#include <elfutils/debuginfod.h>

#include "base/clock.h"
#include "symbols/debug_file.h"

#define STALL_LIMIT_NS (4 * NS_PER_S)
#define DOWNLOAD_LIMIT_NS (60 * NS_PER_S)

#define LEAST_PROGRESS 4096 /* Until a server answers, the library reports its own turns as if they were bytes. */

#define LOADED(library, function) ((__typeof__(&(function)))dlsym(library, #function))

struct download {
    struct debug_search *search;
    u64 started, progressed;
    long received;
    bool timed_out;
};

/* The library's callback has no argument of ours. */
static _Thread_local struct download *current;

static int should_give_up(UNUSED debuginfod_client *client, long received, UNUSED long total)
{
    u64 now = clock_now();
    if (received > current->received + LEAST_PROGRESS) {
        current->received = received;
        current->progressed = now;
    }
    if (now - current->progressed > STALL_LIMIT_NS || now - current->started > DOWNLOAD_LIMIT_NS) {
        current->timed_out = true;
        current->search->offline = true;
    }
    return current->search->offline;
}

bool debug_file_download(struct image *found, struct debug_search *search, struct bytes build_id, symbol_notes *notes)
{
    const char *servers = getenv(DEBUGINFOD_URLS_ENV_VAR);
    if (!servers || !servers[strspn(servers, " ")] || !build_id.size || search->offline)
        return false;
    void *library = dlopen(DEBUGINFOD_SONAME, RTLD_LAZY | RTLD_NODELETE);
    debuginfod_client *client = library ? LOADED(library, debuginfod_begin)() : NULL;
    if (!client) {
        vec_push(notes, text_copy("DEBUGINFOD_URLS is set, but " DEBUGINFOD_SONAME " is not installed."));
        return false;
    }
    struct download download = {search, clock_now(), clock_now(), 0, false};
    current = &download;
    LOADED(library, debuginfod_set_progressfn)(client, should_give_up);
    AUTO(close) int fd = LOADED(library, debuginfod_find_debuginfo)(client, build_id.data, (int)build_id.size, NULL);
    LOADED(library, debuginfod_end)(client);
    current = NULL;
    if (download.timed_out)
        vec_push(notes, text_copy("Gave up on a slow debuginfod server, so some names and lines may be missing; `spent "
                                  "names` tries again."));
    if (fd >= 0 && image_open(found, fd) && !same_bytes(found->build_id, build_id))
        image_close(found);
    return found->file.size != 0;
}
