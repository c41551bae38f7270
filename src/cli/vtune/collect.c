/* -collect, -command and -import, as command lines for record, control and import. */
#include <math.h>

#include "cli/command.h"
#include "cli/terminal.h"
#include "cli/vtune/actions.h"
#include "collect/procfs.h"
#include "record/setting.h"

static const struct analysis_type {
    const char *name, *kind;
    const char *option; /* For record. */
} analysis_types[] = {
    {"hotspots", "hs", NULL},
    {"threading", "tr", "--locks"},
    {"uarch-exploration", "ue", "--uarch"},
    {"system-overview", "so", "--all"},
    {"lightweight-hotspots", "lh", NULL},
    {"advanced-hotspots", "ah", NULL},
    {"locksandwaits", "lw", "--locks"},
    {"concurrency", "cc", "--waits"},
    {"general-exploration", "ge", "--uarch"},
    {"runsa", "runsa", NULL},
    {"runss", "runss", NULL},
};

static int run_command(text_vec *words)
{
    vec_push(words, NULL);
    return command_run(command_find(words->items[0]), (int)words->count - 1, (char **)words->items);
}

static void add_option(text_vec *words, const char *option, const char *value)
{
    if (value) {
        vec_push(words, option);
        vec_push(words, value);
    }
}

static void add_events(struct vtune_line *line, const char *list, text_vec *words)
{
    AUTO(vec_free) text_vec events = {0};
    vtune_split(line, list, &events);
    vec_each (event, &events) {
        const char *after = strstr(*event, ":sa=");
        add_option(words, "-e",
                   after ? vtune_keep(line, "%.*s:sav=%s", (int)(after - *event), *event, after + 4) : *event);
    }
}

static struct error *add_knob(struct vtune_line *line, const char *knob, text_vec *words)
{
    const char *equals = strchrnul(knob, '='), *value = equals + (*equals == '=');
    const char *name = vtune_keep(line, "%.*s", (int)(equals - knob), knob);
    if (strcmp(name, "sampling-interval") == 0) {
        char *end;
        double milliseconds = strtod(value, &end);
        if (*end || !(milliseconds >= 0.001 && milliseconds <= 1000))
            return error_usage("sampling-interval takes milliseconds from 0.001 to 1000, not '%s'", value);
        add_option(words, "-F", vtune_keep(line, "%ld", lround(1000 / milliseconds)));
    } else if (strcmp(name, "event-config") == 0) {
        add_events(line, value, words);
    } else if (strcmp(name, "enable-stack-collection") == 0) {
        if (strcmp(value, "false") == 0)
            vec_push(words, "--no-stacks");
    } else if (strcmp(name, "sampling-mode") != 0 && strcmp(name, "stack-size") != 0 &&
               strcmp(name, "sampling-and-waits") != 0) {
        print_warning("the knob %s has no effect in spent", name);
    }
    return NULL;
}

static struct error *find_process(struct vtune_line *line, const char *name, const char **pid_text)
{
    AUTO(vec_free) u32_vec pids = {0};
    procfs_processes(&pids);
    const int longest_name = 15; /* The kernel cuts the rest. */
    vec_each (pid, &pids) {
        struct task_status status;
        if (*pid == (u32)getpid() || !procfs_status(*pid, *pid, &status) || status.state == 'Z' ||
            strncmp(status.name, name, longest_name) != 0)
            continue;
        if (*pid_text)
            return error_usage("several processes are named %s; choose one with -target-pid", name);
        *pid_text = vtune_keep(line, "%u", *pid);
    }
    return *pid_text ? NULL : error_new("no process is named %s", name);
}

