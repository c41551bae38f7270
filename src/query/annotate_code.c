#include "query/annotate_code.h"

#include <inttypes.h>

#include "arch/arch.h"
#include "query/disassembler.h"
#include "query/loops.h"

/* A stretch of recorded code, or a sampled address that has none. */
struct part {
    u64 address;
    struct bytes bytes;
    u32 code, location;
};

/* What the disassembler said of the instruction with the same index. */
struct step {
    enum flow flow;
    u64 target, slot;
    u32 destination; /* One more than the index of the instruction that it jumps to, or 0. */
};

struct listing {
    struct annotation *annotation;
    const struct profile *profile;
    enum arch arch;
    VEC(struct part) parts;
    VEC(struct code_line) lines;
    VEC(struct step) steps;
};

static const char *keep(struct annotation *annotation, const char *text)
{
    return strings_text(&annotation->strings, strings_add(&annotation->strings, text));
}

static int compare_parts(const void *left, const void *right)
{
    const struct part *a = left, *b = right;
    return COMPARE(a->address, b->address) ?: COMPARE(b->code, a->code);
}

static int compare_lines(const void *left, const void *right)
{
    const struct code_line *a = left, *b = right;
    return COMPARE(a->code, b->code) ?: COMPARE(a->address, b->address);
}

static void gather_parts(struct listing *listing, const u32_vec *frames, bool readable)
{
    const struct profile *profile = listing->profile;
    vec_each (line, &profile->code_lines)
        if (readable && line->code && line->location &&
            profile->codes.items[line->code].function == listing->annotation->function)
            vec_push(&listing->lines, *line);
    vec_sort(&listing->lines, compare_lines);
    vec_each (line, &listing->lines) {
        const struct code *code = &profile->codes.items[line->code];
        struct bytes bytes = strings_bytes(&profile->strings, code->bytes);
        if ((line == listing->lines.items || line[-1].code != line->code) && bytes.size < UINT64_MAX - code->address)
            vec_push(&listing->parts, {code->address, bytes, line->code, line->location});
    }
    vec_each (frame, frames)
        vec_push(&listing->parts, {.address = profile->frames.items[*frame].address,
                                   .location = profile->frames.items[*frame].location});
    vec_sort(&listing->parts, compare_parts);
}

static void decode_part(struct listing *listing, struct disassembler *disassembler, const struct part *part)
{
    struct annotation *annotation = listing->annotation;
    size_t line = vec_partition(&listing->lines, each, each->code < part->code);
    u32 location = part->location;
    struct disassembly decoded;
    for (size_t offset = 0; offset < part->bytes.size; offset += decoded.size) {
        u64 address = part->address + offset;
        for (const struct code_line *lines = listing->lines.items;
             line < listing->lines.count && lines[line].code == part->code && lines[line].address <= address; line++)
            location = lines[line].location;
        struct bytes code = {part->bytes.data + offset, part->bytes.size - offset};
        disassembler->decode(disassembler, code, address, &decoded);
        vec_push(&annotation->instructions,
                 {address, keep(annotation, decoded.text), location, .starts_part = !offset});
        struct instruction effect;
        if (!arch_facts(listing->arch)->decode(code, &effect))
            effect = (struct instruction){.flow = FLOW_NEXT};
        bool direct = effect.flow == FLOW_JUMP || effect.flow == FLOW_BRANCH;
        vec_push(&listing->steps,
                 {effect.flow, direct ? address + (u64)effect.distance : decoded.callee, decoded.slot, 0});
    }
}

/* Merged recordings repeat a function's code, and most frames lie within it: whatever overlaps is passed over. */
static void decode_parts(struct listing *listing, struct disassembler *disassembler)
{
    struct annotation *annotation = listing->annotation;
    u64 last = 0;
    bool lacks_code = false;
    vec_each (part, &listing->parts) {
        if (annotation->instructions.count && part->address <= last)
            continue;
        last = part->address + excess(part->bytes.size, 1);
        if (part->bytes.size) {
            decode_part(listing, disassembler, part);
            continue;
        }
        vec_push(&annotation->instructions, {part->address, "", part->location, .starts_part = false});
        vec_push(&listing->steps, {.flow = FLOW_TRAP});
        lacks_code = true;
    }
    if (lacks_code)
        vec_push(&annotation->notes,
                 "The recording has no machine code here, so only the sampled addresses are shown.");
}

static void place_labels(struct listing *listing)
{
    struct annotation *annotation = listing->annotation;
    struct annotated_instruction *instructions = annotation->instructions.items;
    vec_each (step, &listing->steps) {
        if (step->flow == FLOW_CALL || !step->target || step->target < instructions->address)
            continue;
        u32 index = annotation_instruction_at(annotation, step->target);
        if (instructions[index].address == step->target) {
            step->destination = index + 1;
            instructions[index].label = 1;
        }
    }
    u32 labels = 0;
    vec_each (instruction, &annotation->instructions)
        if (instruction->label)
            instruction->label = ++labels;
}

