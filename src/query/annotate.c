#include "query/annotate.h"

#include "query/annotate_code.h"
#include "query/stacks.h"

/* The weights of one sampled frame of the function. */
struct frame_weights {
    u64 *weights;
    u64 samples;
};
typedef MAP(u32, struct frame_weights) weights_by_frame;

/* Zeroed weights for `count` rows. */
static u64 *new_weights(struct annotation *annotation, size_t count)
{
    vec_push(&annotation->storage, NEW_ARRAY(u64, count * annotation->event_count));
    return *vec_last(&annotation->storage);
}

static void add_weights(const struct annotation *annotation, u64 *total, const u64 *weights)
{
    for (size_t event = 0; event < annotation->event_count; event++)
        total[event] += weights[event];
}

static void weigh_frames(struct annotation *annotation, const struct selection *selection, weights_by_frame *frames)
{
    const struct profile *profile = selection->profile;
    for (u32 event = 0; event < annotation->event_count; event++) {
        AUTO(free) struct amount *amounts = selection_by_stack(selection, event);
        for (u32 stack = 1; stack < profile->stacks.count; stack++) {
            if (!(amounts[stack].weight | amounts[stack].samples) ||
                stack_function(profile, stack, true) != annotation->function)
                continue;
            struct frame_weights *frame = map_at(frames, profile->stacks.items[stack].frame);
            frame->weights = frame->weights ?: new_weights(annotation, 1);
            frame->weights[event] += amounts[stack].weight;
            frame->samples += event ? 0 : amounts[stack].samples;
        }
    }
}

static void weigh_instructions(struct annotation *annotation, const struct profile *profile,
                               const weights_by_frame *frames)
{
    u64 *next = new_weights(annotation, annotation->instructions.count + annotation->blocks.count);
    vec_each (instruction, &annotation->instructions) {
        instruction->weights = next;
        next += annotation->event_count;
    }
    vec_each (block, &annotation->blocks) {
        block->weights = next;
        next += annotation->event_count;
    }
    struct annotated_instruction *instructions = annotation->instructions.items;
    map_each (frame, frames) {
        u32 index = annotation_instruction_at(annotation, profile->frames.items[frame->key].address);
        instructions[index].samples += frame->value.samples;
        add_weights(annotation, instructions[index].weights, frame->value.weights);
        add_weights(annotation, annotation->blocks.items[instructions[index].block].weights, frame->value.weights);
        add_weights(annotation, annotation->weights, frame->value.weights);
    }
    for (u32 i = 0; i < annotation->instructions.count; i++)
        if (instructions[i].weights[0] > instructions[annotation->hottest].weights[0])
            annotation->hottest = i;
}

/* Sorts locations by their caller, and then as they are to be shown. */
static int compare_locations(const void *left, const void *right, void *context)
{
    const struct profile *profile = context;
    const struct location *a = &profile->locations.items[*(const u32 *)left];
    const struct location *b = &profile->locations.items[*(const u32 *)right];
    return COMPARE(a->caller, b->caller) ?: COMPARE(a->function, b->function) ?: COMPARE(a->file, b->file) ?: COMPARE(a->line, b->line);
}

/* Pushes the lines that were inlined into `caller`, so that the first is on top. */
static void push_inlined(const struct profile *profile, const u32_vec *sorted, u32 caller, u32_vec *pending)
{
    size_t end = vec_partition(sorted, location, profile->locations.items[*location].caller <= caller);
    while (end-- && profile->locations.items[sorted->items[end]].caller == caller)
        vec_push(pending, sorted->items[end]);
}

static void build_lines(struct annotation *annotation, const struct profile *profile)
{
    const struct location *locations = profile->locations.items;
    AUTO(map_free) MAP(u32, u32) line_of = {0};
    AUTO(vec_free) u32_vec used = {0};
    vec_each (instruction, &annotation->instructions)
        for (u32 location = instruction->location; location && !map_find(&line_of, location);
             location = locations[location].caller)
            *map_at(&line_of, location) = (u32)vec_push(&used, location);
    if (!used.count)
        return;
    qsort_r(used.items, used.count, sizeof(u32), compare_locations, (void *)profile);

    u64 *weights = new_weights(annotation, used.count);
    AUTO(vec_free) u32_vec pending = {0};
    for (push_inlined(profile, &used, 0, &pending); pending.count; weights += annotation->event_count) {
        u32 location = pending.items[--pending.count], caller = locations[location].caller;
        u32 parent = caller ? *map_at(&line_of, caller) : 0;
        u32 depth = caller ? annotation->lines.items[parent].depth + 1 : 0;
        *map_at(&line_of, location) = (u32)vec_push(&annotation->lines, {location, depth, parent, weights});
        push_inlined(profile, &used, location, &pending);
    }
    struct annotated_line *lines = annotation->lines.items;
    vec_each (instruction, &annotation->instructions) {
        instruction->line = *map_at(&line_of, instruction->location);
        add_weights(annotation, lines[instruction->line].weights, instruction->weights);
    }
    for (size_t i = annotation->lines.count; i-- > 0;)
        if (lines[i].depth)
            add_weights(annotation, lines[lines[i].parent].weights, lines[i].weights);
}

struct annotation *annotate(const struct selection *selection, u32 function, enum assembly_syntax syntax)
{
    struct annotation *annotation = NEW(struct annotation);
    annotation->function = function;
    annotation->event_count = selection->analysis->weights->event_count;
    annotation->weights = new_weights(annotation, 1);
    annotation->has_skid = !(selection->analysis->run_flags & RUN_PRECISE);

    AUTO(map_free) weights_by_frame frames = {0};
    weigh_frames(annotation, selection, &frames);
    AUTO(vec_free) u32_vec sampled = {0};
    map_each (frame, &frames)
        vec_push(&sampled, frame->key);
    annotate_code(annotation, selection->profile, &sampled, syntax);
    weigh_instructions(annotation, selection->profile, &frames);
    build_lines(annotation, selection->profile);
    return annotation;
}

void annotation_free(struct annotation *annotation)
{
    vec_each (weights, &annotation->storage)
        free(*weights);
    vec_free(&annotation->storage);
    vec_free(&annotation->instructions);
    vec_free(&annotation->blocks);
    vec_free(&annotation->lines);
    vec_free(&annotation->notes);
    strings_free(&annotation->strings);
    free(annotation);
}
