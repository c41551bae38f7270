/* Recognises VTune's command line, and hands it to its action. */
#include "cli/command.h"
#include "cli/terminal.h"
#include "cli/vtune/actions.h"

static const char help[] =
    "spent takes these parts of VTune's command line, also through a link named vtune.\n"
    "\n"
    "  -collect hotspots|threading|uarch-exploration|system-overview [OPTIONS] [--] PROGRAM [ARGS]\n"
    "  -collect-with runsa -knob event-config=EVENT:sa=N,... [OPTIONS] [--] PROGRAM [ARGS]\n"
    "      -result-dir DIR, -knob sampling-interval=MS, -knob enable-stack-collection=false, -target-pid PID,\n"
    "      -target-process NAME, -analyze-system, -duration SECONDS, -start-paused, -resume-after SECONDS,\n"
    "      -app-working-dir DIR, -user-data-dir DIR, -search-dir DIR, -quiet, -no-summary\n"
    "\n"
    "  -report summary|hotspots|top-down|callstacks|hw-events|gprof-cc [-r DIR [-r DIR]] [OPTIONS]\n"
    "      -format text|csv, -csv-delimiter TEXT, -group-by KEY,..., -filter KEY=VALUE, -time-filter FROM:TO,\n"
    "      -inline-mode off, -column TEXT,..., -sort-desc COLUMN, -sort-asc COLUMN, -limit N, -report-output FILE\n"
    "      KEY: function, module, source-file, source-line, process, thread, process-id, thread-id, cpuid\n"
    "\n"
    "  -command pause|resume|stop|status|mark [-r DIR]\n"
    "  -import perf.data [-r DIR]\n";

static size_t count_actions(const struct vtune_line *line)
{
    size_t count = 0;
    for (enum vtune_option action = VTUNE_COLLECT; action <= VTUNE_FINALIZE; action++)
        count += line->values[action].count > 0;
    return count;
}

static bool claims(int argc, char **argv)
{
    const char *name = basename(argv[0]);
    if (strcmp(name, "vtune") == 0 || strcmp(name, "amplxe-cl") == 0 || (argc > 1 && strcmp(argv[1], "-help") == 0))
        return true;
    AUTO(vtune_line_free) struct vtune_line line = {0};
    error_free(vtune_line_parse(&line, argc, argv));
    return count_actions(&line) > 0;
}

static struct error *report(struct vtune_line *line, const char *name)
{
    AUTO(vec_free) text_vec folders = {0};
    const text_vec *named = &line->values[VTUNE_RESULT_DIR];
    for (size_t i = 0; i < max_u64(named->count, 1); i++)
        TRY(vtune_result_find(line, named->count ? named->items[i] : NULL, vec_extend(&folders, 1)));
    return vtune_report(line, name, &folders);
}

static struct error *act(int argc, char **argv, int *status)
{
    AUTO(vtune_line_free) struct vtune_line line = {0};
    TRY(vtune_line_parse(&line, argc, argv));
    if (vtune_value(&line, VTUNE_HELP) || vtune_value(&line, VTUNE_VERSION)) {
        fputs(vtune_value(&line, VTUNE_HELP) ? help : "spent " SPENT_VERSION ", with VTune's command line\n", stdout);
        return NULL;
    }
    if (count_actions(&line) != 1)
        return error_usage("give one action, such as -collect hotspots or -report summary; -help lists them");
    const char *analysis = vtune_value(&line, VTUNE_COLLECT) ?: vtune_value(&line, VTUNE_COLLECT_WITH);
    if (analysis)
        return vtune_collect(&line, analysis, status);
    if (*line.program)
        return error_usage("unexpected '%s'; name a result with -r", *line.program);
    if (vtune_value(&line, VTUNE_COMMAND))
        return vtune_control(&line, status);
    if (vtune_value(&line, VTUNE_IMPORT))
        return vtune_import(&line, status);
    /* A recording needs no finalizing, so all that is left of that is its summary. */
    return report(&line, vtune_value(&line, VTUNE_REPORT) ?: "summary");
}

static int run(int argc, char **argv)
{
    int status = 0;
    AUTO(error_free) struct error *error = act(argc, argv, &status);
    if (!error)
        return status;
    print_error(error);
    return status ?: error->usage ? STATUS_USAGE : STATUS_FAILURE;
}

static const struct dialect vtune = {claims, run};
REGISTER(dialect, vtune);
