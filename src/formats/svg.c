/* A flame graph in one SVG file. It draws without its script, which adds zoom and search. */
#include <inttypes.h>

#include "base/text.h"
#include "formats/export.h"
#include "formats/paths.h"
#include "formats/style.h"
#include "query/kinds.h"

enum {
    HEADER_HEIGHT = 40,
    ROW_HEIGHT = 18,
    MAX_ROWS = 1000,
    THINNEST = 10000, /* A box with less than one part in this many is left out. */
    LABEL_WIDTH = 100,
};

static const char style_sheet[] = "text{font:12px system-ui,sans-serif;fill:#1c1917}"
                                  "#heading{font-size:15px;font-weight:600}"
                                  "#search,#boxes{cursor:pointer}"
                                  "#boxes rect{stroke:#fff}"
                                  "#boxes text{pointer-events:none}"
                                  "#boxes svg:hover rect{stroke:#1c1917}"
                                  "#boxes .found rect{fill:#c4b5fd}";

static const char script[] =
    "const boxes = [...document.querySelectorAll('#boxes > svg')].map(element => ({\n"
    "  element, x: parseFloat(element.getAttribute('x')), y: +element.getAttribute('y'),\n"
    "  width: parseFloat(element.getAttribute('width')), name: element.firstChild.textContent.split('\\n')[0]}));\n"
    "function zoom(to) {\n"
    "  for (const box of boxes) {\n"
    "    const from = Math.max(box.x, to.x), width = Math.min(box.x + box.width, to.x + to.width) - from;\n"
    "    box.element.style.display = width > 1e-5 ? '' : 'none';\n"
    "    box.element.style.opacity = box.y < to.y ? 0.5 : '';\n"
    "    box.element.setAttribute('x', `${100 * (from - to.x) / to.width}%`);\n"
    "    box.element.setAttribute('width', `${100 * Math.max(width, 0) / to.width}%`);\n"
    "  }\n"
    "}\n"
    "const button = document.getElementById('search');\n"
    "function search(word) {\n"
    "  let share = 0, covered = 0;\n"
    "  for (const box of boxes) {\n"
    "    if (!box.element.classList.toggle('found', !!word && box.name.includes(word))) continue;\n"
    "    share += Math.max(0, box.x + box.width - Math.max(box.x, covered));\n"
    "    covered = Math.max(covered, box.x + box.width);\n"
    "  }\n"
    "  button.textContent = word ? `${word}: ${share.toFixed(1)}%` : 'Search';\n"
    "}\n"
    "for (const box of boxes) box.element.onclick = () => zoom(box);\n"
    "button.onclick = () => search(prompt('Find functions whose name holds'));\n"
    "onkeydown = event => event.key === 'Escape' && (zoom(boxes[0]), search(''));\n";

static void write_xml_text(FILE *out, const char *text)
{
    AUTO(free) char *clean = text_clean(text);
    for (const char *at = clean, *start; *(start = at);) {
        u32 character = text_next(&at);
        if (character == '<' || character == '>' || character == '&')
            fprintf(out, "&#%u;", character);
        else if (character == 0xfffe || character == 0xffff) /* XML has no way to hold these. */
            putc('?', out);
        else
            fwrite(start, 1, (size_t)(at - start), out);
    }
}

struct drawing {
    FILE *out;
    const struct paths *paths;
    u32 event;
    u8 *kinds; /* By name: those of the functions that have it. */
};

static bool is_drawn(const struct paths *paths, const struct path_node *node)
{
    return node->total && node->total >= paths->nodes.items[0].total / THINNEST && node->depth < MAX_ROWS;
}

static struct figure figure_weight(const struct drawing *drawing, u64 weight)
{
    return drawing->event ? figure_count((i64)weight) : figure_duration((i64)weight);
}

