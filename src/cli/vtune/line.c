#include "cli/vtune/line.h"

#include "base/text.h"

static const struct spelling {
    const char *name, *letter;
    enum vtune_option option;
    bool has_value;
} spellings[] = {
    {"collect", "c", VTUNE_COLLECT, true},
    {"collect-with", NULL, VTUNE_COLLECT_WITH, true},
    {"report", "R", VTUNE_REPORT, true},
    {"command", "C", VTUNE_COMMAND, true},
    {"import", NULL, VTUNE_IMPORT, true},
    {"finalize", "I", VTUNE_FINALIZE, false},
    {"knob", "k", VTUNE_KNOB, true},
    {"result-dir", "r", VTUNE_RESULT_DIR, true},
    {"user-data-dir", NULL, VTUNE_USER_DATA_DIR, true},
    {"app-working-dir", NULL, VTUNE_WORKING_DIR, true},
    {"target-pid", NULL, VTUNE_TARGET_PID, true},
    {"target-process", NULL, VTUNE_TARGET_PROCESS, true},
    {"analyze-system", NULL, VTUNE_ANALYZE_SYSTEM, false},
    {"duration", "d", VTUNE_DURATION, true},
    {"start-paused", NULL, VTUNE_START_PAUSED, false},
    {"resume-after", NULL, VTUNE_RESUME_AFTER, true},
    {"search-dir", NULL, VTUNE_SEARCH_DIR, true},
    {"quiet", "q", VTUNE_QUIET, false},
    {"no-summary", NULL, VTUNE_NO_SUMMARY, false},
    {"format", NULL, VTUNE_FORMAT, true},
    {"csv-delimiter", NULL, VTUNE_DELIMITER, true},
    {"group-by", NULL, VTUNE_GROUP_BY, true},
    {"filter", NULL, VTUNE_FILTER, true},
    {"time-filter", NULL, VTUNE_TIME_FILTER, true},
    {"inline-mode", NULL, VTUNE_INLINE_MODE, true},
    {"column", NULL, VTUNE_COLUMN, true},
    {"sort-desc", "S", VTUNE_SORT_DESC, true},
    {"sort-asc", "s", VTUNE_SORT_ASC, true},
    {"limit", NULL, VTUNE_LIMIT, true},
    {"report-output", NULL, VTUNE_REPORT_OUTPUT, true},
    {"help", "h", VTUNE_HELP, false},
    {"version", "V", VTUNE_VERSION, false},

    /* These cannot matter here, or ask for what spent always does. */
    {"source-search-dir", NULL, VTUNE_IGNORED, true},
    {"data-limit", NULL, VTUNE_IGNORED, true},
    {"finalization-mode", NULL, VTUNE_IGNORED, true},
    {"call-stack-mode", NULL, VTUNE_IGNORED, true},
    {"mrte-mode", NULL, VTUNE_IGNORED, true},
    {"run-pass-thru", NULL, VTUNE_IGNORED, true},
    {"target-duration-type", NULL, VTUNE_IGNORED, true},
    {"report-knob", NULL, VTUNE_IGNORED, true},
    {"report-width", NULL, VTUNE_IGNORED, true},
    {"allow-multiple-runs", NULL, VTUNE_IGNORED, false},
    {"no-allow-multiple-runs", NULL, VTUNE_IGNORED, false},
    {"no-analyze-system", NULL, VTUNE_IGNORED, false},
    {"auto-finalize", NULL, VTUNE_IGNORED, false},
    {"no-auto-finalize", NULL, VTUNE_IGNORED, false},
    {"discard-raw-data", NULL, VTUNE_IGNORED, false},
    {"follow-child", NULL, VTUNE_IGNORED, false},
    {"return-app-exitcode", NULL, VTUNE_IGNORED, false},
    {"summary", NULL, VTUNE_IGNORED, false},
    {"trace-mpi", NULL, VTUNE_IGNORED, false},
    {"verbose", "v", VTUNE_IGNORED, false},
};

const char *vtune_keep(struct vtune_line *line, const char *format, ...)
{
    AUTO(free) char *text = FORMATTED(format);
    return strings_text(&line->strings, strings_add(&line->strings, text));
}

static struct error *find_spelling(const char *name, const struct spelling **found)
{
    const char *names[COUNT_OF(spellings)];
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        *found = &spellings[i];
        names[i] = spellings[i].name;
        if (strcmp(name, names[i]) == 0 || (spellings[i].letter && strcmp(name, spellings[i].letter) == 0))
            return NULL;
    }
    AUTO(free) char *suggestion = text_suggest(name, names, COUNT_OF(names));
    return error_usage("spent has nothing like VTune's option -%s; %s", name,
                       suggestion ?: "`spent -help collect` lists those that it takes");
}

struct error *vtune_line_parse(struct vtune_line *line, int argc, char **argv)
{
    int at = 1;
    line->program = argv + argc;
    while (at < argc && argv[at][0] == '-') {
        const char *word = argv[at++];
        if (strcmp(word, "--") == 0)
            break;
        word += word[1] == '-' ? 2 : 1;
        const char *equals = strchrnul(word, '=');
        const struct spelling *spelling;
        TRY(find_spelling(vtune_keep(line, "%.*s", (int)(equals - word), word), &spelling));
        bool follows = spelling->has_value && !*equals;
        vec_push(&line->values[spelling->option], follows && at < argc ? argv[at] : equals + (*equals == '='));
        if (follows && at++ == argc)
            return error_usage("-%s needs a value", spelling->name);
    }
    line->program = argv + at;
    return NULL;
}

void vtune_line_free(struct vtune_line *line)
{
    for (size_t option = 0; option < VTUNE_OPTION_COUNT; option++)
        vec_free(&line->values[option]);
    strings_free(&line->strings);
}

void vtune_split(struct vtune_line *line, const char *list, text_vec *items)
{
    for (list += strspn(list, ", "); *list; list += strspn(list, ", ")) {
        size_t length = strcspn(list, ",");
        vec_push(items, vtune_keep(line, "%.*s", (int)length, list));
        list += length;
    }
}

text_vec vtune_items(struct vtune_line *line, enum vtune_option option)
{
    text_vec items = {0};
    vec_each (value, &line->values[option])
        vtune_split(line, *value, &items);
    return items;
}
