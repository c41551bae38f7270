#include "formats/summary_text.h"

#include <limits.h>

#include "base/text.h"
#include "query/stacks.h"

enum {
    SCREEN_LINES = 24,
    LEAST_HOTSPOTS = 5,
    WIDEST = 120,
    UNKNOWN_WIDTH = 100,
    FIGURE_WIDTH = 7,
    SHARE_WIDTH = 7,
    LEAST_NAME = 16,
    PATH_LINES = 2,
    MOST_PATH_STEPS = 256,
    MOST_FILES = 2,
    MOST_HINTS = 2,
    MOST_WARNINGS = 5,
};

struct page {
    FILE *out;
    const struct summary *summary;
    const struct profile *profile;
    const struct summary_files *files;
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

/* The summary's tables share one grid: a time with its share and bar, a second figure, a name, and a source. */
struct grid {
    size_t name, source;
};

struct line {
    u64 time;
    const char *figure, *name, *source;
    bool dim;
};

static const char *time_title(const struct summary *summary)
{
    return summary->weight == WEIGHT_CPU ? "CPU" : summary->weight == WEIGHT_BLOCKED ? "Blocked" : "Wall";
}

static size_t bar_width(const struct page *page)
{
    return page->style.width >= 100 ? 14 : page->style.width >= 70 ? 8 : 0;
}

/* What the names and sources have between them. */
static size_t text_room(const struct page *page)
{
    return max_u64(excess(page->style.width, 2 * FIGURE_WIDTH + SHARE_WIDTH + bar_width(page) + 4), LEAST_NAME);
}

static void write_names(const struct page *page, const struct grid *grid, const char *name, const char *source,
                        enum ink colour)
{
    fprintf(page->out, "  %s", name);
    if (grid->source && *source)
        fprintf(page->out, "%*s%s%s", (int)excess(grid->name, text_width(name)) + 2, "", ink(page, colour), source);
    fprintf(page->out, "%s\n", ink(page, INK_PLAIN));
}

static void write_titles(const struct page *page, const struct grid *grid, const char *time, struct line titles)
{
    fprintf(page->out, "\n%s%*s%*s%*s", ink(page, INK_BOLD), FIGURE_WIDTH, time,
            (int)(SHARE_WIDTH + 2 + bar_width(page)), "", FIGURE_WIDTH, titles.figure);
    write_names(page, grid, titles.name, titles.source, INK_BOLD);
}

static void write_line(const struct page *page, const struct grid *grid, struct line line, u64 whole)
{
    double share = whole ? (double)line.time / (double)whole : 0;
    const char *usual = ink(page, line.dim ? INK_DIM : INK_PLAIN);
    fprintf(page->out, "%s%*s%s%*s%s ", usual, FIGURE_WIDTH, figure_duration((i64)line.time).text,
            ink(page, line.dim ? INK_DIM : INK_BOLD), SHARE_WIDTH, figure_share(share).text, ink(page, INK_PLAIN));
    style_write_bar(page->out, &page->style, line.dim ? 0 : share, (u32)bar_width(page));
    fprintf(page->out, "%s %*s", usual, FIGURE_WIDTH, line.figure);
    write_names(page, grid, line.name, line.source, INK_DIM);
}

static void write_programs(const struct page *page)
{
    const struct summary *summary = page->summary;
    const struct grid grid = {.name = text_room(page)};
    if (summary->programs.count)
        write_titles(page, &grid, time_title(summary), (struct line){.figure = "Runs", .name = "Program"});
    vec_each (program, &summary->programs) {
        AUTO(free) char *name = text_shorten(program->name, grid.name);
        write_line(page, &grid, (struct line){program->cpu, figure_count((i64)program->runs).text, .name = name},
                   summary->whole + summary->probes);
    }
    if (summary->commands.count)
        write_titles(page, &grid, "Elapsed", (struct line){.figure = time_title(summary), .name = "Longest commands"});
    vec_each (command, &summary->commands) {
        AUTO(free) char *name = text_shorten(command->name, grid.name);
        write_line(page, &grid, (struct line){command->elapsed, figure_duration((i64)command->cpu).text, .name = name},
                   max_u64(summary->elapsed, command->elapsed));
    }
}

static char *source_of(const struct profile *profile, const struct hotspot *hotspot, size_t width)
{
    if (profile->functions.items[hotspot->function].flags & (FUNCTION_BRACKETED | FUNCTION_NAMELESS))
        return text_copy("");
    if (!hotspot->file) {
        const char *module = function_module_name(profile, hotspot->function), *version = strstr(module, ".so");
        AUTO(free) char *bare = text_format("%.*s", version ? (int)(version - module) : INT_MAX, module);
        return text_shorten(text_width(module) <= width ? module : bare, width);
    }
    AUTO(free) char *line = text_format(":%u", hotspot->line);
    AUTO(free) char *file = text_shorten(basename(profile_text(profile, hotspot->file)), excess(width, strlen(line)));
    return text_format("%s%s", file, line);
}

/* Names come first, and sources get what is left, down to a third of the room. */
static struct grid fit_hotspots(const struct page *page, size_t count)
{
    size_t room = text_room(page), names = strlen("Function"), sources = strlen("Source");
    for (const struct hotspot *hotspot = page->summary->hotspots.items; count--; hotspot++) {
        AUTO(free) char *source = source_of(page->profile, hotspot, room / 2);
        names = max_u64(names, *source ? text_width(function_name(page->profile, hotspot->function)) : 0);
        sources = max_u64(sources, text_width(source));
    }
    if (room < 2 * (size_t)LEAST_NAME)
        return (struct grid){.name = room};
    sources = min_u64(sources, max_u64(excess(room, names + 2), room / 3));
    return (struct grid){min_u64(max_u64(names, LEAST_NAME), room - sources - 2), sources};
}

static void write_hotspots(const struct page *page, size_t room)
{
    const struct summary *summary = page->summary;
    size_t count = min_u64(summary->hotspots.count, room);
    while (count > 3 && summary->hotspots.items[count - 1].self < summary->whole / 500)
        count--;
    if (!count)
        return;
    struct grid grid = fit_hotspots(page, count);
    write_titles(page, &grid, summary->weight == WEIGHT_CPU ? "Self" : time_title(summary),
                 (struct line){.figure = summary->has_stacks ? "Total" : "", .name = "Function", .source = "Source"});
    u64 rest = summary->whole;
    for (const struct hotspot *hotspot = summary->hotspots.items; hotspot < summary->hotspots.items + count;
         hotspot++) {
        AUTO(free) char *source = source_of(page->profile, hotspot, grid.source);
        /* A row with no source may run on into that column. */
        AUTO(free)
        char *name = text_shorten_function(function_name(page->profile, hotspot->function),
                                           *source ? grid.name : text_room(page));
        struct figure total = summary->has_stacks ? figure_duration((i64)hotspot->total) : (struct figure){""};
        write_line(page, &grid, (struct line){hotspot->self, total.text, name, source, false}, summary->whole);
        rest -= hotspot->self;
    }
    AUTO(free) char *others = text_format("%s more", figure_count((i64)(summary->functions - count)).text);
    if (count < summary->functions)
        write_line(page, &grid, (struct line){rest, "", others, "", true}, summary->whole);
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

/* With its module, if a function of another module on the path has the same name. */
static char *step_name(const struct page *page, u32 function)
{
    const struct function *functions = page->profile->functions.items;
    AUTO(free) char *name = text_shorten_function(function_name(page->profile, function), page->style.width / 3);
    vec_each (step, &page->summary->path) {
        const struct function *other = &functions[step->function];
        if (other->name == functions[function].name && other->module != functions[function].module) {
            AUTO(free) char *module = text_shorten(function_module_name(page->profile, function), LEAST_NAME);
            return text_format("%s in %s", name, module);
        }
    }
    return TAKE(name);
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
        vec_push(&steps, {step_name(page, step->function), step->total,
                          step->total - (at + 1 < count ? step[1].total : 0), skips});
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

static char *operands_of(const struct summary_files *files)
{
    char *text = text_copy(files->count > MOST_FILES ? " FILE..." : "");
    for (size_t at = 0; !files->implied && files->count <= MOST_FILES && at < files->count; at++) {
        AUTO(free) char *earlier = text;
        AUTO(free) char *word = shell_word(files->paths[at]);
        text = text_format("%s %s%s", earlier, *files->paths[at] == '-' ? "./" : "", word);
    }
    return text;
}

static void write_next(const struct page *page)
{
    AUTO(free) char *operands = operands_of(page->files);
    AUTO(free) char *command = next_command(page);
    AUTO(free) char *file = text_clean(page->files->paths[0]);
    const char *bold = ink(page, INK_BOLD), *plain = ink(page, INK_PLAIN);
    fprintf(page->out, "\nNext: %sspent %s%s%s or %sspent view%s%s", bold, command, operands, plain, bold, operands,
            plain);
    if (page->files->implied)
        fprintf(page->out, " %s(%s)%s", ink(page, INK_DIM), file, plain);
    putc('\n', page->out);
}

static size_t count_lines(const char *text)
{
    size_t lines = 0;
    for (; (text = strchr(text, '\n')); text++)
        lines++;
    return lines;
}

static char *write_page(struct page page, size_t hotspots)
{
    char *text = NULL;
    size_t size = 0;
    page.out = open_memstream(&text, &size);
    if (!page.out)
        abort();
    write_heading(&page);
    write_programs(&page);
    write_hotspots(&page, hotspots);
    if (!page.summary->commands.count)
        write_path(&page);
    write_findings(&page);
    if (page.files->count)
        write_next(&page);
    (void)fclose(page.out);
    return text;
}

void summary_write(FILE *out, const struct summary *summary, const struct profile *profile,
                   const struct summary_files *files, const struct style *style)
{
    struct page page = {NULL, summary, profile, files, *style};
    page.style.width = style->width ? (u32)min_u64(style->width, WIDEST) : UNKNOWN_WIDTH;
    AUTO(free) char *fullest = write_page(page, summary->hotspots.count);
    size_t over = excess(count_lines(fullest), SCREEN_LINES);
    AUTO(free)
    char *fitted = over ? write_page(page, max_u64(excess(summary->hotspots.count, over), LEAST_HOTSPOTS)) : NULL;
    fputs(fitted ? fitted : fullest, out);
}
