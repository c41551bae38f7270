/*
 * The probes for x86-64. A compiler that knows a callee may keep values in any register across the call, so all are
 * preserved. The CFI passes over the trampoline, straight to the function's caller.
 */
#if defined(__x86_64__)
#include "agent/calls/cache.h"

.macro FUNCTION name, frame_size
        .globl  \name
        .hidden \name
        .type   \name, @function
        .balign 32
\name:
        .cfi_startproc
        .cfi_def_cfa_offset \frame_size
.endm

.macro END name
        .cfi_endproc
        .size   \name, . - \name
.endm

.macro SAVE
        push    %rbp
        .cfi_adjust_cfa_offset 8
        .cfi_rel_offset %rbp, 0
        mov     %rsp, %rbp
        .cfi_def_cfa_register %rbp
        .irp    register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
        push    %\register
        .endr
        and     $-16, %rsp
.endm

.macro RESTORE frame_size
        lea     -72(%rbp), %rsp
        .irp    register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax, rbp
        pop     %\register
        .endr
        .cfi_def_cfa %rsp, \frame_size
        .cfi_restore %rbp
        ret
.endm

/* Calls handler(key, slot, sp). */
.macro PROBE name, handler
FUNCTION \name, 16
        SAVE
        mov     8(%rbp), %rdi
        lea     16(%rbp), %rsi
        lea     24(%rbp), %rdx
        call    \handler
        RESTORE 16
END \name
.endm

        .text
FUNCTION probe_count, 16
        mov     %rax, -8(%rsp)
        mov     %rcx, -16(%rsp)
        mov     %rdx, -24(%rsp)
        mov     calls_cache@gottpoff(%rip), %rdx
        mov     %fs:(%rdx), %rdx
        mov     (%rsp), %rcx
        mov     8(%rsp), %eax
        xor     %ecx, %eax
        imul    $CACHE_MULTIPLIER, %rax, %rax
        shr     $CACHE_SHIFT, %rax
1:      and     CACHE_MASK(%rdx), %rax
        cmp     %rcx, CACHE_ENTRIES + ENTRY_KEY(%rdx, %rax)
        jne     2f
        mov     8(%rsp), %rcx
        cmp     %rcx, CACHE_ENTRIES + ENTRY_SITE(%rdx, %rax)
        jne     2f
        mov     CACHE_ENTRIES + ENTRY_CALLS(%rdx, %rax), %rax
        mov     calls_recording(%rip), %rcx
        mov     (%rcx), %ecx
        add     %rcx, (%rax)
        mov     EDGE_TAG(%rax), %ecx
        and     $RECENT_MASK, %ecx
        sub     calls_block(%rip), %rax
        mov     %eax, CACHE_RECENT(%rdx, %rcx)
        mov     -8(%rsp), %rax
        mov     -16(%rsp), %rcx
        mov     -24(%rsp), %rdx
        ret
2:      cmpq    $0, CACHE_ENTRIES + ENTRY_KEY(%rdx, %rax)
        lea     ENTRY_SIZE(%rax), %rax
        mov     (%rsp), %rcx
        jne     1b
        mov     -8(%rsp), %rax
        mov     -16(%rsp), %rcx
        mov     -24(%rsp), %rdx
        jmp     probe_uncached
END probe_count

PROBE probe_uncached, on_uncached_call
PROBE probe_time, on_timed_call
PROBE probe_restore, on_restored_call
PROBE probe_libraries, on_libraries_changed

FUNCTION probe_return, 8
        SAVE
        mov     8(%rbp), %rdi
        lea     16(%rbp), %rsi
        call    on_return
        RESTORE 8
END probe_return

.irp name, probe_idle, probe_calibration
FUNCTION \name, 8
        .nops   5
        ret
END \name
.endr

/*
 * A stub has no frame, and libgcc tells frames apart by their CFA, except after a signal frame. So the stubs are marked
 * as signal frames, whose caller's address is not stepped back: rip = *((rip & -32) + STUB_SITE) - 1.
 */
        .bss
        .globl  stub_room
        .hidden stub_room
stub_room:
        .cfi_startproc simple
        .cfi_signal_frame
        .cfi_def_cfa %rsp, 0
        .cfi_escape 0x16, 16, 10, 0x80, 0, 0x09, 0xe0, 0x1a, 0x23, STUB_SITE, 0x06, 0x31, 0x1c
        .skip   STUB_ROOM
        .cfi_endproc
#endif
