#include "arch/arm64/parts.h"
#include "base/cursor.h"

static u32 field(u32 word, unsigned low, unsigned width)
{
    return word >> low & ((1U << width) - 1);
}

static i64 signed_field(u32 word, unsigned low, unsigned width)
{
    i64 sign = INT64_C(1) << (width - 1);
    return (field(word, low, width) ^ sign) - sign;
}

/* The register at bit `low`, in a place where 31 is the zero register. */
static enum role value_at(u32 word, unsigned low)
{
    u32 number = field(word, low, 5);
    return number == 29 ? ROLE_FP : number == 30 ? ROLE_LINK : ROLE_OTHER;
}

/* Likewise, where 31 is the stack pointer. */
static enum role base_at(u32 word, unsigned low)
{
    return field(word, low, 5) == 31 ? ROLE_SP : value_at(word, low);
}

static bool is_direct_call(u32 word)
{
    return (word & 0xfc000000) == 0x94000000;
}

/* blr, and its authenticating forms. */
static bool is_indirect_call(u32 word)
{
    return (word & 0xfefff000) == 0xd63f0000;
}

static enum flow flow_of(u32 word, i64 *distance)
{
    if (is_direct_call(word) || is_indirect_call(word))
        return FLOW_CALL;
    if ((word & 0xfc000000) == 0x14000000) {
        *distance = signed_field(word, 0, 26) * 4;
        return FLOW_JUMP;
    }
    if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) { /* b.cond, cbz, cbnz */
        *distance = signed_field(word, 5, 19) * 4;
        return FLOW_BRANCH;
    }
    if ((word & 0x7e000000) == 0x36000000) { /* tbz, tbnz */
        *distance = signed_field(word, 5, 14) * 4;
        return FLOW_BRANCH;
    }
    if (word == 0xd65f03c0 || (word & 0xfffffbff) == 0xd65f0bff) /* ret, retaa, retab */
        return FLOW_RETURN;
    if ((word & 0xfefff000) == 0xd61f0000)
        return FLOW_INDIRECT;
    if ((word & 0xfe000000) == 0xd6000000 || (word & 0xffe0001f) == 0xd4200000 || word < 0x10000) /* brk, udf */
        return FLOW_TRAP;
    return word == 0xd503201f ? FLOW_PADDING : FLOW_NEXT;
}

/* The bits that choose between the forms of a load or store. */
enum indexing {
    INDEX_AFTER = 1,
    INDEX_BEFORE = 3,
};

/* Adds the transfer of `count` 64-bit registers, and the change to the base register. */
static void add_transfer(u32 word, unsigned count, u32 indexing, i64 offset, struct instruction *instruction)
{
    enum effect_kind kind = field(word, 22, 1) ? EFFECT_LOAD : EFFECT_STORE;
    enum role base = base_at(word, 5);
    for (unsigned at = 0; at < count; at++)
        if (value_at(word, at * 10) != ROLE_OTHER)
            instruction_add(instruction, kind, value_at(word, at * 10), base,
                            (indexing == INDEX_AFTER ? 0 : offset) + (i64)at * 8);
    if (indexing == INDEX_AFTER || indexing == INDEX_BEFORE)
        instruction_add(instruction, EFFECT_SET, base, base, offset);
}

static void describe_stack(u32 word, struct instruction *instruction)
{
    bool vector = field(word, 26, 1);
    if ((word & 0x3a000000) == 0x28000000) { /* ldp, stp */
        u32 size = field(word, 30, 2);
        i64 scale = vector ? 4 << size : size == 2 ? 8 : 4;
        add_transfer(word, !vector && size == 2 ? 2 : 0, field(word, 23, 2), signed_field(word, 15, 7) * scale,
                     instruction);
    } else if ((word & 0x3b200000) == 0x38000000) { /* ldr, str with a signed offset */
        add_transfer(word, (word & 0xc4800000) == 0xc0000000, field(word, 10, 2), signed_field(word, 12, 9),
                     instruction);
    } else if ((word & 0xff800000) == 0xf9000000) { /* ldr, str with a scaled offset */
        add_transfer(word, 1, 0, (i64)field(word, 10, 12) * 8, instruction);
    } else if ((word & 0xbf800000) == 0x91000000) { /* add, sub with an immediate; mov to or from sp */
        i64 amount = (i64)field(word, 10, 12) << (field(word, 22, 1) * 12);
        instruction_add(instruction, EFFECT_SET, base_at(word, 0), base_at(word, 5),
                        field(word, 30, 1) ? -amount : amount);
    } else if ((word & 0xbfe00000) == 0x8b200000 || (word & 0xff800000) == 0x92000000) { /* add, sub; and */
        instruction_add(instruction, EFFECT_SET, base_at(word, 0), ROLE_OTHER, 0);
    } else if ((word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000) { /* Other arithmetic. */
        instruction_add(instruction, EFFECT_SET, value_at(word, 0), ROLE_OTHER, 0);
    }
}

bool arm64_decode(struct bytes code, struct instruction *instruction)
{
    struct cursor cursor = cursor_over(code);
    u32 word = cursor_u32(&cursor);
    *instruction = (struct instruction){.size = sizeof word};
    instruction->flow = flow_of(word, &instruction->distance);
    if (instruction->flow == FLOW_NEXT)
        describe_stack(word, instruction);
    return !cursor.failed;
}

enum call_kind arm64_call_before(struct bytes code, size_t offset)
{
    if (offset < 4)
        return CALL_NONE;
    struct cursor cursor = cursor_from(code, offset - 4);
    u32 before = cursor_u32(&cursor);
    if (is_direct_call(before))
        return CALL_DIRECT;
    if (is_indirect_call(before))
        return CALL_INDIRECT;
    /* mov x0, x0; HERE: bl */
    return before == 0xaa0003e0 && is_direct_call(cursor_u32(&cursor)) ? CALL_GOROUTINE : CALL_NONE;
}
