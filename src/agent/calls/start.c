#include <string.h>

#include "agent/calls/probes.h"

struct calls_settings calls_settings;
struct shared_calls *calls_shared;
const u32 *calls_step = &(const u32){1};

static bool read_settings(char **variables)
{
    static const char prefix[] = CALLS_VARIABLE "=";
    while (*variables && strncmp(*variables, prefix, sizeof prefix - 1) != 0)
        variables++;
    const char *text = *variables ? *variables + sizeof prefix - 1 : "";
    const size_t name_at = 1 + 2 * AGENT_SECRET_LENGTH, length = strlen(text);
    if (length <= name_at || length - name_at >= sizeof calls_settings.recorder.sun_path)
        return false;
    calls_settings.flags = (u32)(text[0] - '0');
    memcpy(calls_settings.request_secret, text + 1, AGENT_SECRET_LENGTH);
    memcpy(calls_settings.reply_secret, text + 1 + AGENT_SECRET_LENGTH, AGENT_SECRET_LENGTH);
    calls_settings.recorder.sun_family = AF_UNIX;
    memcpy(calls_settings.recorder.sun_path + 1, text + name_at, length - name_at);
    calls_settings.recorder_size = (u32)(offsetof(struct sockaddr_un, sun_path) + 1 + length - name_at);
    return true;
}

static void inherit(struct agent_header *child, struct agent_header *parent)
{
    struct shared_code *to = &((struct shared_calls *)agent_process_area(child))->code;
    const struct shared_code *from = &((struct shared_calls *)agent_process_area(parent))->code;
    size_t placement_count = min_u64(from->placement_count, PLACEMENT_LIMIT);
    memcpy(to, from, offsetof(struct shared_code, placements) + placement_count * sizeof(struct placement));
    timing_list_stubs(to->stub_sites);
}

/* This runs before libc's own constructor, which has not yet set `environ`. */
__attribute__((constructor)) static void start(UNUSED int argc, UNUSED char **argv, char **variables)
{
    static struct agent_layout layout;
    if (!environ)
        environ = variables;
    if (!read_settings(environ))
        return;
    layout = calls_layout(calls_settings.flags & CALLS_TIMED);
    if (!agent_start("calls", &layout, inherit))
        return;
    calls_shared = agent_process_area(agent.header);
    calls_shared->code.idle_probe = (u64)probe_idle;
    if (calls_settings.flags & CALLS_TIMED && !timing_start())
        calls_settings.flags &= ~CALLS_TIMED;
    calls_step = &agent.header->recording;
    on_libraries_changed();
}
