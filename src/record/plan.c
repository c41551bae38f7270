#include "record/plan.h"

#include <errno.h>
#include <signal.h>

#include "base/file.h"
#include "collect/procfs.h"
#include "record/setting.h"

static struct error *check_combination(const struct record_options *options)
{
    const struct source_request *request = &options->request;
    int scopes = (request->pids.count > 0) + request->whole_system + (request->cgroup != NULL);
    if (scopes > 1)
        return error_usage("-p, --all and --cgroup each say what to record; choose one");
    if (!scopes && !options->command)
        return error_usage("there is nothing to record; name a program, or use -p, --all or --cgroup");
    if ((options->calls || options->itt) && !setting_records_command(options))
        return error_usage("--calls, --timed and --itt work only on a program that spent starts");
    if (options->repeats > 1 && !options->command && !options->duration_ns)
        return error_usage("--repeat needs a program or -d, to say when each run ends");
    if (request->waits && !request->stacks)
        return error_usage("--waits and --locks need stacks; leave out --no-stacks");
    return NULL;
}

static bool contains(const u32_vec *pids, u32 pid)
{
    vec_each (member, pids)
        if (*member == pid)
            return true;
    return false;
}

/* A thread's id stands for its process. */
static struct error *find_process(u32 *pid)
{
    AUTO(vec_free) u8_vec status = {0};
    if (kill((pid_t)*pid, 0) < 0 && errno == ESRCH)
        return error_new("there is no process %u; check the number with `ps`", *pid);
    const char *line = file_read(&status, "/proc/%u/status", *pid) ? strstr((char *)status.items, "\nTgid:") : NULL;
    if (!line)
        return error_advise(error_errno("cannot look at process %u", *pid), "try sudo");
    *pid = (u32)strtoul(line + strlen("\nTgid:"), NULL, 10);
    return procfs_is_alive(*pid) ? NULL : error_new("process %u has already ended, and only awaits its parent", *pid);
}

static struct error *find_processes(u32_vec *pids)
{
    AUTO(vec_free) u32_vec named = *pids;
    *pids = (u32_vec){0};
    vec_each (pid, &named) {
        TRY(find_process(pid));
        if (!contains(pids, *pid))
            vec_push(pids, *pid);
    }
    return NULL;
}

static bool has_event(const event_specs *events, const char *name)
{
    vec_each (event, events)
        if (strcmp(event->name, name) == 0)
            return true;
    return false;
}

/* Where there is a PMU, cycles and instructions come unasked, so that each function has its CPI. */
static void add_cpi_events(struct source_request *request)
{
    AUTO(event_spec_free) struct event_spec clock = {0};
    AUTO(vec_free) event_specs added = {0};
    bool nmi;
    if (!events_cycle_counter(NS_PER_S / (request->frequency ? request->frequency : 1000), &clock, &nmi))
        return;
    AUTO(error_free) struct error *error = events_parse("instructions,cycles", &added);
    vec_each (event, &added) {
        /* Time's samples already say where the cycles went. */
        event->flags |= EVENT_AUTOMATIC | (strcmp(event->name, "cycles") == 0 ? EVENT_COUNT_ONLY : 0);
        event->period = clock.period;
        if (error || has_event(&request->events, event->name))
            event_spec_free(event);
        else
            vec_push(&request->events, *event);
    }
}

struct error *plan_recording(struct record_options *options, const text_vec *event_names)
{
    struct source_request *request = &options->request;
    options->calls |= options->timed || options->call_pattern;
    request->waits |= options->locks;
    TRY(check_combination(options));
    if (!procfs_is_ours())
        return error_new("/proc does not show spent's PID namespace; mount it, as `unshare --mount-proc` does");
    TRY(find_processes(&request->pids));
    AUTO(vec_free) u8_vec members = {0};
    if (request->cgroup && !file_read(&members, "%s/cgroup.procs", request->cgroup))
        return error_advise(error_errno("%s is not a cgroup", request->cgroup), "name a folder under /sys/fs/cgroup");
    vec_each (name, event_names)
        TRY(events_parse(*name, &request->events));
    if (options->uarch)
        TRY(events_add_uarch(&request->events));
    add_cpi_events(request);
    return NULL;
}

void plan_free(struct record_options *options)
{
    vec_each (event, &options->request.events)
        event_spec_free(event);
    vec_free(&options->request.events);
}
