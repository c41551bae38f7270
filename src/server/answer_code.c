/* A function's instructions and source. */
#include <inttypes.h>

#include "query/annotate.h"
#include "query/neighbours.h"
#include "query/stacks.h"
#include "server/encode.h"

#define LONGEST_INSTRUCTION 15

/* A line of a file, whichever inlined copies its code is in. */
struct position {
    u32 location; /* The first that is on it. */
    u64 self;     /* The time of its own instructions. */
    u64 *totals;  /* By event, with the code that was inlined into it. */
    u64 calls;    /* The time in the functions that it called. */
    size_t last_addition;
};

struct positions {
    const struct profile *profile;
    size_t event_count, additions;
    VEC(struct position) list;
    MAP(u64, size_t) by_place; /* One more than the index. */
};

static void cleanup_positions_release(struct positions *positions)
{
    vec_each (position, &positions->list)
        free(position->totals);
    vec_free(&positions->list);
    map_free(&positions->by_place);
}

static json_t *encode_weights(const u64 *weights, size_t count)
{
    json_t *list = json_array();
    for (size_t event = 0; event < count; event++)
        json_array_append_new(list, json_integer(WHOLE(weights[event])));
    return list;
}

/* Adds to each position on an inline chain, once, and lists those from the innermost. `weights` may be NULL. */
static json_t *add_to_positions(struct positions *positions, u32 innermost, const u64 *weights, u64 calls)
{
    const struct profile *profile = positions->profile;
    json_t *chain = json_array();
    positions->additions++;
    for (u32 at = innermost; at; at = profile->locations.items[at].caller) {
        const struct location *location = &profile->locations.items[at];
        if (!location->file || !location->line)
            continue;
        size_t *place = map_at(&positions->by_place, (u64)location->file << 32 | location->line);
        if (!*place)
            *place = 1 + vec_push(&positions->list, {.location = at, .totals = NEW_ARRAY(u64, positions->event_count)});
        struct position *position = &positions->list.items[*place - 1];
        if (position->last_addition == positions->additions)
            continue;
        position->last_addition = positions->additions;
        position->calls += calls;
        position->self += weights && at == innermost ? weights[0] : 0;
        for (size_t event = 0; weights && event < positions->event_count; event++)
            position->totals[event] += weights[event];
        json_array_append_new(chain, json_integer(WHOLE(*place - 1)));
    }
    return chain;
}

/* Adds the calls to their lines, and returns their times by instruction, for the caller to free. */
static u64 *add_call_sites(struct positions *positions, const struct annotation *annotation, const ranked_vec *sites)
{
    u64 *calls = NEW_ARRAY(u64, annotation->instructions.count);
    vec_each (site, sites) {
        const struct frame *frame = &positions->profile->frames.items[site->id];
        json_decref(add_to_positions(positions, frame->location, NULL, site->weight));
        size_t after = vec_partition(&annotation->instructions, instruction, instruction->address <= frame->address);
        if (after && frame->address - annotation->instructions.items[after - 1].address < LONGEST_INSTRUCTION)
            calls[after - 1] += site->weight;
    }
    return calls;
}

static json_t *encode_instructions(struct positions *positions, const struct annotation *annotation,
                                   const ranked_vec *sites)
{
    AUTO(free) u64 *calls = add_call_sites(positions, annotation, sites);
    json_t *list = json_array();
    for (size_t i = 0; i < annotation->instructions.count; i++) {
        const struct annotated_instruction *instruction = &annotation->instructions.items[i];
        const struct annotated_block *block = &annotation->blocks.items[instruction->block];
        json_array_append_new(
            list, json_pack("{so so so sI so sI sI sI so}", "address", json_sprintf("%" PRIx64, instruction->address),
                            "text", encode_text(instruction->text), "weights",
                            encode_weights(instruction->weights, annotation->event_count), "calls", WHOLE(calls[i]),
                            "positions", add_to_positions(positions, instruction->location, instruction->weights, 0),
                            "label", WHOLE(instruction->label), "jump", WHOLE(instruction->jump_label), "loops",
                            WHOLE(instruction->loop_depth), "block",
                            block->first == i ? json_integer(WHOLE(block->weights[0])) : json_null()));
    }
    return list;
}

static json_t *encode_positions(const struct positions *positions)
{
    const struct profile *profile = positions->profile;
    json_t *list = json_array();
    vec_each (position, &positions->list) {
        const struct location *location = &profile->locations.items[position->location];
        json_array_append_new(list, json_pack("{sI sI so sI sI sI so}", "location", WHOLE(position->location),
                                              "function", WHOLE(location->function), "file",
                                              encode_string(profile, location->file), "line", WHOLE(location->line),
                                              "self", WHOLE(position->self), "calls", WHOLE(position->calls), "weights",
                                              encode_weights(position->totals, positions->event_count)));
    }
    return list;
}

static json_t *encode_events(const struct profile *profile, size_t count)
{
    json_t *names = json_array();
    for (size_t event = 1; event < count; event++)
        json_array_append_new(names, encode_string(profile, profile->events.items[event].name));
    return names;
}

