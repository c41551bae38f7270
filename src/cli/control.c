#include "record/control.h"

#include "base/clock.h"
#include "cli/reading.h"

struct settings {
    const char *name;
};

static const struct option_group own = {
    "Options",
    OPTIONS({"name", 0, "TEXT", "What to call a mark", FIELD(struct settings, name)}),
};

static struct error *run(struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    struct operands operands = invocation->operands;
    struct control_request request = {0};
    /* In the order of enum control_action. */
    TRY(option_parse_choice(operands.items[0], CHOICES("pause", "resume", "stop", "mark", "status"), &request.action));
    (void)snprintf(request.name, sizeof request.name, "%s", settings->name);
    AUTO(free) char *newest = NULL;
    if (operands.count == 1)
        TRY(newest_recording(&newest));
    struct control_reply reply;
    TRY(control_send(newest ? newest : operands.items[1], &request, &reply));
    if (request.action == CONTROL_STATUS)
        printf("%s, %.1f s from the start\n", reply.paused ? "paused" : "recording", seconds_of(reply.elapsed_ns));
    return NULL;
}

static const struct command control = {
    .name = "control",
    .section = SECTION_RECORDING,
    .summary = "Pause, resume, stop or mark a live recording",
    .description = "Steers the run that is being recorded into FILE, by default the newest recording in this folder. "
                   "It returns once the action has taken effect. After `stop` the file is whole and the program runs "
                   "on.",
    .operands = "pause|resume|stop|mark|status [FILE]",
    .min_operands = 1,
    .max_operands = 2,
    .examples =
        EXAMPLES({"spent control resume server.1.spent", "Begin recording a run that was started with --paused"},
                 {"spent control mark --name warm", "Put a named mark on the timeline"}),
    .groups = GROUPS({&own, 0}),
    SETTINGS(struct settings, .name = "mark"),
    .run = run,
};
REGISTER(command, control);
