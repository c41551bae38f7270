#include "formats/summary_text.h"

#include "base/text.h"
#include "formats/table_output.h"
#include "query/stacks.h"

enum {
    SCREEN_LINES = 24,
    LEAST_HOTSPOTS = 5,
    WIDEST = 120,
    UNKNOWN_WIDTH = 100,
    PATH_LINES = 2,
    MOST_PATH_STEPS = 256,
    MOST_HINTS = 2,
    MOST_WARNINGS = 5,
};

struct page {
    FILE *out;
    const struct summary *summary;
    const struct profile *profile;
    struct style style;
};

static const char *ink(const struct page *page, enum ink colour)
{
    return style_ink(&page->style, colour);
}

static void write_heading(const struct page *page)
{
    const struct summary *summary = page->summary;
    const char *bold = ink(page, INK_BOLD), *plain = ink(page, INK_PLAIN), *dot = page->style.unicode ? " · " : ", ";
    AUTO(free) char *command = text_shorten(summary->command, page->style.width);
    fprintf(page->out, "%s%s%s\n", bold, command, plain);
    fprintf(page->out, "%s%s%s elapsed%s", bold, figure_duration((i64)summary->elapsed).text, plain, dot);
    fprintf(page->out, "%s%s%s CPU", bold, figure_duration((i64)summary->cpu).text, plain);
    if (summary->threads > 1 && summary->elapsed)
        fprintf(page->out, "%s%.1f of %u CPU%s", dot, (double)summary->cpu / (double)summary->elapsed, summary->cpus,
                summary->cpus == 1 ? "" : "s");
    if (summary->processes > 1)
        fprintf(page->out, "%s%s processes", dot, figure_count(summary->processes).text);
    if (summary->threads > summary->processes)
        fprintf(page->out, "%s%s threads", dot, figure_count(summary->threads).text);
    if (summary->repeats > 1)
        fprintf(page->out, "%smean of %u runs", dot, summary->repeats);
    putc('\n', page->out);
}

static struct table *start_table(const struct page *page, const struct column *columns, size_t count)
{
    struct table *table = table_new();
    vec_append(&table->columns, columns, count);
    table->whole = (i64)page->summary->whole;
    return table;
}

static void finish_table(const struct page *page, struct table *table)
{
    if (table_row_count(table)) {
        putc('\n', page->out);
        table_write(page->out, table, TABLE_TEXT, 0, &page->style);
    }
    table_free(table);
}

static const char *time_title(const struct summary *summary)
{
    return summary->weight == WEIGHT_CPU ? "CPU" : summary->weight == WEIGHT_BLOCKED ? "Blocked" : "Wall";
}

static void write_programs(const struct page *page)
{
    const struct column columns[] = {{"", COLUMN_SECONDS, time_title(page->summary), true},
                                     {"", COLUMN_COUNT, "Runs", false},
                                     {"", COLUMN_TEXT, "Program", false}};
    struct table *table = start_table(page, columns, COUNT_OF(columns));
    vec_each (program, &page->summary->programs) {
        table_add_integer(table, (i64)program->cpu);
        table_add_integer(table, (i64)program->runs);
        table_add_text(table, program->name);
    }
    finish_table(page, table);
}

static void write_commands(const struct page *page)
{
    const struct column columns[] = {{"", COLUMN_SECONDS, "Elapsed", false},
                                     {"", COLUMN_SECONDS, time_title(page->summary), false},
                                     {"", COLUMN_TEXT, "Longest commands", false}};
    struct table *table = start_table(page, columns, COUNT_OF(columns));
    vec_each (command, &page->summary->commands) {
        table_add_integer(table, (i64)command->elapsed);
        table_add_integer(table, (i64)command->cpu);
        table_add_text(table, command->name);
    }
    finish_table(page, table);
}

static const char *position_of(struct table *table, const struct profile *profile, const struct hotspot *hotspot)
{
    if (hotspot->file)
        return table_keep(table, "%s:%u", basename(profile_text(profile, hotspot->file)), hotspot->line);
    const struct function *function = &profile->functions.items[hotspot->function];
    return function->flags & (FUNCTION_BRACKETED | FUNCTION_NAMELESS)
               ? ""
               : function_module_name(profile, hotspot->function);
}

