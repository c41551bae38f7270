/* A function's instructions and source. */
#include <inttypes.h>

#include "query/annotate.h"
#include "query/neighbours.h"
#include "server/encode.h"

/* A line of a file, whichever inlined copies its code is in. */
struct position {
    u32 location; /* The first that is on it. */
    u64 self;     /* The time of its own instructions. */
    u64 *totals;  /* By event, with the code that was inlined into it. */
    size_t last;  /* One more than the last instruction that was added. */
};

struct positions {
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

/* Adds an instruction to each position on its inline chain, once, and lists those from the innermost. */
static json_t *add_to_positions(struct positions *positions, const struct profile *profile,
                                const struct annotation *annotation, size_t index)
{
    const struct annotated_instruction *instruction = &annotation->instructions.items[index];
    json_t *chain = json_array();
    for (u32 at = instruction->location; at; at = profile->locations.items[at].caller) {
        const struct location *location = &profile->locations.items[at];
        if (!location->file || !location->line)
            continue;
        size_t *place = map_at(&positions->by_place, (u64)location->file << 32 | location->line);
        if (!*place)
            *place =
                1 + vec_push(&positions->list, {.location = at, .totals = NEW_ARRAY(u64, annotation->event_count)});
        struct position *position = &positions->list.items[*place - 1];
        if (position->last == index + 1)
            continue;
        position->last = index + 1;
        position->self += at == instruction->location ? instruction->weights[0] : 0;
        for (size_t event = 0; event < annotation->event_count; event++)
            position->totals[event] += instruction->weights[event];
        json_array_append_new(chain, json_integer(WHOLE(*place - 1)));
    }
    return chain;
}

static json_t *encode_instructions(struct positions *positions, const struct profile *profile,
                                   const struct annotation *annotation)
{
    json_t *list = json_array();
    for (size_t i = 0; i < annotation->instructions.count; i++) {
        const struct annotated_instruction *instruction = &annotation->instructions.items[i];
        const struct annotated_block *block = &annotation->blocks.items[instruction->block];
        json_array_append_new(
            list, json_pack("{so so so so sI sI sI so}", "address", json_sprintf("%" PRIx64, instruction->address),
                            "text", encode_text(instruction->text), "weights",
                            encode_weights(instruction->weights, annotation->event_count), "positions",
                            add_to_positions(positions, profile, annotation, i), "label", WHOLE(instruction->label),
                            "jump", WHOLE(instruction->jump_label), "loops", WHOLE(instruction->loop_depth), "block",
                            block->first == i ? json_integer(WHOLE(block->weights[0])) : json_null()));
    }
    return list;
}

static json_t *encode_positions(const struct positions *positions, const struct profile *profile, size_t event_count)
{
    json_t *list = json_array();
    vec_each (position, &positions->list) {
        const struct location *location = &profile->locations.items[position->location];
        json_array_append_new(list, json_pack("{sI sI so sI sI so}", "location", WHOLE(position->location), "function",
                                              WHOLE(location->function), "file", encode_string(profile, location->file),
                                              "line", WHOLE(location->line), "self", WHOLE(position->self), "weights",
                                              encode_weights(position->totals, event_count)));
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

/* The function whose machine code has most of this one's time: itself, or one that it was inlined into. */
static u32 main_holder(const struct annotation *own, const struct table *places)
{
    int total = table_find_column(places, "total_s");
    u32 holder = own->function;
    u64 most = own->weights[0];
    for (size_t row = 0; row < table_row_count(places); row++) {
        if ((u64)table_row(places, row)[total].integer > most) {
            most = (u64)table_row(places, row)[total].integer;
            holder = places->functions.items[row];
        }
    }
    return holder;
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

    AUTO(table_free) struct table *places = annotate_inlined_places(request->selection, function);
    AUTO(annotation_free) struct annotation *own = annotate(request->selection, function, syntax);
    holder = holder ? holder : main_holder(own, places);
    AUTO(annotation_free)
    struct annotation *other = holder == function ? NULL : annotate(request->selection, holder, syntax);
    const struct annotation *shown = other ? other : own;

    AUTO(positions_release) struct positions positions = {0};
    json_t *instructions = encode_instructions(&positions, request->profile, shown);
    *answer =
        json_pack("{so so sI sI so so so so so}", "function", encode_function(analysis, function), "holder",
                  encode_function(analysis, holder), "own", WHOLE(own->weights[0]), "whole", WHOLE(shown->weights[0]),
                  "places", encode_table(analysis, places, "", SIZE_MAX), "instructions", instructions, "positions",
                  encode_positions(&positions, request->profile, shown->event_count), "events",
                  encode_events(request->profile, shown->event_count), "notes", encode_texts(&shown->notes));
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
