#include "formats/annotation_output.h"

#include <inttypes.h>

#include "base/text.h"

#define HOT_SHARE 0.05

enum {
    HOTTEST_SHOWN = 3,
    SHORT_LISTING = 50, /* Rows. A listing up to this long is never folded. */
    CONTEXT_ROWS = 4,
    LONGEST_GAP = 200, /* Lines with no code that are filled in between two that have some. */
    BAR_WIDTH = 8,
    EVENT_WIDTH = 14,
    MEASURES_WIDTH = 9 + 7 + 1 + BAR_WIDTH + 1,
    DEEPEST_MARK = 12,
    NAME_WIDTH = 60,
};

struct row {
    const u64 *weights; /* Or NULL. */
    char *text;
    enum ink ink;
    bool is_total; /* It repeats the weights of the rows below. */
};

struct page {
    FILE *out;
    const struct profile *profile;
    const struct annotation *annotation;
    const struct annotation_layout *layout;
    const struct style *style;
    MAP(u32, struct source_text *) sources;
    VEC(struct row) rows;
};

static const struct location *location_of(const struct page *page, u32 location)
{
    return &page->profile->locations.items[location];
}

static const struct source_text *source_of(struct page *page, u32 file)
{
    struct source_text **source = map_at(&page->sources, file);
    if (!*source)
        *source = source_text_load(page->profile, page->profile->functions.items[page->annotation->function].module,
                                   file, &page->layout->search);
    return *source;
}

static const char *line_text(struct page *page, u32 file, u32 line)
{
    if (page->layout->view == SHOW_ASSEMBLY || !line)
        return "";
    const struct source_text *source = source_of(page, file);
    return line <= source->lines.count ? source->lines.items[line - 1] : "";
}

/* Goes between a line's number and its text. */
static char doubt_mark(struct page *page, u32 file, u32 line)
{
    return *line_text(page, file, line) && source_of(page, file)->state != SOURCE_MATCHES ? '?' : ' ';
}

/* "file.c:12  the line's text", and the function if it was inlined. */
static char *describe(struct page *page, u32 id)
{
    const struct location *location = location_of(page, id);
    const char *file = basename(profile_text(page->profile, location->file)),
               *text = line_text(page, location->file, location->line);
    AUTO(free) char *function = text_shorten_function(function_name(page->profile, location->function), NAME_WIDTH / 2);
    AUTO(free)
    char *place = location->line ? text_format("%s:%u", file, location->line) : text_format("%s (no line)", file);
    return text_format("%s%s%s%c %s", place, location->caller ? " in " : "", location->caller ? function : "",
                       doubt_mark(page, location->file, location->line), text + strspn(text, " "));
}

static PRINTF_LIKE(4, 5) struct row *add_row(struct page *page, const u64 *weights, enum ink ink, const char *format,
                                             ...)
{
    vec_push(&page->rows, {weights, FORMATTED(format), ink, false});
    return vec_last(&page->rows);
}

static bool has_weight(const struct page *page, const u64 *weights)
{
    for (size_t event = 0; weights && event < page->annotation->event_count; event++)
        if (weights[event])
            return true;
    return false;
}

static double share_of(const struct page *page, const u64 *weights)
{
    return weights && weights[0] ? (double)weights[0] / (double)page->annotation->weights[0] : 0;
}

static void write_text(const struct page *page, const char *text, enum ink ink)
{
    size_t used = MEASURES_WIDTH + (page->annotation->event_count - 1) * (EVENT_WIDTH + 1);
    AUTO(free)
    char *shown =
        page->style->width > used + NAME_WIDTH / 2 ? text_shorten(text, page->style->width - used) : text_clean(text);
    for (size_t length = strlen(shown); length && shown[length - 1] == ' ';)
        shown[--length] = '\0';
    fprintf(page->out, "%s%s%s\n", style_ink(page->style, ink), shown, style_ink(page->style, INK_PLAIN));
}

static void write_row(const struct page *page, const struct row *row)
{
    const u64 *weights = row->is_total ? NULL : row->weights;
    double share = share_of(page, weights);
    bool timed = weights && weights[0];
    fprintf(page->out, "%9s%7s ", timed ? figure_duration((i64)weights[0]).text : "",
            timed ? figure_share(share).text : "");
    style_write_bar(page->out, page->style, share, BAR_WIDTH);
    for (size_t event = 1; event < page->annotation->event_count; event++)
        fprintf(page->out, " %*s", EVENT_WIDTH,
                weights && weights[event] ? figure_count((i64)weights[event]).text : "");
    fputc(' ', page->out);
    write_text(page, row->text, share >= HOT_SHARE && row->ink == INK_PLAIN ? INK_BOLD : row->ink);
}