static void write_hotspots(const struct page *page, size_t room)
{
    const struct summary *summary = page->summary;
    const struct column columns[] = {
        {"", COLUMN_SECONDS, summary->weight == WEIGHT_CPU ? "Self" : time_title(summary), true},
        {"", COLUMN_SECONDS, summary->path.count ? "Total" : NULL, false},
        {"", COLUMN_FUNCTION, "Function", false},
        {"", COLUMN_TEXT, "Source", false},
    };
    struct table *table = start_table(page, columns, COUNT_OF(columns));
    size_t shown = 0;
    u64 rest = summary->whole;
    for (; shown < min_u64(summary->hotspots.count, room); shown++) {
        const struct hotspot *hotspot = &summary->hotspots.items[shown];
        if (shown + 1 < summary->functions && hotspot->self < summary->whole / 500 && shown >= 3)
            break;
        table_add_integer(table, (i64)hotspot->self);
        table_add_integer(table, (i64)hotspot->total);
        table_add_text(table, function_name(page->profile, hotspot->function));
        table_add_text(table, position_of(table, page->profile, hotspot));
        rest -= hotspot->self;
    }
    if (shown < summary->functions) {
        table_add_integer(table, (i64)rest);
        table_add_unavailable(table);
        table_add_text(table, table_keep(table, "[%s more]", figure_count((i64)(summary->functions - shown)).text));
        table_add_text(table, "");
    }
    finish_table(page, table);
}

struct shown_step {
    char *name;
    u64 total;
    u64 leaves; /* The time that goes no further along the path: what makes the step worth its room. */
    bool after_gap;
};

typedef VEC(struct shown_step) step_vec;

/* Returns the number of lines, and writes them unless `out` is NULL. */
static size_t lay_out_path(const struct page *page, const step_vec *steps, FILE *out)
{
    static const char label[] = "Hot path  ";
    size_t lines = 1, column = strlen(label);
    double last_share = 1;
    if (out)
        fprintf(out, "\n%s%s%s", ink(page, INK_BOLD), label, ink(page, INK_PLAIN));
    vec_each (step, steps) {
        double share = (double)step->total / (double)page->summary->whole;
        char figure[32] = "";
        if (last_share - share >= 0.1 || step == vec_last(steps)) {
            (void)snprintf(figure, sizeof figure, " %.0f%%", share * 100);
            last_share = share;
        }
        const char *arrow =
            page->style.unicode ? (step->after_gap ? " › … › " : " › ") : (step->after_gap ? " > ... > " : " > ");
        arrow = step == steps->items ? "" : arrow;
        size_t width = text_width(arrow) + text_width(step->name) + strlen(figure);
        bool wraps = *arrow && column + width > page->style.width;
        column = (wraps ? strlen(label) - 1 : column) + width;
        lines += wraps;
        if (out)
            fprintf(out, "%s%*s%s%s%s%s%s%s%s", wraps ? "\n" : "", wraps ? (int)strlen(label) - 1 : 0, "",
                    ink(page, INK_DIM), arrow, ink(page, INK_PLAIN), step->name, ink(page, INK_DIM), figure,
                    ink(page, INK_PLAIN));
    }
    if (out)
        putc('\n', out);
    return lines;
}

static void drop_dullest_step(step_vec *steps)
{
    struct shown_step *dullest = &steps->items[1];
    for (struct shown_step *step = dullest; step < vec_last(steps); step++)
        if (step->leaves < dullest->leaves)
            dullest = step;
    free(dullest->name);
    memmove(dullest, dullest + 1, (size_t)(vec_last(steps) - dullest) * sizeof *dullest);
    dullest->after_gap = true;
    steps->count--;
}

static void write_path(const struct page *page)
{
    const struct summary *summary = page->summary;
    size_t count = summary->path.count;
    if (count < 2)
        return;
    AUTO(vec_free) step_vec steps = {0};
    for (size_t at = 0; at < count; at++) {
        bool skips = at == 1 && count > MOST_PATH_STEPS;
        at = skips ? count - MOST_PATH_STEPS + 1 : at;
        const struct path_step *step = &summary->path.items[at];
        vec_push(&steps, {text_shorten_function(function_name(page->profile, step->function), page->style.width / 3),
                          step->total, step->total - (at + 1 < count ? step[1].total : 0), skips});
    }
    while (steps.count > 2 && lay_out_path(page, &steps, NULL) > PATH_LINES)
        drop_dullest_step(&steps);
    lay_out_path(page, &steps, page->out);
    vec_each (step, &steps)
        free(step->name);
}