/* The functions whose machine code has this one's, with its total time in each: itself, and those that inlined it. */
static ranked_vec find_holders(const struct selection *selection, const struct annotation *own, const ranked_vec *sites)
{
    AUTO(map_free) MAP(u32, u64) times = {0};
    *map_at(&times, own->function) = own->weights[0];
    AUTO(table_free) struct table *places = annotate_inlined_places(selection, own->function);
    int total = table_find_column(places, "total_s");
    for (size_t row = 0; row < table_row_count(places); row++)
        if (places->functions.items[row] != own->function)
            *map_at(&times, places->functions.items[row]) += (u64)table_row(places, row)[total].integer;
    vec_each (site, sites)
        *map_at(&times, frame_function(selection->profile, site->id, true)) += site->weight;

    ranked_vec holders = {0};
    map_each (slot, &times)
        if (slot->value)
            vec_push(&holders, {slot->value, slot->key});
    vec_sort(&holders, compare_ranked);
    return holders;
}

static json_t *encode_holders(const struct analysis *analysis, const ranked_vec *holders)
{
    json_t *list = json_array();
    vec_each (holder, holders)
        json_array_append_new(list, json_pack("{so sI}", "function", encode_function(analysis, holder->id), "total",
                                              WHOLE(holder->weight)));
    return list;
}

static json_t *encode_listing(const struct request *request, const struct annotation *annotation,
                              const ranked_vec *sites)
{
    const struct profile *profile = request->profile;
    AUTO(positions_release) struct positions positions = {.profile = profile, .event_count = annotation->event_count};
    json_t *instructions = encode_instructions(&positions, annotation, sites);
    u64 total = annotation->weights[0];
    vec_each (site, sites)
        total += site->weight;
    return json_pack("{so sI sI so so so so}", "holder", encode_function(request->analysis, annotation->function),
                     "self", WHOLE(annotation->weights[0]), "total", WHOLE(total), "instructions", instructions,
                     "positions", encode_positions(&positions), "events",
                     encode_events(profile, annotation->event_count), "notes", encode_texts(&annotation->notes));
}

/* Drops the sites in copies of the function that were inlined elsewhere. */
static void keep_own_code(const struct profile *profile, u32 function, ranked_vec *sites)
{
    size_t kept = 0;
    vec_each (site, sites)
        if (frame_function(profile, site->id, true) == function)
            sites->items[kept++] = *site;
    sites->count = kept;
}

static u32 hottest_function(const struct selection *selection)
{
    AUTO(neighbours_release) struct neighbours found = neighbours_of(selection, 0);
    return found.function;
}

/* Without `function`, the hottest. `holder` picks the function whose machine code is shown. */
static struct error *answer_code(const struct request *request, json_t **answer)
{
    static const char *const syntaxes[] = {"intel", "att", NULL};
    const struct analysis *analysis = request->analysis;
    enum assembly_syntax syntax = SYNTAX_INTEL;
    u32 function = 0, holder = 0;
    TRY(request_choice(request, "syntax", syntaxes, &syntax));
    TRY(request_function(request, "function", &function));
    TRY(request_function(request, "holder", &holder));
    function = function ?: hottest_function(request->selection);
    *answer = json_null();
    if (!function)
        return NULL;

    AUTO(annotation_free) struct annotation *annotation = annotate(request->selection, function, syntax);
    AUTO(vec_free) ranked_vec sites = call_sites_of(request->selection, function);
    AUTO(vec_free) ranked_vec holders = find_holders(request->selection, annotation, &sites);
    holder = holder ?: holders.count ? holders.items[0].id : function;
    if (holder != function) {
        annotation_free(annotation);
        vec_free(&sites);
        annotation = annotate(request->selection, holder, syntax);
        sites = call_sites_of(request->selection, holder);
    }
    keep_own_code(request->profile, holder, &sites);
    *answer = encode_listing(request, annotation, &sites);
    json_object_set_new(*answer, "function", encode_function(analysis, function));
    json_object_set_new(*answer, "holders", encode_holders(analysis, &holders));
    return NULL;
}

/* A request names a location, never a path, so it can reach only the files that the recording names. */
static struct error *answer_source(const struct request *request, json_t **answer)
{
    const struct profile *profile = request->profile;
    u64 row = 0;
    TRY(request_number(request, "location", profile->locations.count - 1, &row));
    const struct location *location = &profile->locations.items[row];
    if (!location->file)
        return error_usage("that location has no source file");

    u32 module = profile->functions.items[location->function].module;
    AUTO(source_text_free)
    struct source_text *source = source_text_load(profile, module, location->file, request->options->sources);
    json_t *lines = json_array();
    vec_each (line, &source->lines)
        json_array_append_new(lines, encode_text(*line));
    *answer = json_pack("{so so so}", "file", encode_string(profile, location->file), "caveat",
                        encode_text(source->caveat), "lines", lines);
    return NULL;
}

ENDPOINT(code, json);
ENDPOINT(source, json);
