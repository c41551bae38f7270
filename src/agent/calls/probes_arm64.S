/*
 * The probes for arm64. A compiler that knows a callee may keep values in any register but x16 and x17 across the call.
 * A trampoline leaves the function's return address in x17, and the CFI passes straight to there.
 */
#if defined(__aarch64__)
#include "agent/calls/cache.h"

#define FRAME_SIZE 160
#define SAVED_X17 144

.macro FUNCTION name
        .globl  \name
        .hidden \name
        .type   \name, %function
        .balign 16
\name:
        .cfi_startproc
.endm

.macro END name
        .cfi_endproc
        .size   \name, . - \name
.endm

.macro PAIRS operation
        \operation x0, x1, [sp, 16]
        \operation x2, x3, [sp, 32]
        \operation x4, x5, [sp, 48]
        \operation x6, x7, [sp, 64]
        \operation x8, x9, [sp, 80]
        \operation x10, x11, [sp, 96]
        \operation x12, x13, [sp, 112]
        \operation x14, x15, [sp, 128]
        \operation x17, x18, [sp, SAVED_X17]
.endm

.macro SAVE return_offset
        stp     x29, x30, [sp, -FRAME_SIZE]!
        .cfi_def_cfa_offset FRAME_SIZE
        PAIRS   stp
        .cfi_remember_state
        .cfi_rel_offset x30, \return_offset
.endm

.macro RESTORE
        PAIRS   ldp
        ldp     x29, x30, [sp], FRAME_SIZE
        .cfi_restore_state
        .cfi_def_cfa_offset 0
        ret
.endm

/* Calls handler(key, slot, sp). */
.macro PROBE name, handler
FUNCTION \name
        .cfi_register x30, x17
        SAVE    SAVED_X17
        mov     x0, x30
        add     x1, sp, SAVED_X17
        add     x2, sp, FRAME_SIZE
        bl      \handler
        RESTORE
END \name
.endm

        .text
FUNCTION probe_count
        .cfi_register x30, x17
        stp     x0, x1, [sp, -32]!
        .cfi_def_cfa_offset 32
        stp     x2, x3, [sp, 16]
        adrp    x0, :gottprel:calls_cache
        ldr     x0, [x0, :gottprel_lo12:calls_cache]
        mrs     x1, tpidr_el0
        ldr     x0, [x1, x0]
        eor     w1, w30, w17
        movz    w2, CACHE_MULTIPLIER & 0xffff
        movk    w2, CACHE_MULTIPLIER >> 16, lsl 16
        umull   x1, w1, w2
        lsr     x1, x1, CACHE_SHIFT
1:      ldr     x2, [x0, CACHE_MASK]
        and     x1, x1, x2
        add     x16, x0, x1
        ldr     x2, [x16, CACHE_ENTRIES + ENTRY_KEY]
        ldr     x3, [x16, CACHE_ENTRIES + ENTRY_SITE]
        cmp     x2, x30
        ccmp    x3, x17, 0, eq
        b.ne    2f
        ldr     x16, [x16, CACHE_ENTRIES + ENTRY_CALLS]
        adrp    x0, calls_recording
        ldr     x0, [x0, :lo12:calls_recording]
        ldr     w0, [x0]
        ldr     x1, [x16]
        add     x1, x1, x0
        str     x1, [x16]
        ldp     x2, x3, [sp, 16]
        ldp     x0, x1, [sp], 32
        .cfi_def_cfa_offset 0
        ret
        .cfi_def_cfa_offset 32
2:      add     x1, x1, ENTRY_SIZE
        cbnz    x2, 1b
        ldp     x2, x3, [sp, 16]
        ldp     x0, x1, [sp], 32
        .cfi_def_cfa_offset 0
        b       probe_uncached
END probe_count

PROBE probe_uncached, on_uncached_call
PROBE probe_time, on_timed_call
PROBE probe_restore, on_restored_call
PROBE probe_libraries, on_libraries_changed

FUNCTION probe_return
        SAVE    8
        mov     x0, x30
        add     x1, sp, FRAME_SIZE
        bl      on_return
        RESTORE
END probe_return

.irp name, probe_idle, probe_calibration
FUNCTION \name
        nop
        ret
END \name
.endr

/* As in probes_x86_64.S: x30 = *((x30 & -32) + STUB_SITE) - 1. */
        .bss
        .globl  stub_room
        .hidden stub_room
        .balign 4
stub_room:
        .cfi_startproc
        .cfi_signal_frame
        .cfi_escape 0x16, 30, 10, 0x8e, 0, 0x09, 0xe0, 0x1a, 0x23, STUB_SITE, 0x06, 0x31, 0x1c
        .skip   STUB_ROOM
        .cfi_endproc
#endif