static void write_findings(const struct page *page)
{
    size_t hints = 0, warnings = 0;
    putc('\n', page->out);
    vec_each (finding, &page->summary->findings) {
        if ((finding->kind == FINDING_HINT && ++hints > MOST_HINTS) ||
            (finding->kind == FINDING_WARNING && ++warnings > MOST_WARNINGS))
            continue;
        enum ink colour = finding->kind == FINDING_WARNING ? INK_WARNING
                          : finding->kind >= FINDING_TRUST ? INK_DIM
                                                           : INK_PLAIN;
        const char *bullet = finding->kind == FINDING_WARNING ? "! " : page->style.unicode ? "• " : "* ";
        fprintf(page->out, "%s%s", ink(page, colour), bullet);
        style_write_wrapped(page->out, &page->style, finding->text, 2);
        fputs(ink(page, INK_PLAIN), page->out);
    }
    if (warnings > MOST_WARNINGS)
        fprintf(page->out, "! %zu more warnings follow the table of 'spent report'.\n", warnings - MOST_WARNINGS);
}

/* As one word for a shell, for the caller to free. */
static char *shell_word(const char *text)
{
    AUTO(free) char *clean = text_clean(text);
    if (*clean && !clean[strspn(clean, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-./:@")])
        return TAKE(clean);
    VEC(char) word = {0};
    vec_push(&word, '\'');
    for (const char *at = clean; *at; at++)
        vec_append(&word, *at == '\'' ? "'\\''" : at, *at == '\'' ? 4 : 1);
    vec_append(&word, "'", 2);
    return word.items;
}

/* The evidence for the first finding that has any; failing that, the hottest function's lines. */
static char *next_command(const struct page *page)
{
    const struct summary *summary = page->summary;
    vec_each (finding, &summary->findings)
        if (finding->command && finding->kind != FINDING_IDLE && finding->kind < FINDING_TRUST)
            return text_copy(finding->command);
    if (summary->commands.count)
        return text_copy("processes");
    if (!summary->hotspots.count || !summary->hotspots.items[0].file ||
        summary->hotspots.items[0].self < summary->whole / 10)
        return text_copy(summary->path.count ? "tree" : "report");
    struct bytes qualified = qualified_name(function_name(page->profile, summary->hotspots.items[0].function));
    AUTO(free) char *name = text_format("%.*s", (int)qualified.size, qualified.data);
    AUTO(free) char *word = shell_word(name);
    return strlen(word) <= 40 && *word != '-' ? text_format("annotate %s", word) : text_copy("report");
}

static void write_next(const struct page *page, const char *path, bool implied)
{
    AUTO(free) char *file = shell_word(path);
    AUTO(free) char *operand = implied ? text_copy("") : text_format(" %s%s", *file == '-' ? "./" : "", file);
    AUTO(free) char *command = next_command(page);
    const char *bold = ink(page, INK_BOLD), *plain = ink(page, INK_PLAIN);
    putc('\n', page->out);
    if (implied)
        fprintf(page->out, "Saved in %s. ", file);
    fprintf(page->out, "Next: %sspent %s%s%s, or %sspent view%s%s\n", bold, command, operand, plain, bold, operand,
            plain);
}

static size_t count_lines(const char *text)
{
    size_t lines = 0;
    for (; (text = strchr(text, '\n')); text++)
        lines++;
    return lines;
}

static char *write_page(struct page page, size_t hotspots, const char *path, bool implied)
{
    char *text = NULL;
    size_t size = 0;
    page.out = open_memstream(&text, &size);
    if (!page.out)
        abort();
    write_heading(&page);
    write_programs(&page);
    write_commands(&page);
    write_hotspots(&page, hotspots);
    if (!page.summary->commands.count || page.summary->programs.count < 2 ||
        page.summary->programs.items[0].cpu > page.summary->whole / 2)
        write_path(&page);
    write_findings(&page);
    write_next(&page, path, implied);
    (void)fclose(page.out);
    return text;
}

void summary_write(FILE *out, const struct summary *summary, const struct profile *profile, const char *path,
                   bool implied, const struct style *style)
{
    struct page page = {NULL, summary, profile, *style};
    page.style.width = style->width ? (u32)min_u64(style->width, WIDEST) : UNKNOWN_WIDTH;
    AUTO(free) char *fullest = write_page(page, summary->hotspots.count, path, implied);
    size_t over = excess(count_lines(fullest), SCREEN_LINES);
    AUTO(free)
    char *fitted =
        over ? write_page(page, max_u64(excess(summary->hotspots.count, over), LEAST_HOTSPOTS), path, implied) : NULL;
    fputs(fitted ? fitted : fullest, out);
}