static void write_heading(const struct page *page, const char *title)
{
    fprintf(page->out, "\n%s%9s%7s %*s", style_ink(page->style, INK_DIM), "Time", "Share", BAR_WIDTH, "");
    for (size_t event = 1; event < page->annotation->event_count; event++) {
        AUTO(free)
        char *name = text_shorten(profile_text(page->profile, page->profile->events.items[event].name), EVENT_WIDTH);
        fprintf(page->out, " %*s", EVENT_WIDTH, name);
    }
    fprintf(page->out, " %s%s\n", title, style_ink(page->style, INK_PLAIN));
}

/* Writes the rows that have been added, and forgets them. */
static void write_section(struct page *page, const char *title)
{
    size_t count = page->rows.count;
    if (count)
        write_heading(page, title);
    bool folds = !page->layout->unfolded && count > SHORT_LISTING;
    for (size_t i = 0, next; i < count; i = next) {
        for (next = i; next < count && !has_weight(page, page->rows.items[next].weights);)
            next++;
        size_t fold_start = i ? i + CONTEXT_ROWS : 1, fold_end = next < count ? excess(next, CONTEXT_ROWS) : count;
        next = min_u64(next + 1, count);
        for (; i < next; i++) {
            if (folds && i == fold_start && fold_end > fold_start + CONTEXT_ROWS) {
                AUTO(free) char *text = text_format("  ... %zu rows with no time (--all shows them)", fold_end - i);
                write_row(page, &(struct row){.text = text, .ink = INK_DIM});
                i = fold_end - 1;
            } else {
                write_row(page, &page->rows.items[i]);
            }
        }
    }
    vec_each (row, &page->rows)
        free(row->text);
    page->rows.count = 0;
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    return COMPARE(b->weights[0], a->weights[0]) ?: strcmp(a->text, b->text);
}

static void keep_hottest_rows(struct page *page)
{
    vec_sort(&page->rows, compare_rows);
    while (page->rows.count > HOTTEST_SHOWN)
        free(page->rows.items[--page->rows.count].text);
}

static void write_hottest_lines(struct page *page)
{
    vec_each (line, &page->annotation->lines)
        if (!line->depth && line->weights[0])
            vec_push(&page->rows, {line->weights, describe(page, line->location), INK_PLAIN, false});
    keep_hottest_rows(page);
    write_section(page, "Hottest lines");
}

static void write_hottest_blocks(struct page *page)
{
    vec_each (block, &page->annotation->blocks) {
        const struct annotated_instruction *first = &page->annotation->instructions.items[block->first];
        if (block->weights[0] && *first->text)
            add_row(page, block->weights, INK_PLAIN, "%" PRIx64 " to %" PRIx64 ", %u instruction%s%s", first->address,
                    first[block->count - 1].address, block->count, block->count == 1 ? "" : "s",
                    first->loop_depth ? " in a loop" : "");
    }
    keep_hottest_rows(page);
    write_section(page, "Hottest blocks");
}

static void add_own_line(struct page *page, const u64 *weights, u32 file, u32 line)
{
    add_row(page, weights, weights ? INK_PLAIN : INK_DIM, "%5u%c %s", line, doubt_mark(page, file, line),
            line_text(page, file, line));
}

static void write_source(struct page *page)
{
    const struct function *function = &page->profile->functions.items[page->annotation->function];
    u32 home = function->file ?: location_of(page, page->annotation->lines.items->location)->file,
        next = function->line;
    vec_each (line, &page->annotation->lines) {
        const struct location *location = location_of(page, line->location);
        if (!line->depth && location->file == home && location->line) {
            for (; source_of(page, home)->lines.count && next && next < location->line &&
                   location->line - next <= LONGEST_GAP;
                 next++)
                add_own_line(page, NULL, home, next);
            add_own_line(page, line->weights, home, location->line);
            next = (u32)max_u64(next, location->line + 1);
        } else if (page->layout->unfolded || has_weight(page, line->weights)) {
            AUTO(free) char *text = describe(page, line->location);
            int indent = 7 + 2 * (int)min_u64(line->depth, DEEPEST_MARK);
            add_row(page, line->weights, line->depth ? INK_DIM : INK_PLAIN, "%*s%s%s", indent, "",
                    !line->depth           ? ""
                    : page->style->unicode ? "↳ "
                                           : "> ",
                    text);
        }
    }
    AUTO(free) char *path = text_shorten_path(profile_text(page->profile, home), NAME_WIDTH);
    write_section(page, path);
}

static char *loop_marks(const struct page *page, u32 depth, bool starts)
{
    u8_vec marks = {0};
    for (u32 level = 1; level <= depth && level <= DEEPEST_MARK; level++) {
        bool opens = starts && level == depth;
        const char *mark = page->style->unicode ? (opens ? "┌ " : "│ ") : (opens ? "+ " : "| ");
        vec_append(&marks, mark, strlen(mark));
    }
    vec_push(&marks, '\0');
    return (char *)marks.items;
}