/* Warm for the program, blue for the kernel, grey for what is not a function. A name always gets the same shade. */
static void write_fill(const struct drawing *drawing, const struct path_node *node, const char *name)
{
    unsigned shade = map_hash(name, strlen(name)) % 40;
    if (node->depth <= 1 || name[0] == '[')
        fputs("#d6d3d1", drawing->out);
    else if (drawing->kinds[node->label] & KIND_KERNEL)
        fprintf(drawing->out, "hsl(%u,65%%,76%%)", 185 + shade);
    else
        fprintf(drawing->out, "hsl(%u,92%%,70%%)", 10 + shade);
}

static void write_box(const struct drawing *drawing, const struct path_node *node, u64 start)
{
    FILE *out = drawing->out;
    const char *name = node->depth ? profile_text(drawing->paths->selection->profile, node->label) : "all";
    double whole = (double)drawing->paths->nodes.items[0].total, share = (double)node->total / whole;
    fprintf(out, "<svg x=\"%.6f%%\" width=\"%.6f%%\" y=\"%u\" height=\"%d\" data-weight=\"%" PRIu64 "\"><title>",
            100 * (double)start / whole, 100 * share, node->depth * ROW_HEIGHT, ROW_HEIGHT, node->total);
    write_xml_text(out, name);
    fprintf(out, "\n%s, %s</title><rect width=\"100%%\" height=\"100%%\" fill=\"",
            figure_weight(drawing, node->total).text, figure_share(share).text);
    write_fill(drawing, node, name);
    fputs("\"/><text x=\"4\" y=\"13\">", out);
    AUTO(free) char *label = text_shorten_function(name, LABEL_WIDTH);
    write_xml_text(out, label);
    fputs("</text></svg>\n", out);
}

static void write_heading(const struct drawing *drawing)
{
    FILE *out = drawing->out;
    const struct selection *selection = drawing->paths->selection;
    u32 rows = 0;
    vec_each (node, &drawing->paths->nodes)
        if (is_drawn(drawing->paths, node) && node->depth >= rows)
            rows = node->depth + 1;
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%u\">\n<style>%s</style>\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n<text id=\"heading\" x=\"1%%\" y=\"25\">",
            HEADER_HEIGHT + (rows + 1) * ROW_HEIGHT, style_sheet);
    write_xml_text(out, export_title(selection->profile));
    fprintf(out, ": %s ", figure_weight(drawing, drawing->paths->nodes.items[0].total).text);
    write_xml_text(out,
                   drawing->event || selection->filter.weight ? export_event_name(selection, drawing->event) : "CPU");
    fprintf(out, "%s</text>\n<text id=\"search\" x=\"99%%\" y=\"25\" text-anchor=\"end\">Search</text>\n",
            drawing->event ? "" : " time");
}

struct error *export_svg(FILE *out, const struct selection *selection, u32 event)
{
    const struct profile *profile = selection->profile;
    AUTO(paths_free) struct paths *paths = paths_of_flames(selection, event);
    AUTO(free) u8 *kinds = NEW_ARRAY(u8, strings_count(&profile->strings));
    for (size_t function = 1; function < profile->functions.count; function++)
        kinds[profile->functions.items[function].name] |= selection->analysis->function_kinds[function];
    struct drawing drawing = {out, paths, event, kinds};
    write_heading(&drawing);

    fprintf(out, "<svg id=\"boxes\" x=\"1%%\" y=\"%d\" width=\"98%%\">\n", HEADER_HEIGHT);
    AUTO(free) u64 *next_child_start = NEW_ARRAY(u64, paths->nodes.count);
    u32 id = 0;
    do {
        const struct path_node *node = &paths->nodes.items[id];
        u64 start = next_child_start[id] = next_child_start[node->parent];
        if (id)
            next_child_start[node->parent] += node->total;
        if (is_drawn(paths, node))
            write_box(&drawing, node, start);
    } while ((id = paths_next(paths, id)));
    fprintf(out, "</svg>\n<script><![CDATA[\n%s]]></script>\n</svg>\n", script);
    return NULL;
}
