#include <string.h>
#include <unistd.h>

#include "agent/calls/probes.h"

struct channel calls_channel;
u32 calls_flags;
struct shared_calls *calls_shared;
const u32 *calls_recording;
u8 *calls_block;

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
    const char *setting = channel_find(&calls_channel, CALLS_VARIABLE);
    if (!setting)
        return;
    calls_flags = (u32)(*setting - '0');
    layout = calls_layout(calls_flags & CALLS_TIMED);
    if (!agent_start("calls", &layout, inherit))
        return;
    calls_block = (u8 *)agent.header;
    calls_recording = &agent.header->recording;
    calls_shared = agent_process_area(agent.header);
    calls_shared->code.idle_probe = (u64)probe_idle;
    if (calls_flags & CALLS_TIMED && !timing_start())
        calls_flags &= ~CALLS_TIMED;
    on_libraries_changed();
    calibrate();
}