static struct error *translate(struct vtune_line *line, const struct analysis_type *type, text_vec *words)
{
    const char *pid = vtune_value(line, VTUNE_TARGET_PID), *duration = vtune_value(line, VTUNE_DURATION);
    if (!pid && vtune_value(line, VTUNE_TARGET_PROCESS))
        TRY(find_process(line, vtune_value(line, VTUNE_TARGET_PROCESS), &pid));
    /* Given only a duration, VTune profiles the whole system. */
    bool whole_system = vtune_value(line, VTUNE_ANALYZE_SYSTEM) || (!pid && !*line->program && duration);
    vec_push(words, "record");
    vec_push(words, "-q");
    if (type->option)
        vec_push(words, type->option);
    if (whole_system)
        vec_push(words, "--all");
    else
        add_option(words, "-p", pid);
    if (*line->program && !pid)
        vec_push(words, "--itt");
    if (vtune_value(line, VTUNE_START_PAUSED))
        vec_push(words, "--paused");
    add_option(words, "-d", duration && strcmp(duration, "unlimited") != 0 ? duration : NULL);
    add_option(words, "--delay", vtune_value(line, VTUNE_RESUME_AFTER));
    vec_each (folder, &line->values[VTUNE_SEARCH_DIR])
        add_option(words, "--debug-dir", *folder);
    vec_each (knob, &line->values[VTUNE_KNOB])
        TRY(add_knob(line, *knob, words));
    return NULL;
}

/* Moves to the program's working folder, if one is named. `folder` then goes by its full path. */
static struct error *change_folder(struct vtune_line *line, const char **folder)
{
    const char *working = vtune_value(line, VTUNE_WORKING_DIR);
    if (!working)
        return NULL;
    AUTO(free) char *full = realpath(*folder, NULL);
    if (!full || chdir(working) < 0)
        return error_errno("cannot work in %s", working);
    *folder = vtune_keep(line, "%s", full);
    return NULL;
}

static struct error *finish_result(struct vtune_line *line, const char *folder)
{
    if (setting_rank() >= 0 || rmdir(folder) == 0) /* A command that failed has left it empty. */
        return NULL;
    if (!vtune_value(line, VTUNE_QUIET))
        print_note("the result is in %s", folder);
    return vtune_value(line, VTUNE_NO_SUMMARY) ? NULL : vtune_report(line, "summary", &(text_vec){&folder, 1, 1});
}

struct error *vtune_collect(struct vtune_line *line, const char *name, int *status)
{
    const char *folder;
    const struct analysis_type *type = analysis_types;
    while (strcmp(type->name, name) != 0)
        if (++type == analysis_types + COUNT_OF(analysis_types))
            return error_usage("spent has no analysis like VTune's '%s'; it has hotspots, threading, "
                               "uarch-exploration, system-overview and runsa",
                               name);
    AUTO(vec_free) text_vec words = {0};
    TRY(translate(line, type, &words));
    TRY(vtune_result_create(line, type->kind, &folder));
    TRY(change_folder(line, &folder));
    add_option(&words, "-o", vtune_keep(line, "%s/%s", folder, RESULT_FILE));
    vec_push(&words, "--");
    for (char **word = line->program; *word; word++)
        vec_push(&words, *word);
    *status = run_command(&words);
    return finish_result(line, folder);
}

struct error *vtune_import(struct vtune_line *line, int *status)
{
    const char *folder;
    TRY(vtune_result_create(line, "import", &folder));
    AUTO(vec_free) text_vec words = {0};
    vec_push(&words, "import");
    vec_push(&words, "-q");
    vec_each (search, &line->values[VTUNE_SEARCH_DIR])
        add_option(&words, "--debug-dir", *search);
    add_option(&words, "-o", vtune_keep(line, "%s/%s", folder, RESULT_FILE));
    add_option(&words, "--", vtune_value(line, VTUNE_IMPORT));
    *status = run_command(&words);
    return finish_result(line, folder);
}

struct error *vtune_control(struct vtune_line *line, int *status)
{
    const char *verb = vtune_value(line, VTUNE_COMMAND), *folder;
    TRY(vtune_result_find(line, vtune_value(line, VTUNE_RESULT_DIR), &folder));
    AUTO(vec_free) text_vec paths = {0};
    TRY(vtune_result_files(line, folder, &paths));
    vec_each (path, &paths) {
        AUTO(vec_free) text_vec words = {0};
        vec_push(&words, "control");
        add_option(&words, strcmp(verb, "detach") == 0 ? "stop" : verb, *path);
        *status = run_command(&words) ?: *status;
    }
    return NULL;
}
