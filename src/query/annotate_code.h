/* The first half of an annotation: the instructions and their structure, before any time is added. */
#pragma once

#include "query/annotate.h"

/*
 * Fills in `instructions` and `blocks`, but for their weights and lines. Each of `frames`, the function's sampled ones,
 * that lies outside its recorded code gets an instruction with no text.
 */
void annotate_code(struct annotation *annotation, const struct profile *profile, const u32_vec *frames,
                   enum assembly_syntax syntax);

/* The index of the last instruction that starts at or before the address. There must be one. */
static inline u32 annotation_instruction_at(const struct annotation *annotation, u64 address)
{
    return (u32)vec_partition(&annotation->instructions, instruction, instruction->address <= address) - 1;
}