static void name_targets(struct listing *listing)
{
    struct annotation *annotation = listing->annotation;
    const struct profile *profile = listing->profile;
    const struct function *function = &profile->functions.items[annotation->function];
    const struct module *module = &profile->modules.items[function->module];
    AUTO(map_free) MAP(u64, u32) names = {0};
    vec_each (target, &profile->code_targets)
        if (target->module == function->module)
            *map_at(&names, target->address) = target->name;
    vec_each (part, &listing->parts)
        if (part->code)
            *map_at(&names, part->address) = function->name;
    for (size_t i = 0; i < listing->steps.count; i++) {
        const struct step *step = &listing->steps.items[i];
        struct annotated_instruction *instruction = &annotation->instructions.items[i];
        const u32 *name = step->target || step->slot ? map_find(&names, step->target ?: step->slot) : NULL;
        const char *last_word = strrchr(instruction->text, ' ') ?: strchr(instruction->text, '\0');
        int stem = (int)(last_word - instruction->text);
        AUTO(free) char *text = NULL;
        if (step->destination) {
            instruction->jump_label = annotation->instructions.items[step->destination - 1].label;
            text = text_format("%.*s .L%u", stem, instruction->text, instruction->jump_label);
        } else if (name && step->target) {
            text = text_format("%.*s %s", stem, instruction->text, profile_text(profile, *name));
        } else if (step->target && module->kind == MODULE_FILE) {
            text = text_format("%.*s %s+0x%" PRIx64, stem, instruction->text, profile_text(profile, module->name),
                               step->target);
        } else if (step->target) {
            text = text_format("%.*s 0x%" PRIx64, stem, instruction->text, step->target);
        } else if (name) {
            text = text_format("%s <%s>", instruction->text, profile_text(profile, *name));
        }
        instruction->text = text ? keep(annotation, text) : instruction->text;
    }
}

static bool falls_through(const struct step *step)
{
    return step->flow != FLOW_JUMP && step->flow != FLOW_INDIRECT && step->flow != FLOW_RETURN &&
           step->flow != FLOW_TRAP;
}

/* Padding that nothing runs becomes a block that leads nowhere, so that what follows it starts one of its own. */
static void cut_blocks(struct listing *listing)
{
    struct annotation *annotation = listing->annotation;
    struct step *steps = listing->steps.items;
    bool in_padding = false;
    for (u32 i = 0; i < listing->steps.count; i++) {
        struct annotated_instruction *instruction = &annotation->instructions.items[i];
        bool entered = instruction->label || instruction->starts_part;
        bool after_gap = !i || !falls_through(&steps[i - 1]);
        bool padding = steps[i].flow == FLOW_PADDING && after_gap && !entered;
        if (padding)
            steps[i].flow = FLOW_TRAP;
        if (!(padding && in_padding) && (entered || after_gap || steps[i - 1].flow == FLOW_BRANCH))
            vec_push(&annotation->blocks, {.first = i});
        in_padding = padding;
        instruction->block = (u32)annotation->blocks.count - 1;
        vec_last(&annotation->blocks)->count++;
    }
}

/* Whether another part jumps to the one that starts here, which is then a cold part and no entry. */
static bool is_jumped_into(const struct listing *listing, u32 start)
{
    size_t end = start + 1;
    while (end < listing->steps.count && !listing->annotation->instructions.items[end].starts_part)
        end++;
    for (size_t i = 0; listing->annotation->instructions.items[start].label && i < listing->steps.count; i++)
        if (listing->steps.items[i].destination == start + 1 && (i < start || i >= end))
            return true;
    return false;
}

/* Node 0 leads to the entries, and block N is node N + 1. */
static void connect_blocks(const struct listing *listing, flow_edges *edges)
{
    const struct annotation *annotation = listing->annotation;
    const struct annotated_instruction *instructions = annotation->instructions.items;
    u32 last_switch = 0;
    for (u32 node = 1; node <= annotation->blocks.count; node++) {
        const struct annotated_block *block = &annotation->blocks.items[node - 1];
        const struct annotated_instruction *first = &instructions[block->first];
        const struct step *last = &listing->steps.items[block->first + block->count - 1];
        /* Where a jump through a table goes is not recorded: most likely to the blocks that nothing else reaches. */
        if (!first->starts_part && block->first && falls_through(&listing->steps.items[block->first - 1]))
            vec_push(edges, {node - 1, node});
        else if (first->starts_part && !is_jumped_into(listing, block->first))
            vec_push(edges, {0, node});
        else if (!first->label && last_switch)
            vec_push(edges, {last_switch, node});
        if (last->destination)
            vec_push(edges, {node, instructions[last->destination - 1].block + 1});
        else if (last->flow == FLOW_INDIRECT && !last->slot)
            last_switch = node;
    }
}

static void mark_loops(const struct listing *listing)
{
    struct annotation *annotation = listing->annotation;
    AUTO(vec_free) flow_edges edges = {0};
    connect_blocks(listing, &edges);
    AUTO(free) struct loop_mark *marks = loops_find((u32)annotation->blocks.count + 1, &edges);
    vec_each (instruction, &annotation->instructions)
        instruction->loop_depth = marks[instruction->block + 1].depth;
    for (size_t block = 0; block < annotation->blocks.count; block++)
        annotation->instructions.items[annotation->blocks.items[block].first].starts_loop = marks[block + 1].is_header;
}

void annotate_code(struct annotation *annotation, const struct profile *profile, const u32_vec *frames,
                   enum assembly_syntax syntax)
{
    enum arch arch = profile->modules.items[profile->functions.items[annotation->function].module].arch;
    struct listing listing = {.annotation = annotation, .profile = profile, .arch = arch};
    gather_parts(&listing, frames, arch == ARCH_X86_64 || arch == ARCH_ARM64);
    bool arm64 = arch == ARCH_ARM64 && listing.lines.count;
    struct disassembler *disassembler = arm64 ? disassembler_open_arm64() : disassembler_open_x86_64(syntax);
    if (disassembler->shortcoming)
        vec_push(&annotation->notes, disassembler->shortcoming);
    decode_parts(&listing, disassembler);
    disassembler->close(disassembler);
    place_labels(&listing);
    name_targets(&listing);
    cut_blocks(&listing);
    mark_loops(&listing);
    vec_free(&listing.parts);
    vec_free(&listing.lines);
    vec_free(&listing.steps);
}
