/*
 * A function is taken for a wrapper if the stack just above its frame holds the return address of a call to a point
 * shortly before the place that it has reached. That finds both its caller and the size of its frame, with no CFI.
 */
#include "agent/locks/sites.h"

enum {
    WRAPPER_CODE_SIZE = 320,
    WRAPPER_FRAME_SIZE = 256,
    FORWARDER_CODE_SIZE = 48,
    JUMP_LIMIT = 3,
    STRAY_LIMIT = 64,
};

static u64 read_word(u64 address)
{
    u64 word = 0;
    agent_read_memory(&word, address, sizeof word);
    return word;
}

#if defined(__x86_64__)

#define READ_REGISTERS "mov %%rbp, %0\n mov %%rsp, %1\n lea 0(%%rip), %2\n nop"

/* The stack is 16-byte aligned at each call. */
enum {
    FIRST_SLOT = 8,
    SLOT_STEP = 16,
    INSTRUCTION_STEP = 1,
};

static u64 plain_address(u64 return_address)
{
    return return_address;
}

/* Where a `call rel32` or a `call *rel32(%rip)` that ends here goes; or 0. */
static u64 call_target(u64 return_address)
{
    u64 code = read_word(return_address - 8), operand = return_address + (u64)(i64)(i32)(code >> 32);
    if ((u8)(code >> 24) == 0xe8)
        return operand;
    return (u16)(code >> 16) == 0x15ff ? read_word(operand) : 0;
}

/* Where a PLT entry, `[endbr64] [bnd] jmp *rel32(%rip)`, goes; or 0. */
static u64 stub_target(u64 stub)
{
    stub += (u32)read_word(stub) == 0xfa1e0ff3 ? 4 : 0;
    stub += (u8)read_word(stub) == 0xf2;
    u64 code = read_word(stub);
    return (u16)code == 0x25ff ? read_word(stub + 6 + (u64)(i64)(i32)(code >> 16)) : 0;
}

/* Where a `jmp rel32` that starts at `code` goes, given that it is at `address`; or 0. */
static u64 jump_target(const u8 *code, u64 address)
{
    i32 distance;
    __builtin_memcpy(&distance, code + 1, sizeof distance);
    return *code == 0xe9 ? address + 5 + (u64)(i64)distance : 0;
}

#else

#define READ_REGISTERS "str x29, %0\n mov %1, sp\n adr %2, ."

enum {
    FIRST_SLOT = 8,
    SLOT_STEP = 8,
    INSTRUCTION_STEP = 4,
};

/* Without its pointer authentication code. */
static u64 plain_address(u64 return_address)
{
    return return_address & ((UINT64_C(1) << 48) - 1);
}

/* Where a `bl` that ends here goes; or 0. */
static u64 call_target(u64 return_address)
{
    u32 code = (u32)read_word(return_address - 4);
    return code >> 26 == 0x25 ? return_address - 4 + (u64)((i64)(i32)(code << 6) >> 4) : 0;
}

/* Where a PLT entry, `[bti c] adrp x16, PAGE; ldr x17, [x16, OFFSET]`, goes; or 0. */
static u64 stub_target(u64 stub)
{
    stub += (u32)read_word(stub) == 0xd503245f ? 4 : 0;
    u64 code = read_word(stub);
    u32 adrp = (u32)code, ldr = (u32)(code >> 32);
    if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
        return 0;
    i64 pages = (i32)((adrp >> 5 << 2 | (adrp >> 29 & 3)) << 11) >> 11;
    return read_word((stub & ~UINT64_C(0xfff)) + (u64)pages * 4096 + (u64)(ldr >> 10 & 0xfff) * 8);
}

/* Where a `b` that starts at `code` goes, given that it is at `address`; or 0. */
static u64 jump_target(const u8 *code, u64 address)
{
    u32 word;
    __builtin_memcpy(&word, code, sizeof word);
    return word >> 26 == 0x05 ? address + (u64)((i64)(i32)(word << 6) >> 4) : 0;
}

#endif

/* Whether the function at `entry` is small and holds `inner`, or soon ends by jumping to one that is. */
static bool leads_to(u64 entry, u64 inner, int jumps) // NOLINT(misc-no-recursion)
{
    if (inner - entry <= WRAPPER_CODE_SIZE)
        return true;
    entry = stub_target(entry) ?: entry;
    if (inner - entry <= WRAPPER_CODE_SIZE)
        return true;
    u8 code[FORWARDER_CODE_SIZE];
    size_t size = jumps ? agent_read_memory(code, entry, sizeof code) : 0;
    for (size_t at = 0; at + 5 <= size; at += INSTRUCTION_STEP) {
        u64 target = jump_target(code + at, entry + at);
        if (target && leads_to(target, inner, jumps - 1))
            return true;
    }
    return false;
}

/* Whether `outer` follows a call to a small function that holds `inner`. */
static bool calls_wrapper(u64 outer, u64 inner)
{
    outer = plain_address(outer);
    inner = plain_address(inner);
    u64 target = outer >= 0x10000 ? call_target(outer) : 0;
    return target && leads_to(target, inner, JUMP_LIMIT);
}

/* `below` is the offset at which `return_address` was found, or 0. */
static u32 find_caller(const u8 *sp, u32 below, u64 return_address)
{
    u32 first = below ? below + SLOT_STEP : FIRST_SLOT;
    u64 words[WRAPPER_FRAME_SIZE / sizeof(u64)];
    size_t size = agent_read_memory(words, (u64)(sp + first), sizeof words);
    for (u32 at = 0; at + sizeof(u64) <= size; at += SLOT_STEP)
        if (calls_wrapper(words[at / sizeof(u64)], return_address))
            return first + at;
    return 0;
}

__attribute__((noinline)) static u32 capture_stack(void)
{
    u32 row = take_row(&shared()->capture_count, 1, CAPTURE_LIMIT + 1);
    if (row) {
        struct shared_capture *capture = &shared()->captures[row - 1];
        __asm__ volatile(READ_REGISTERS : "=m"(capture->fp), "=r"(capture->sp), "=r"(capture->pc));
        capture->size = agent_read_memory(capture->bytes, capture->sp, sizeof capture->bytes);
    }
    return row;
}

u32 site_add(const u8 *sp, u32 parent, u64 return_address)
{
    struct shared_site *sites = shared()->sites, *callee = &sites[parent];
    u32 row = take_row(&shared()->site_count, 1, SITE_LIMIT);
    u64 *entry = row ? index_entry(shared()->by_key, KEY_INDEX_BITS, site_key(parent, return_address), true) : NULL;
    if (!entry)
        return 0;

    /* A stray comes of an indirect call; or, if there are many, of a slot that only seemed to hold a return address. */
    u32 below = callee->caller_offset;
    bool stray = parent && !calls_wrapper(return_address, callee->return_address);
    if (stray && SHARED_ADD(callee->strays, 1) >= STRAY_LIMIT)
        SHARED_WRITE(callee->caller_offset, 0);

    struct shared_site *site = &sites[row];
    site->return_address = return_address;
    site->ticks = agent_ticks();
    site->parent = parent;
    site->depth = callee->depth + 1;
    if (!stray && site->depth < SITE_DEPTH_LIMIT && row < SITE_LIMIT / 2)
        site->caller_offset = find_caller(sp, below, return_address);
    if (!site->caller_offset)
        site->capture = capture_stack();

    row = index_replace(entry, 0, row);
    if (parent)
        SHARED_REPLACE(callee->first_child, 0, row);
    return row;
}