static void add_block_heading(struct page *page, const struct annotated_block *block, int address_width)
{
    const struct annotated_instruction *first = &page->annotation->instructions.items[block->first];
    bool totalled = block->weights[0] && block->count > 1;
    if (first->starts_part && block->first)
        add_row(page, NULL, INK_DIM, "(another part of the function)");
    if (!first->label && !totalled && !first->starts_loop)
        return;
    AUTO(free) char *marks = loop_marks(page, first->loop_depth, first->starts_loop);
    AUTO(free) char *label = first->label ? text_format(".L%u:  ", first->label) : text_copy("");
    AUTO(free)
    char *total = totalled ? text_format("block: %s, %s", figure_duration((i64)block->weights[0]).text,
                                         figure_share(share_of(page, block->weights)).text)
                           : text_copy("");
    add_row(page, block->weights, INK_GOOD, "%*s  %s%s%s%s", address_width, "", marks, label,
            first->starts_loop ? "loop  " : "", total)
        ->is_total = true;
}

static void write_assembly(struct page *page)
{
    const struct annotation *annotation = page->annotation;
    int address_width = snprintf(NULL, 0, "%" PRIx64, vec_last(&annotation->instructions)->address);
    u32 shown_location = 0;
    vec_each (block, &annotation->blocks) {
        add_block_heading(page, block, address_width);
        const struct annotated_instruction *instruction = &annotation->instructions.items[block->first];
        AUTO(free) char *marks = loop_marks(page, instruction->loop_depth, false);
        for (u32 i = 0; i < block->count; i++, instruction++) {
            if (instruction->location != shown_location && location_of(page, instruction->location)->line) {
                AUTO(free) char *text = describe(page, instruction->location);
                add_row(page, NULL, INK_DIM, "%*s  %s; %s", address_width, "", marks, text);
                shown_location = instruction->location;
            }
            add_row(page, instruction->weights, INK_PLAIN, "%*" PRIx64 "  %s  %s", address_width, instruction->address,
                    marks, instruction->text);
        }
    }
    write_section(page, "Assembly");
}

static void write_sentence(const struct page *page, const char *text, enum ink ink)
{
    fputs(style_ink(page->style, ink), page->out);
    style_write_wrapped(page->out, page->style, text, 0);
    fputs(style_ink(page->style, INK_PLAIN), page->out);
}

/* Files that are merely missing are common, as with the system's libraries: only the function's own is spoken of. */
static void write_caveats(struct page *page, u32 home)
{
    if (page->layout->view == SHOW_ASSEMBLY)
        return;
    AUTO(map_free) MAP(u32, bool) told = {0};
    vec_each (line, &page->annotation->lines) {
        u32 file = location_of(page, line->location)->file;
        const struct source_text *source = source_of(page, file);
        if (source->caveat && (source->state != SOURCE_MISSING || file == home) && !map_find(&told, file))
            write_sentence(page, source->caveat, INK_WARNING);
        *map_at(&told, file) = true;
    }
}

static void write_title(const struct page *page)
{
    const struct annotation *annotation = page->annotation;
    u64 samples = 0;
    vec_each (instruction, &annotation->instructions)
        samples += instruction->samples;
    AUTO(free)
    char *name =
        text_shorten_function(function_name(page->profile, annotation->function), page->style->width ?: SIZE_MAX);
    AUTO(free) char *module = text_clean(function_module_name(page->profile, annotation->function));
    fprintf(page->out, "%s%s%s\n%s in its own code, from %s sample%s, in %s\n", style_ink(page->style, INK_BOLD), name,
            style_ink(page->style, INK_PLAIN), figure_duration((i64)annotation->weights[0]).text,
            figure_count((i64)samples).text, samples == 1 ? "" : "s", module);
}

void annotation_write(FILE *out, const struct profile *profile, const struct annotation *annotation,
                      const struct annotation_layout *layout, const struct style *style)
{
    struct page page = {out, profile, annotation, layout, style, {0}, {0}};
    write_title(&page);
    if (!annotation->instructions.count)
        return;
    u32 home = profile->functions.items[annotation->function].file
                   ?: location_of(&page, annotation->lines.items->location)->file;
    bool shows_source = home && layout->view != SHOW_ASSEMBLY,
         shows_assembly = !shows_source || layout->view == SHOW_BOTH;
    write_caveats(&page, home);
    vec_each (note, &annotation->notes)
        write_sentence(&page, *note, INK_WARNING);
    if (shows_source) {
        write_hottest_lines(&page);
        write_source(&page);
    }
    if (shows_assembly) {
        write_hottest_blocks(&page);
        write_assembly(&page);
    }
    if (annotation->has_skid) {
        fputc('\n', out);
        write_sentence(&page,
                       "A sample often lands just after the instruction that was slow (skid), so trust a block's total "
                       "over any one row.",
                       INK_DIM);
    }
    map_each (source, &page.sources)
        source_text_free(source->value);
    map_free(&page.sources);
    vec_free(&page.rows);
}
